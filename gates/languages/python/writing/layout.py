"""Where a repository keeps its modules and tests, and what it calls them."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from gates.languages.python.environment import Environment
from gates.languages.python.project.files import (
    Files,
    folders_above,
    is_within,
    join,
    listed,
)
from gates.languages.python.project.modules import module_name
from gates.languages.python.project.pytest_settings import pytest_settings
from gates.languages.python.syntax.names import Naming, bound, imported_by
from gates.languages.python.syntax.source import read_for_hints


class Layout:
    def __init__(self, environment: Environment, test_files: Sequence[str]) -> None:
        self.workspace = environment.project.workspace
        self.files = Files(self.workspace)
        self._package = join(environment.package, ".")
        self._roots = environment.source_roots
        self._settings_folder, self._settings = pytest_settings(self.files, self._package)
        self._patterns = listed(self._settings.get("python_files")) or ["test_*.py", "*_test.py"]
        self.naming = Naming(
            classes=listed(self._settings.get("python_classes", "Test")),
            functions=listed(self._settings.get("python_functions", "test")),
        )
        # The runner may also list modules and documents that it searches for doctests.
        self.tests = sorted(
            path
            for path in test_files
            if path in self.files.paths and path.endswith(".py")
            if self._pattern_of(path) or posixpath.basename(path).startswith("test")
        )

    def module_of(self, path: str) -> str:
        return module_name(path, self._roots, self._package)

    @cached_property
    def modules(self) -> dict[str, str]:
        """Paths by dotted name."""
        return {self.module_of(p): p for p in sorted(self.files.paths) if p.endswith(".py")}

    def is_hidden(self, module: str) -> bool:
        """Whether its package uses its name for something else, as in `from .cost import cost`."""
        parent, _, name = module.rpartition(".")
        if not {parent, module} <= self.modules.keys():
            return False
        package, own = (
            read_for_hints(self.workspace.read(self.modules[each])).tree
            for each in (parent, module)
        )
        imports = list(imported_by(package))
        if any(item.name == "*" for item in imports) and name in bound(own):
            return True
        is_itself = any(item.binds == name and item.module in (".", parent) for item in imports)
        return name in bound(package) and not is_itself

    def subject_of(self, test_path: str) -> str:
        stem = posixpath.basename(test_path).removesuffix(".py")
        return re.sub(r"^(tests?|check)_*|_*(tests?|spec)$", "", stem)

    def fixture_files(self, test_path: str) -> list[str]:
        candidates = (join(folder, "conftest.py") for folder in folders_above(test_path))
        return [path for path in candidates if path in self.files.paths]

    def new_path(self, source_path: str, beside: str | None, taken: Collection[str]) -> str:
        folder = posixpath.dirname(beside) if beside else self._folder_for(source_path)
        paths = {*self.files.paths, *taken}
        # Outside packages, pytest refuses two test files of one name.
        in_package = join(folder, "__init__.py") in paths
        names = {
            posixpath.basename(path).lower()
            for path in paths
            if not in_package or posixpath.dirname(path) == folder
        }
        free = (name for name in self._names_for(source_path) if name.lower() not in names)
        return join(folder, next(free))

    def _pattern_of(self, path: str) -> str:
        for pattern in self._patterns:
            if PurePosixPath(path).match(pattern):
                return pattern
        return ""

    def _names_for(self, source_path: str) -> Iterator[str]:
        usage = Counter(map(self._pattern_of, self.tests))
        patterns = [posixpath.basename(p) for p in sorted(self._patterns, key=lambda p: -usage[p])]
        usable = [p for p in patterns if re.fullmatch(r"[\w*]*\*[\w*]*\.py", p) and p != "*.py"]
        if not usable:
            yield from (pattern for pattern in patterns if re.fullmatch(r"\w+\.py", pattern))
        before, _, after = (usable or ["test_*.py"])[0].rpartition("*")
        before = "test_" if before == "test" else before.replace("*", "")
        parts = [
            re.sub(r"\W+", "_", part).strip("_") for part in self.module_of(source_path).split(".")
        ]
        stem = parts[-1] or "module"
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        for name in itertools.chain([stem, "_".join(parts[-2:]), f"{stem}_extra"], numbered):
            yield f"{before}{name}{after}"

    def _folder_for(self, source_path: str) -> str:
        folders = Counter(posixpath.dirname(path) for path in self.tests)
        if not folders:
            return self._first_test_folder()
        packages = self.module_of(source_path).split(".")

        def closeness(folder: str) -> tuple[int, int, int]:
            parts = folder.split("/") if folder else []
            beside = (
                sum(is_within(source_path, above) for above in folders_above(join(folder, "_"))) - 1
            )
            mirrored = len(set(parts[beside:]) & set(packages))
            strays = sum(
                part not in (*packages, "test", "tests", "unit") for part in parts[beside:]
            )
            return 2 * (beside + mirrored) - strays, folders[folder], -len(parts)

        return max(sorted(folders), key=closeness)

    def _first_test_folder(self) -> str:
        for entry in listed(self._settings.get("testpaths")):
            folder = join(self._settings_folder, entry)
            is_plain_folder = not re.search(r"[*?\[]|\.\w+$|^\.\.|^/", folder)
            if is_plain_folder and is_within(folder, self._package):
                return "" if folder == "." else folder
        singular = join(self._package, "test")
        is_used = any(is_within(path, singular) for path in self.files.paths)
        return singular if is_used else join(self._package, "tests")
