"""The step that judges what a change does to the tests: weaken old ones, or add hollow ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from bot.pipeline.added_tests import added_tests
from bot.pipeline.context import Context
from bot.pipeline.entries import describe, notice
from bot.pipeline.preparing import Measurement, install_package
from bot.pipeline.reading import ScopedChange, copy_of
from bot.values.results import RunWarning, WarningKind
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import ChangedPackage, untouched
from gates.contract.language import Language, Role
from gates.contract.mutants import MutantKind
from gates.contract.trials import file_of, name_of
from gates.deadline import Deadline
from gates.errors import DeadlineError, ExplainedError
from gates.existing import hollow
from gates.existing.edits import TestEdits, find_edits
from gates.existing.parts import Parts
from gates.existing.runner_settings import edited_runners
from gates.existing.versions import OUT_OF_TIME, Version
from gates.existing.weakened import Loss, Versions, find_losses
from gates.languages.registry import classify
from gates.repo.generated import GENERATED_PATH
from gates.repo.history import History
from gates.repo.workspace import Workspace
from gates.sandbox.output import remove_folder
from gates.values import Overlay

STEP = "compare"
# Of the time that the run has left, when the comparison is its main job and when it is not.
MAIN_SHARE, SIDE_SHARE = 0.9, 0.25
SIDE_SECONDS = 120

_Suspects = dict[tuple[Language, str], list[hollow.Suspect]]  # by language and package


@dataclass(frozen=True)
class Comparison:
    warnings: tuple[RunWarning, ...] = ()
    cuts: tuple[str, ...] = ()  # notices of what the deadline cut short
    unknown: str = ""  # why it could not tell whether a test is weakened


def compare_tests(
    context: Context, scoped: ScopedChange, measured: Measurement, *, is_main: bool
) -> Comparison:
    """Runs nothing unless the text of the change leaves some test in doubt."""
    edited = find_edits(scoped.change, scoped.workspace, context.config.skips_path)
    suspects = _hollow_suspects(context, scoped)
    if not edited and not suspects:
        return Comparison()
    with context.busy_step(STEP):
        share = context.deadline.share
        until = share(MAIN_SHARE) if is_main else share(SIDE_SHARE, at_most=SIDE_SECONDS)
        return _compare(_Packages(context, scoped, measured, until), edited, suspects)


def needs_another_install(context: Context, scoped: ScopedChange, measured: Measurement) -> bool:
    """Whether tests are in doubt in a package whose source did not change."""
    edited = find_edits(scoped.change, scoped.workspace, context.config.skips_path)
    wanted = {*((e.language, e.folder) for e in edited), *_hollow_suspects(context, scoped)}
    tried = [*(m.package for m in measured.packages), *(m.package for m in measured.left_out)]
    return not wanted <= {(package.language, package.folder) for package in tried}


def _compare(packages: "_Packages", edited: Sequence[TestEdits], suspects: _Suspects) -> Comparison:
    context = packages.context
    losses: list[Loss] = []
    notices: list[RunWarning] = []
    cuts, unknown = [], ""
    with context.sandbox.until(packages.until):
        for edits in edited:
            try:
                with packages.versions(edits) as versions:
                    context.progress("Comparing the old and new tests on planted bugs")
                    for loss in find_losses(edits, versions) if versions else ():
                        losses.append(loss)  # One by one, so that an error loses none.
            except ExplainedError as error:
                is_late = isinstance(error, DeadlineError)
                cause = OUT_OF_TIME if is_late else context.explain(error).rstrip(".")
                unknown = f"Could not tell whether this change weakens the tests: {cause}."
                cuts += [unknown] if is_late else []
                notices.append(notice(unknown))
        for (language, folder), suspected in suspects.items():
            try:
                if head := packages.head(language, folder, [file_of(s.test) for s in suspected]):
                    notices += map(_hollow_notice, hollow.confirm(head, suspected))
            except ExplainedError as error:
                context.recorder.event("added_tests_not_run", reason=str(error))
    return Comparison((*_weakenings(losses), *notices), tuple(cuts), unknown)


def _hollow_suspects(context: Context, scoped: ScopedChange) -> _Suspects:
    found = defaultdict(list)
    for path, tests in added_tests(scoped).items():
        if (known := classify(path)) and not context.config.skips_path(path):
            language = known[0]
            parts = Parts(language.syntax, path, scoped.workspace.read(path) or b"")
            for suspect in hollow.suspects(parts, [*map(name_of, tests)] or [*parts.tests]):
                found[language, language.package_of(scoped.workspace, path)].append(suspect)
    return found


def _hollow_notice(suspect: hollow.Suspect) -> RunWarning:
    fault = "asserts only on its own mocks" if suspect.asserts else "asserts nothing about the code"
    text = f"{_name(suspect.test)}, which this change adds, {fault}."
    return notice(text, file_of(suspect.test), suspect.line)


def _name(test: str) -> str:
    return "`" + name_of(test).replace("`", "'") + "`"


def _weakenings(losses: Sequence[Loss]) -> Iterator[RunWarning]:
    """One for each test, with the most telling of the bugs that it no longer notices."""
    kinds = list(MutantKind)
    for test in dict.fromkeys(loss.test for loss in losses):
        bugs = dict.fromkeys(loss.bug for loss in losses if loss.test == test)
        bug, *others = sorted(bugs, key=lambda bug: (kinds.index(bug.kind), bug.path, bug.line))
        text = f"{_name(test)} no longer notices {describe(bug)}, and no other test does."
        if bug.kind is MutantKind.UNDO:
            text = (
                f"{_name(test)} as it was fails with this edit to the code, and no test now tells "
                "the new code from the old."
            )
        if others:
            bugs_lost = "bug goes" if len(others) == 1 else "bugs go"
            text += f" {len(others)} more planted {bugs_lost} unnoticed without it."
        yield RunWarning(kind=WarningKind.WEAKENS_TEST, text=text, path=bug.path, line=bug.line)


@dataclass
class _Packages:
    """Sets up the packages whose tests change, where no earlier step has."""

    context: Context
    scoped: ScopedChange
    measured: Measurement
    until: Deadline
    _added: list[InstalledPackage] = field(default_factory=list)

    def head(self, language: Language, folder: str, tests: Sequence[str]) -> Version | None:
        """None for a package with no source, in which no bug can be planted."""
        for failed in self.measured.left_out:
            if (failed.package.language, failed.package.folder) == (language, folder):
                raise failed.error
        for package in (*(each.package for each in self.measured.packages), *self._added):
            if (package.language, package.folder) == (language, folder):
                return self._version(package, {})
        scope = (
            p for p in self.scoped.scope.packages if (p.language, p.folder) == (language, folder)
        )
        if changed := next(scope, None):
            added: InstalledPackage | None = install_package(self.context, self.scoped, changed)
        else:
            added = self._install(self.scoped.workspace, language, folder, tests)
        self._added += [added] if added else []
        return self._version(added, {}) if added else None

    @contextmanager
    def versions(self, edits: TestEdits) -> Iterator[Versions | None]:
        head = self.head(edits.language, edits.folder, sorted(edits.old_files))
        if head is None:
            yield None
            return
        change, package = self.scoped.change, head.package
        steering = {file.path for file in change.files if edited_runners(file)}
        code = {path: old for path, old in self.scoped.scope.base.items() if path not in steering}
        listed = set(package.toolchain.test_files())
        files = [path for path in sorted(edits.old_files) if edits.moved.get(path, path) in listed]
        # Only the base's own runner knows whether it ran a file that the head's does not.
        unlisted = (file for file in change.files if file.old_path in edits.old_files - {*files})
        syntax = edits.language.syntax
        needs_base = edits.selection_changed or any(
            Parts(syntax, file.old_path or "", file.before or b"").tests for file in unlisted
        )
        with ExitStack() as stack:
            if needs_base and (old := self._install_base(edits, stack)):
                files = old.toolchain.test_files()
                files = [
                    path for path in files if edits.selection_changed or path in edits.old_files
                ]
                old_tests = self._version(old, {path: head.read(path) for path in code})
                base = self._version(old, {})
            else:
                tests = _old_tests(self.scoped)
                files = [path for path in files if tests.get(path, b"") is not None]
                old_tests, base = (
                    self._version(package, tests),
                    self._version(package, tests | code),
                )
            yield Versions(head, old_tests, base if code else None, files, change.files)

    def _version(self, package: InstalledPackage, overlay: Overlay) -> Version:
        # Runs that end of themselves keep their results, which those that are stopped do not.
        return Version(package, overlay, self.until.earlier_by(2))

    def _install_base(self, edits: TestEdits, stack: ExitStack) -> InstalledPackage | None:
        context, folder = self.context, self.context.folder / "base"
        stack.callback(remove_folder, folder)
        trusted = self.scoped.workspace.trusted_commit
        history = History(context.request.repo)
        workspace = copy_of(context, history, self.scoped.change.base, trusted, folder)
        return self._install(workspace, edits.language, edits.folder, sorted(edits.old_files))

    def _install(
        self, workspace: Workspace, language: Language, folder: str, tests: Sequence[str]
    ) -> InstalledPackage | None:
        """A package is set up around a source file. One that is named like a test serves best."""
        names = " ".join(PurePosixPath(path).stem for path in tests)
        sources = sorted(
            (path for path in workspace.tracked if language.syntax.role(path) is Role.SOURCE),
            key=lambda path: (PurePosixPath(path).stem not in names, "src/" not in path, path),
        )
        for path in sources:
            if not GENERATED_PATH.search(path) and language.package_of(workspace, path) == folder:
                changed = ChangedPackage(language, folder, (untouched(workspace, path),))
                return install_package(
                    self.context, replace(self.scoped, workspace=workspace), changed
                )
        return None


def _old_tests(scoped: ScopedChange) -> dict[str, bytes | None]:
    """Puts the base's tests and their data back, under the head's code and dependencies."""
    files = [
        file
        for file in scoped.change.files
        if file.path not in scoped.scope.base
        and (classify(file.path) or (None, None))[1] is not Role.PROJECT
    ]
    removed: dict[str, bytes | None] = {file.path: None for file in files}
    return removed | {file.old_path: file.before for file in files if file.old_path}
