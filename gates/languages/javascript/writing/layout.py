"""Where a package keeps its tests, which of them reach a source file, and how they import it."""

import json
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import count

from gates.contract.language import Role
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.manifest import inside
from gates.languages.javascript.modules import complete, resolve
from gates.languages.javascript.roles import TEST_FOLDERS, role
from gates.languages.javascript.tree import is_typescript

# Thousands of files may have to be followed, and a parse of each would take too long.
_SPECIFIER = re.compile(
    r"""(?:\bfrom|\bimport|\b(?:require|import|proxyquire)\s*\()\s*['"]([^'"\n]+)"""
)
_MARK = re.compile(r"(?P<prefix>test[-_])?(?P<stem>.*?)(?P<suffix>[-_.](?:test|spec))?")
_MAX_DEPTH = 6


def words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)}


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


class Layout:
    def __init__(self, environment: Environment, test_files: Sequence[str]) -> None:
        self.measured: Mapping[str, Sequence[str]] = {}  # the tests seen to run each source
        self._workspace = environment.project.workspace
        self._manifest = environment.manifests[0]
        self._package = environment.package
        self._tests = list(test_files)
        self._imports: dict[str, dict[str, str | None]] = {}

    def text(self, path: str) -> str:
        return (self._workspace.read(path) or b"").decode(errors="replace")

    @cached_property
    def tests(self) -> list[str]:
        """The package's own, if it has any."""
        return [path for path in self._tests if path.startswith(f"{self._package}/")] or self._tests

    def imports(self, path: str) -> dict[str, str | None]:
        """Each module that a file names, with the repository's file behind it."""
        if path not in self._imports:
            named = _SPECIFIER.findall(self.text(path))
            self._imports[path] = {name: self.locate(name, path) for name in named}
        return self._imports[path]

    def locate(self, specifier: str, importer: str) -> str | None:
        tracked = self._workspace.tracked
        if self._is_package(specifier, importer):
            return complete(inside(self._package, self._entry), tracked)
        for prefix, folder in self._aliases.items():
            if specifier.startswith(prefix):
                aliased = folder + specifier.removeprefix(prefix)
                return complete(inside(self._package, aliased), tracked)
        return resolve(specifier, importer, tracked)

    def imports_another_copy(self, test: str) -> bool:
        """Whether it takes the package's code only from a build, or from an installed release."""
        own = self._manifest.name
        named = self.imports(test)
        files = [named[n] for n in named if (n[0] == "." or n == own) and not n.endswith(".json")]
        is_shadowed = own in named and own in self._manifest.dependencies
        code = [file for file in files if not file or role(file) is Role.SOURCE]
        return is_shadowed or (bool(code) and all(not f or self._is_built(f) for f in code))

    def _is_built(self, path: str) -> bool:
        folder, _, rest = posixpath.relpath(path, self._package).partition("/")
        origin = complete(inside(self._package, f"src/{rest}"), self._workspace.tracked)
        return folder in ("dist", "build") or (folder in ("lib", "out") and origin is not None)

    def covering(self, source: str) -> list[str]:
        """The tests that reach it, best first: by their names, then by how they import it."""
        if source in self.measured:
            return [*self.measured[source]]
        stem = stem_of(source)
        name = posixpath.basename(posixpath.dirname(source)) if stem == "index" else stem
        own = words(posixpath.relpath(posixpath.splitext(source)[0], self._package))
        ranked = []
        for test in self.tests:
            distance = self._distance(test, source)
            subject = _subject(test)
            is_namesake = subject.lower() in (stem.lower(), name.lower())
            if distance or is_namesake:
                theirs = words(posixpath.dirname(test)) | words(subject)
                likeness = len(own & theirs) / (len(own | theirs) or 1)
                is_general = subject in ("test", "index", self._manifest.name) and stem == "index"
                # Two words of its name say more than an import does, and one word says less.
                closeness = len(own & words(subject)) + 1.5 * (distance == 1)
                rank = (not (is_namesake and distance), not is_general, -closeness, -likeness)
                ranked.append((*rank, distance or _MAX_DEPTH, -len(self.text(test)), test))
        return [entry[-1] for entry in sorted(ranked)]

    def new_path(self, source: str, taken: Collection[str]) -> str:
        model = next(iter(self.covering(source) or self.tests), None)
        extension = posixpath.splitext(source)[1]
        folder, prefix, suffix = inside(self._package, "test"), "", ".test"
        if model and (mark := _MARK.fullmatch(stem_of(model))):
            folder = posixpath.dirname(model)
            prefix, suffix = mark["prefix"] or "", mark["suffix"] or ""
            in_test_folder = bool(TEST_FOLDERS.intersection(model.split("/")))
            if not (extension.endswith("x") and is_typescript(source) == is_typescript(model)):
                extension = posixpath.splitext(model)[1]
            if not in_test_folder and folder not in ("", self._package):
                folder = posixpath.dirname(source)
            elif (
                folder.endswith("/__tests__")
                and not self.covering(source)
                and folder != inside(self._package, "__tests__")
            ):
                folder = inside(posixpath.dirname(source), "__tests__")
            if not (prefix or suffix or in_test_folder):
                suffix = ".test"
        stem = stem_of(source)
        options = (
            inside(folder, f"{prefix}{stem}{f'-{number}' if number > 1 else ''}{suffix}{extension}")
            for number in count(1)
        )
        return next(p for p in options if p not in taken and p not in self._workspace.tracked)

    def specifier(self, source: str, importer: str, *, is_es_module: bool) -> str:
        """Spelled as the existing tests spell theirs."""
        relative = posixpath.relpath(source, posixpath.dirname(importer) or ".")
        stem, extension = posixpath.splitext(
            relative if relative.startswith("../") else f"./{relative}"
        )
        seen = [
            posixpath.splitext(name)[1]
            for test in (self.covering(source) or self.tests)[:3]
            for name, file in self.imports(test).items()
            if file and name.startswith(".") and file.endswith(extension)
        ]
        native = is_es_module and not is_typescript(source)
        spelled = next((ending for ending in seen if re.fullmatch(r"\.[cm]?[jt]sx?", ending)), "")
        if spelled or extension in (".mjs", ".cjs") or (native and not seen):
            return stem + (spelled or extension)
        return stem + (".js" if not seen and self._manifest.data.get("type") == "module" else "")

    def _distance(self, test: str, source: str) -> int:
        seen, frontier = {test}, {test}
        for depth in range(1, _MAX_DEPTH):
            frontier = {f for path in frontier for f in self.imports(path).values() if f} - seen
            if source in frontier:
                return depth
            seen |= frontier
        return 0

    def _is_package(self, specifier: str, importer: str) -> bool:
        is_folder = (
            specifier[:1] == "." and inside(posixpath.dirname(importer), specifier) == self._package
        )
        return is_folder or specifier == self._manifest.name

    @cached_property
    def _entry(self) -> str:
        entry = self._manifest.data.get("exports") or self._manifest.data.get("main") or "index"
        while isinstance(entry, dict):
            keys = (key for key in (".", "node", "import", "require", "default") if key in entry)
            entry = entry.get(next(keys, ""), "index")
        return str(entry)

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """From tsconfig.json, whose comments keep it from being read as JSON."""
        text = self.text(inside(self._package, "tsconfig.json")) + json.dumps(self._manifest.data)
        base = re.search(r'"baseUrl"\s*:\s*"([^"]*)"', text)
        pairs = re.findall(r'"([^"*]+)\*"\s*:\s*\[?\s*"([^"*]*)\*', text)
        return {name: f"{base[1] if base else '.'}/{to}" for name, to in pairs if name[0] != "."}


def _subject(test: str) -> str:
    mark = _MARK.fullmatch(stem_of(test))
    return mark["stem"] if mark else ""
