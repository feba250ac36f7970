"""Which functions each test file runs on the default branch, kept from one review to the next."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from gates.baseline.on_head import finished_files, halves
from gates.baseline.package import InstalledPackage
from gates.contract.language import Definition, Role, Syntax, Toolchain
from gates.contract.trials import CaseResult, Session, Status, Trial, file_of
from gates.repo.generated import GENERATED_PATH
from gates.repo.workspace import Workspace
from gates.values import Frozen

_FILE = "map-1.json"


class MappedFile(Frozen):
    digest: str
    # By source file, each function that it runs, with the digest of that function's text.
    # None if the file's tests did not all pass, and so may not have reached all that they can.
    functions: dict[str, dict[str, str]] | None

    def holds_for(self, content: bytes, digests: Callable[[str], Mapping[str, str]]) -> bool:
        """Whether the file, and each function that it ran, is as it was."""
        sources = (self.functions or {}).items()
        return self.digest == _digest(content) and all(
            known.items() <= digests(source).items() for source, known in sources
        )


class TestMap(Frozen):
    files: dict[str, MappedFile] = {}

    @classmethod
    def read(cls, folder: Path) -> "TestMap":
        try:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        except (OSError, ValidationError):
            return cls()

    def write(self, folder: Path) -> None:
        draft = folder / uuid.uuid4().hex
        draft.write_text(self.model_dump_json())
        draft.replace(folder / _FILE)

    def out_of_date(self, syntax: Syntax, workspace: Workspace, files: Sequence[str]) -> list[str]:
        """The default branch's test files that are unmeasured, edited, or run edited code."""
        read = workspace.read_trusted
        digests = cache(lambda path: _function_digests(syntax, path, read(path) or b""))

        def is_current(path: str) -> bool:
            return path in self.files and self.files[path].holds_for(read(path) or b"", digests)

        stale = [p for p in files if p in workspace.trusted_paths and not is_current(p)]
        return sorted(stale, key=lambda path: path in self.files)

    def measured(
        self,
        syntax: Syntax,
        workspace: Workspace,
        toolchain: Toolchain,
        files: Sequence[str],
        trial: Trial,
    ) -> "TestMap":
        """With the `files` that `trial` has time for. The workspace is the default branch's."""
        watch = {
            path: frozenset[int]()
            for path in sorted(workspace.tracked)
            if syntax.role(path) is Role.SOURCE and not GENERATED_PATH.search(path)
        }
        found = set(toolchain.test_files())
        parts = halves([path for path in files if path in found])
        sessions = [Session(paths, (trial,), watch=watch) for paths in parts]
        ran: dict[str, list[CaseResult]] = {path: [] for path in files if path not in found}
        for session, report in zip(sessions, toolchain.run(sessions), strict=True):
            cases = report.trials[0].cases
            done = finished_files(cases) if report.trials[0].cut_short else session.test_files
            ran |= {path: [c for c in cases if file_of(c.id) == path] for path in done}
        functions = _FunctionsRun(syntax, workspace)
        new = {
            path: MappedFile(
                digest=_digest(workspace.read(path) or b""), functions=functions(cases)
            )
            for path, cases in ran.items()
        }
        kept = {p: m for p, m in self.files.items() if p in workspace.tracked and p not in files}
        return TestMap(files=kept | new)

    def sort(self, package: InstalledPackage, files: Sequence[str]) -> tuple[list[str], list[str]]:
        """The files that reach the change, and those that might. The rest do not."""
        changed = set(_changed_functions(package))
        # Only a function that the default branch has can be looked up.
        known = {(path, name) for path, name in changed if name in _on_default(package, path)}
        # Any test of the same file might reach other code.
        whole_files = {path for path, _ in changed - known}
        is_open_to_all = any(_any_test_might_run(package, *each) for each in changed - known)
        reaching, unknown = [], []
        for path in files:
            mapped = self.files.get(path)
            if mapped and mapped.digest != _digest(package.workspace.read(path) or b""):
                reaching.append(path)  # The change edits it.
            elif mapped is None or mapped.functions is None:
                unknown.append(path)
            elif any(name in mapped.functions.get(source, ()) for source, name in known):
                reaching.append(path)
            elif not whole_files.isdisjoint(mapped.functions):
                unknown.insert(0, path)
            elif is_open_to_all:
                unknown.append(path)
        return reaching, unknown

    def passing_on_base(self, package: InstalledPackage) -> set[str]:
        """The files that were seen to pass with the very functions that the base has."""
        read, edited = package.workspace.read, package.test_edits
        if not set(edited) <= set(package.toolchain.test_files()):
            return set()  # Any test may depend on a fixture or on test data.
        names = [PurePosixPath(path).stem.encode() for path in edited]

        @cache
        def digests(path: str) -> Mapping[str, str]:
            old = package.base[path] if path in package.base else read(path)
            return _function_digests(package.syntax, path, old or b"")

        return {
            path
            for path, mapped in self.files.items()
            for content in [read(path) or b""]
            if mapped.functions is not None and mapped.holds_for(content, digests)
            if not any(name in content for name in names)
        }


class _FunctionsRun:
    def __init__(self, syntax: Syntax, workspace: Workspace) -> None:
        self._functions = cache(lambda path: _functions(syntax, path, workspace.read(path) or b""))
        self._digests = cache(
            lambda path: _function_digests(syntax, path, workspace.read(path) or b"")
        )

    def __call__(self, cases: Sequence[CaseResult]) -> dict[str, dict[str, str]] | None:
        fine = (Status.PASSED, Status.SKIPPED)
        if not cases or any(case.spawns or case.status not in fine for case in cases):
            return None
        lines: dict[str, set[int]] = defaultdict(set)
        for case in cases:
            for path, run in case.lines.items():
                lines[path] |= run
        return {
            path: {name: self._digests(path)[name] for name in _around(self._functions(path), run)}
            for path, run in lines.items()
        }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _functions(syntax: Syntax, path: str, content: bytes) -> list[Definition]:
    try:
        return [found for found in syntax.definitions(content, path) if found.is_function]
    except ValueError:
        return []


def _function_digests(syntax: Syntax, path: str, content: bytes) -> Mapping[str, str]:
    lines, texts = content.split(b"\n"), defaultdict[str, list[bytes]](list)
    for function in _functions(syntax, path, content):
        texts[function.name] += lines[function.first_line - 1 : function.last_line]
    return {name: _digest(b"\n".join(text)) for name, text in texts.items()}


def _around(functions: Sequence[Definition], lines: Collection[int]) -> list[str]:
    return [f.name for f in functions if any(f.first_line <= n <= f.last_line for n in lines)]


def _on_default(package: InstalledPackage, path: str) -> Collection[str]:
    if package.syntax.role(path) is None:
        return ()
    return _function_digests(package.syntax, path, package.workspace.read_trusted(path) or b"")


def _any_test_might_run(package: InstalledPackage, path: str, name: str) -> bool:
    """A plain new function runs only where changed code names it, unlike a hook or a method."""
    if not name:
        return any(mutant.path == path and not mutant.function for mutant in package.all_mutants)
    lines = (package.workspace.read(path) or b"").split(b"\n")
    starts = (lines[d.first_line - 1] for d in package.definitions[path] if d.name == name)
    return "." in name or any(start.lstrip().startswith(b"@") for start in starts)


def _changed_functions(package: InstalledPackage) -> Iterator[tuple[str, str]]:
    """Code outside any function has an empty name."""
    for path, statements in package.statements.items():
        yield from ((path, package.function_at(path, line)) for line in statements)
