"""The gates alone, on tests that anyone wrote."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from bot.pipeline.added_tests import added_tests
from bot.pipeline.comparing import STEP, compare_tests
from bot.pipeline.context import Context
from bot.pipeline.entries import describe_use, entry_of, notice
from bot.pipeline.outside_uses import new_uses
from bot.pipeline.preparing import (
    Installation,
    Measurement,
    install_package,
    learned_notices,
    measure_package,
)
from bot.pipeline.proposing import Assessment
from bot.pipeline.reading import ScopedChange, read_change
from bot.pipeline.recorded import keep_judgement
from bot.pipeline.result import (
    Conclusion,
    StepValue,
    carry_out,
    nothing_to_test,
    nothing_was_judged,
)
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, RunWarning, StepFailure, TestEntry, WarningKind
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import ChangedPackage
from gates.errors import UsageError
from gates.judge.run import judge
from gates.judge.verdicts import Gate, Verdict
from gates.languages.registry import classify
from gates.values import TestFile

_NO_CODE = "The change has no code that this file could test. Check --base and the file's type."


def gate(
    request: Request, files: Sequence[Path], resources: Resources, *, must_compare: bool = False
) -> RunResult:
    """With no files, the tests that the change adds, and what it does to the existing ones.

    If it `must_compare` old and new tests, the run fails where it cannot. Raises UsageError for an
    unreadable file.
    """
    given = {path: _read(path) for path in dict.fromkeys(path.resolve() for path in files)}
    outside = [path.name for path in given if not path.is_relative_to(request.repo)]
    if twice := next((name for name in outside if outside.count(name) > 1), None):
        raise UsageError(f"Two files outside the repository are named {twice}. Rename one.")
    context = Context(request, resources)
    return carry_out(context, _gate_steps(context, given, must_compare))


def _gate_steps(
    context: Context, given: Mapping[Path, bytes], must_compare: bool
) -> Iterator[StepValue]:
    yield (scoped := read_change(context))
    measurement, conclusion = yield from _judge(context, scoped, given)
    if must_compare or not given:
        is_main = must_compare or not measurement.packages
        yield (comparison := compare_tests(context, scoped, measurement, is_main=is_main))
        is_weakened = any(w.kind is WarningKind.WEAKENS_TEST for w in comparison.warnings)
        if must_compare and comparison.unknown and not is_weakened:
            conclusion = Conclusion(Outcome.FAILED, comparison.unknown, StepFailure(step=STEP))
    yield conclusion


def _judge(
    context: Context, scoped: ScopedChange, given: Mapping[Path, bytes]
) -> Generator[StepValue, None, tuple[Measurement, Conclusion]]:
    repo = context.request.repo
    added = {} if given else added_tests(scoped)
    if not given and not (added and scoped.scope.packages):
        why = "alters no code that its tests could run" if added else "adds no test"
        return Measurement(), Conclusion(Outcome.NOTHING_TO_TEST, f"The change {why}.")
    given = given or {repo / path: scoped.workspace.read(path) or b"" for path in added}
    owners = {path: _package_for(scoped, repo, path) for path in given}
    wanted = [changed for changed in scoped.scope.packages if changed in owners.values()]
    packages = tuple(install_package(context, scoped, changed) for changed in wanted)
    yield Installation(packages, notices=learned_notices(context, packages))
    files = [
        [_as_file(package, repo, path, given[path]) for path in given if owners[path] is changed]
        for changed, package in zip(wanted, packages, strict=True)
    ]
    measured = tuple(
        measure_package(context, package, number, without=_judged(files[number], added))
        for number, package in enumerate(packages)
    )
    yield (measurement := Measurement(measured))
    unowned = [_within(repo, path) or path.name for path in given if owners[path] is None]
    yield (assessment := _assess(context, scoped, measurement, files, unowned, added))
    return measurement, _conclude(context, scoped, measurement, assessment)


def _judged(files: Sequence[TestFile], added: Mapping[str, list[str]]) -> list[str]:
    """Whole files by their paths, and single tests by their ids."""
    return [name for file in files for name in added.get(file.path) or [file.path]]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Name a test file.") from None


def _within(repo: Path, path: Path) -> str | None:
    return path.relative_to(repo).as_posix() if path.is_relative_to(repo) else None


def _package_for(scoped: ScopedChange, repo: Path, path: Path) -> ChangedPackage | None:
    inside = _within(repo, path)
    language, _ = classify(inside or path.name) or (None, None)
    packages = [changed for changed in scoped.scope.packages if changed.language is language]
    folder = language.package_of(scoped.workspace, inside) if language and inside else None
    return next(
        (changed for changed in packages if changed.folder == folder),
        packages[0] if packages else None,
    )


def _as_file(package: InstalledPackage, repo: Path, path: Path, content: bytes) -> TestFile:
    folder = PurePosixPath(package.writer.new_path(package.sources[0].path)).parent
    return TestFile(path=_within(repo, path) or str(folder / path.name), content=content)


def _assess(
    context: Context,
    scoped: ScopedChange,
    measurement: Measurement,
    files: Sequence[Sequence[TestFile]],
    unowned: Sequence[str],
    added: Mapping[str, list[str]],
) -> Assessment:
    verdicts: list[Verdict] = []
    notices: list[RunWarning] = []
    cuts: list[str] = []
    written = {file.path: file.lines for file in scoped.change.files}
    for measured, own in zip(measurement.packages, files, strict=True):
        with context.recorder.step("gates"):
            context.progress("Putting the tests through the gates")
            judgement = judge(measured, own, only=_judged(own, added), offered_lines={})
            keep_judgement(context.recorder, judgement)
        verdicts += judgement.verdicts
        cuts += judgement.cuts
        notices += (
            notice(f"`{c.tool}`: {c.message}", c.path, c.line) for c in judgement.complaints
        )
        notices += (
            notice(text, path, line)
            for (path, line), text in judgement.never_ran.items()
            if not added.get(path) or line in written[path]
        )
        uses = new_uses(measured.package, own, scoped.change.files)
        notices += (notice(describe_use(use), use.path, use.line) for use in uses)
    strays = (
        TestEntry(file=name, name="", accepted=False, gate=Gate.RELEVANT, reason=_NO_CODE)
        for name in unowned
    )
    caught = frozenset(mutant for verdict in verdicts for mutant in verdict.catches)
    hung = frozenset(mutant for verdict in verdicts for mutant in verdict.hangs_on)
    entries = (entry_of(verdict, verdicts) for verdict in verdicts)
    return Assessment((*entries, *strays), caught, tuple(notices), cuts=tuple(cuts), hung=hung)


def _conclude(
    context: Context, scoped: ScopedChange, measurement: Measurement, assessment: Assessment
) -> Conclusion:
    if not scoped.scope.packages:
        return nothing_to_test(context, scoped)
    if failure := nothing_was_judged(assessment):
        return failure
    accepted = sum(test.accepted for test in assessment.tests)
    reason = f"{accepted} of {len(assessment.tests)} tests passed every gate."
    if accepted:
        return Conclusion(Outcome.PROPOSED, reason)
    baselines = [measured.baseline for measured in measurement.packages]
    if baselines and all(baseline.guards_everything for baseline in baselines):
        reason += " The other tests already catch every planted bug."
        return Conclusion(Outcome.ALREADY_TESTED, reason)
    return Conclusion(Outcome.ALL_REJECTED, reason)
