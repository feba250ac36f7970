"""Clean: the test leaves no state or files behind, and the tests around it still pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gates.baseline.on_head import halves
from gates.baseline.result import Baseline
from gates.contract.trials import CaseResult, Session, SessionReport, Status, Trial, file_of
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    not_rejected,
)
from gates.judge.stable import fault
from gates.judge.verdicts import Gate

NEIGHBOUR_SECONDS = 4
# Existing tests that show the suite's habits, each from another class or file.
MOST_SAMPLED = 6


def habits(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> set[str]:
    """What existing tests leave behind too, as when a fixture of the project's never cleans up."""
    if not (tests := [test for test in tests if check(test, measured.habits)]):
        return measured.habits
    workspace, baseline = measured.package.workspace, measured.baseline
    # A file that is itself being judged cannot vouch for what it does, but its old version can.
    old = {
        test.file.path: workspace.read_trusted(test.file.path)
        for test in tests
        if workspace.read(test.file.path) == test.file.content
    }
    own, reaching = {_group(test.id) for test in tests}, set(baseline.reaching)
    ran = frozenset().union(*(test.reach for test in tests))

    def distance(case: CaseResult) -> tuple[bool, int, bool, bool]:
        shared = len(ran & measured.package.reached(case.lines))
        is_near = file_of(case.id) in baseline.near_files
        return _group(case.test) not in own, -shared, case.test not in reaching, not is_near

    groups: dict[str, str] = {}
    for case in sorted(baseline.green, key=distance):
        if old.get(file_of(case.id), b"") is not None:
            groups.setdefault(_group(case.test), case.id)
    trial = Trial(apart=True, observe=True, seconds_per_test=measured.seconds_per_test)
    sessions = [
        Session(tuple(dict.fromkeys(map(file_of, half))), (replace(trial, tests=half),), old)
        for half in halves(tuple(groups.values())[:MOST_SAMPLED])
    ]
    for report in measured.package.toolchain.run(sessions):
        measured.habits.update(_left_by(report.trials[0].cases))
    return measured.habits


def _group(test: str) -> str:
    """Its class or its `describe`, or else its file."""
    return test.rpartition("::")[0]


def _left_by(cases: Sequence[CaseResult]) -> set[str]:
    return {thing for case in cases for thing in (*case.leaks, *case.litter)}


def check(test: PendingTest, usual: set[str]) -> Rejection | None:
    leaks = sorted({leak for case in test.cases for leak in case.leaks} - usual)
    # Such files often have random names, so the folder that they go to is the habit.
    folders = tuple({path[: path.rindex("/") + 1] for path in usual if "/" in path})
    left = {path for case in test.cases for path in case.litter} - usual
    litter = sorted(path for path in left if not path.startswith(folders))
    if leaks:
        listed = ", ".join(f"`{leak}`" for leak in leaks[:3])
        return Rejection(
            Gate.CLEAN, f"It leaves {listed} behind. Use a fixture or a patch that restores it."
        )
    if litter:
        listed = ", ".join(f"`{path}`" for path in litter[:3])
        return Rejection(
            Gate.CLEAN,
            f"It leaves files behind ({listed}). Use a temporary folder that is removed.",
        )
    return None


def neighbours(baseline: Baseline) -> list[CaseResult]:
    """All the passing tests if they are quick enough, or else the nearest that fit, or one."""
    kept, seconds = set[str](), 0.0
    files = _quick_to_load(baseline)
    for case in sorted(
        (case for case in baseline.green if file_of(case.id) in files),
        key=lambda c: (file_of(c.id) not in baseline.near_files, c.seconds),
    ):
        if not kept or seconds + case.seconds <= NEIGHBOUR_SECONDS:
            kept.add(case.id)
            seconds += case.seconds
    return [case for case in baseline.green if case.id in kept]


def _quick_to_load(baseline: Baseline) -> set[str]:
    """The nearest files. Loading one can take far longer than its tests do."""
    green = dict.fromkeys(file_of(case.id) for case in baseline.green)
    files = [path for path in dict.fromkeys([*baseline.near_files, *green]) if path in green]
    allowed = baseline.start_seconds + NEIGHBOUR_SECONDS
    share = allowed / max(allowed, baseline.load_seconds)
    return set(files[: math.ceil(share * len(files))])


def requests(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> Iterator[SessionRequest]:
    others = neighbours(measured.baseline)
    if tests and others:
        first, last = (_among(measured, tests, others, first=first) for first in (True, False))
        yield SessionRequest(first, partial(_read_victims, measured, tests, others))
        yield SessionRequest(last, partial(_read_latecomers, measured, tests, others))


def _trial(before: Sequence[str], after: Sequence[str], others: Sequence[CaseResult]) -> Trial:
    return Trial((*before, *after), seconds_per_test=10 + 3 * max(case.seconds for case in others))


def _among(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    others: Sequence[CaseResult],
    *,
    first: bool,
) -> Session:
    own, theirs = [test.id for test in tests], [case.id for case in others]
    before, after = (own, theirs) if first else (theirs, own)
    session, trial = measured.session(tests, ()), _trial(before, after, others)
    files = tuple(dict.fromkeys(map(file_of, (*before, *after))))
    allowed = max(measured.seconds_per_test, trial.seconds_per_test)
    return replace(session, test_files=files, trials=(replace(trial, seconds_per_test=allowed),))


def _failing(
    others: Sequence[CaseResult], report: SessionReport, trial: int = 0
) -> list[CaseResult]:
    fine = {c.id for c in report.trials[trial].cases if c.status in (Status.PASSED, Status.SKIPPED)}
    return [case for case in others if case.id not in fine]


def _read_victims(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    others: Sequence[CaseResult],
    report: SessionReport,
) -> list[SessionRequest]:
    victims = _failing(others, report)
    if not victims:
        return []
    ids = [case.id for case in victims]
    control = Session(tuple(dict.fromkeys(map(file_of, ids))), (_trial([], ids, victims),))
    return [SessionRequest(control, partial(_read_control, measured, tests, victims))]


def _read_control(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    victims: Sequence[CaseResult],
    report: SessionReport,
) -> list[SessionRequest]:
    """Those that fail without any new test are flaky or depend on order: nobody's victims."""
    fragile = {case.id for case in _failing(victims, report)}
    victims = [case for case in victims if case.id not in fragile]
    further = []
    for group in by_file(not_rejected(tests)) if victims else ():
        trials = tuple(_trial([test.id], [case.id for case in victims], victims) for test in group)
        session = replace(_among(measured, group, victims, first=True), trials=trials)
        further.append(SessionRequest(session, partial(_blame, group, victims)))
    return further


def _blame(
    tests: Sequence[PendingTest], victims: Sequence[CaseResult], report: SessionReport
) -> None:
    for trial, test in enumerate(tests):
        if failing := _failing(victims, report, trial):
            reason = f"After it, `{failing[0].test}` fails. Undo what it or its file changes."
            test.reject(Rejection(Gate.CLEAN, reason))


def _read_latecomers(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    others: Sequence[CaseResult],
    report: SessionReport,
) -> list[SessionRequest]:
    failed = [test for test in not_rejected(tests) if fault(test, report) is not None]
    return [
        SessionRequest(
            _among(measured, group, others, first=False), partial(_blame_latecomers, group)
        )
        for group in by_file(failed)
    ]


def _blame_latecomers(tests: Sequence[PendingTest], report: SessionReport) -> None:
    for test in tests:
        if (message := fault(test, report)) is not None:
            reason = f"It fails after the existing tests: {message}. Set up all that it needs."
            test.reject(Rejection(Gate.STABLE, reason))
