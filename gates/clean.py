"""Clean: the test leaves no state or files behind, and the tests around it still pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gates.baseline import Baseline
from gates.bench import Bench, Entry, Inquiry, Rejection, by_file, standing
from gates.stable import fault
from gates.trials import CaseResult, Session, SessionReport, Status, Trial, file_of
from gates.verdicts import Gate

NEIGHBOUR_SECONDS = 30


def check(entry: Entry) -> Rejection | None:
    leaks = sorted({leak for case in entry.cases for leak in case.leaks})
    litter = sorted({path for case in entry.cases for path in case.litter})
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
    """All the passing tests if they are quick enough, or else the nearest that fit."""
    kept, seconds = set(), 0.0
    for case in sorted(
        baseline.green, key=lambda c: (file_of(c.id) not in baseline.near_files, c.seconds)
    ):
        if seconds + case.seconds <= NEIGHBOUR_SECONDS:
            kept.add(case.id)
            seconds += case.seconds
    return [case for case in baseline.green if case.id in kept]


def inquiries(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    others = neighbours(bench.baseline)
    if entries and others:
        first, last = (_among(bench, entries, others, first=first) for first in (True, False))
        yield Inquiry(first, partial(_read_victims, bench, entries, others))
        yield Inquiry(last, partial(_read_latecomers, bench, entries, others))


def _trial(before: Sequence[str], after: Sequence[str], others: Sequence[CaseResult]) -> Trial:
    return Trial((*before, *after), seconds_per_test=10 + 3 * max(case.seconds for case in others))


def _among(
    bench: Bench, entries: Sequence[Entry], others: Sequence[CaseResult], *, first: bool
) -> Session:
    own, theirs = [entry.id for entry in entries], [case.id for case in others]
    before, after = (own, theirs) if first else (theirs, own)
    session = bench.session(entries, [_trial(before, after, others)])
    return replace(session, test_files=tuple(dict.fromkeys(map(file_of, (*before, *after)))))


def _failing(
    others: Sequence[CaseResult], report: SessionReport, trial: int = 0
) -> list[CaseResult]:
    fine = {c.id for c in report.trials[trial].cases if c.status in (Status.PASSED, Status.SKIPPED)}
    return [case for case in others if case.id not in fine]


def _read_victims(
    bench: Bench, entries: Sequence[Entry], others: Sequence[CaseResult], report: SessionReport
) -> list[Inquiry]:
    victims = _failing(others, report)
    if not victims:
        return []
    ids = [case.id for case in victims]
    control = Session(tuple(dict.fromkeys(map(file_of, ids))), (_trial([], ids, victims),))
    return [Inquiry(control, partial(_read_control, bench, entries, victims))]


def _read_control(
    bench: Bench, entries: Sequence[Entry], victims: Sequence[CaseResult], report: SessionReport
) -> list[Inquiry]:
    """Those that fail without any new test are flaky or depend on order: nobody's victims."""
    fragile = {case.id for case in _failing(victims, report)}
    victims = [case for case in victims if case.id not in fragile]
    further = []
    for group in by_file(standing(entries)) if victims else ():
        trials = tuple(
            _trial([entry.id], [case.id for case in victims], victims) for entry in group
        )
        session = replace(_among(bench, group, victims, first=True), trials=trials)
        further.append(Inquiry(session, partial(_blame, group, victims)))
    return further


def _blame(entries: Sequence[Entry], victims: Sequence[CaseResult], report: SessionReport) -> None:
    for trial, entry in enumerate(entries):
        if failing := _failing(victims, report, trial):
            reason = f"After it, `{failing[0].test}` fails. Undo what it or its file changes."
            entry.reject(Rejection(Gate.CLEAN, reason))


def _read_latecomers(
    bench: Bench, entries: Sequence[Entry], others: Sequence[CaseResult], report: SessionReport
) -> list[Inquiry]:
    failed = [entry for entry in standing(entries) if fault(entry, report) is not None]
    return [
        Inquiry(_among(bench, group, others, first=False), partial(_blame_latecomers, group))
        for group in by_file(failed)
    ]


def _blame_latecomers(entries: Sequence[Entry], report: SessionReport) -> None:
    for entry in entries:
        if (message := fault(entry, report)) is not None:
            reason = f"It fails after the existing tests: {message}. Set up all that it needs."
            entry.reject(Rejection(Gate.STABLE, reason))
