"""Content: the test holds an assertion that a wrong value of the same type would fail."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gates.baseline.planting import may_notice, mutant_trial
from gates.contract.mutants import Mutant, choose
from gates.contract.trials import Distortion, SessionReport, Status, Trial, TrialReport
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    trial_of,
)
from gates.judge.verdicts import Gate

# How many further bugs are planted to find one that makes an assertion fail.
SENSITIVITY_BUDGET = 12

INSENSITIVE = Rejection(
    Gate.CONTENT,
    "No assertion fails when the changed code gives a wrong result; it would notice only a crash. "
    "Compare the result or the effect with the exact value expected.",
)
TYPE_ONLY = Rejection(
    Gate.CONTENT,
    "It checks only the type or presence of the result, which this change did not alter. "
    "Assert on the value.",
)
ANY_ERROR = Rejection(
    Gate.CONTENT,
    "It passes whatever error is raised. Name the error's type, and match its message.",
)


def as_written(test: PendingTest) -> Rejection | None:
    return Rejection(Gate.CONTENT, test.shape.flaw) if test.shape.flaw else None


def distortions(tests: Sequence[PendingTest]) -> list[Trial]:
    return [replace(trial_of(tests), distortion=kind) for kind in Distortion]


def read_distortions(tests: Sequence[PendingTest], reports: Sequence[TrialReport]) -> None:
    trials = dict(zip(Distortion, reports, strict=True))
    for test in tests:
        errors = [case for case in test.results(trials[Distortion.ERRORS]) if case.distorted]
        values = [
            c for kind in (Distortion.MORE, Distortion.LESS) for c in test.results(trials[kind])
        ]
        noticed = any(case.distorted and case.status is Status.FAILED for case in values)
        noticed |= any(case.status.is_failure for case in errors)
        test.sensitive |= noticed
        if errors and not noticed:
            test.reject(ANY_ERROR)


def read_planted(tests: Sequence[PendingTest], mutant: Mutant, report: TrialReport) -> None:
    if not mutant.blanks and not report.problem:
        for test in tests:
            test.sensitive |= any(case.status is Status.FAILED for case in test.results(report))


def _fails_an_assertion_on_base(test: PendingTest) -> bool:
    return any(case.status is Status.FAILED for case in test.on_base)


def second_chances(
    measured: MeasuredPackage, tests: Sequence[PendingTest]
) -> Iterator[SessionRequest]:
    """A test of an effect sees no distorted value. It may still notice a bug that others catch."""
    doubtful = [t for t in tests if not t.sensitive and not _fails_an_assertion_on_base(t)]
    tried = set(measured.baseline.unguarded)
    for group in by_file(test for test in doubtful if not test.shape.checks_only_type):
        cases = [case for test in group for case in test.cases]
        able = {
            mutant: [case for case in cases if may_notice(mutant, case, group[0].import_lines)]
            for mutant in measured.package.all_mutants
            if mutant not in tried and not mutant.blanks
        }
        chosen = {
            mutant: None
            for test in group
            for mutant in choose(
                (m for m in able if any(case.test == test.id for case in able[m])),
                SENSITIVITY_BUDGET,
            )
        }
        if chosen:
            trials = [mutant_trial(mutant, able[mutant], stop=False) for mutant in chosen]
            yield SessionRequest(
                measured.session(group, trials), partial(_read_all, group, list(chosen))
            )


def _read_all(
    tests: Sequence[PendingTest], mutants: Sequence[Mutant], report: SessionReport
) -> None:
    for mutant, trial in zip(mutants, report.trials, strict=True):
        read_planted(tests, mutant, trial)


def as_run(test: PendingTest) -> Rejection | None:
    if _fails_an_assertion_on_base(test):
        return None
    if test.shape.checks_only_type:
        return TYPE_ONLY
    return None if test.sensitive else INSENSITIVE
