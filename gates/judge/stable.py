"""Stable: the test passes whatever the hash seed, order, time zone, date and dice."""

import random
from collections.abc import Iterator, Sequence
from functools import partial

from gates.contract.trials import Conditions, SessionReport, Status
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    not_rejected,
    trial_of,
)
from gates.judge.verdicts import Gate

# Every other gate runs under hash seed 0, UTC and today's date. The odd fractions of a day move
# the hour, and the days move the weekday and the month.
CONDITIONS = (
    Conditions(1, "Pacific/Kiritimati", 0),
    Conditions(2, "America/Los_Angeles", 45.3),
    Conditions(3, "Asia/Kathmandu", 4017.55),
    Conditions(4, "UTC", 0),
    Conditions(5, "Pacific/Pago_Pago", 583.8),
    Conditions(6, "Europe/Berlin", 0),
    Conditions(7, "Australia/Lord_Howe", 1950.15),
)
# After placing, this one shows whether the set-up that a test now shares makes it unstable.
HARSHEST = CONDITIONS[2]
REPEATS = 64
# An id or a salt seldom decides a result, so only a quick test is repeated for those.
SECONDS_TO_REPEAT_IDS = 1


def requests(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    tried: Sequence[Conditions] = CONDITIONS,
) -> Iterator[SessionRequest]:
    for conditions in tried if tests else ():
        order = _order(tests, conditions.hash_seed)
        session = measured.session(order, [trial_of(order)], conditions=conditions)
        yield SessionRequest(session, partial(_read_batch, measured, order, conditions))


def repeats(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> Iterator[SessionRequest]:
    for group in by_file(filter(_needs_repeats, tests)):
        trials = [trial_of(group, seed=seed) for seed in range(1, REPEATS + 1)]
        yield SessionRequest(measured.session(group, trials), partial(_read_repeats, group))


def _needs_repeats(test: PendingTest) -> bool:
    is_quick = REPEATS * sum(case.seconds for case in test.cases) <= SECONDS_TO_REPEAT_IDS
    return any(case.random or (case.draws_ids and is_quick) for case in test.cases)


def _order(tests: Sequence[PendingTest], seed: int) -> list[PendingTest]:
    if seed <= 2:
        return list(tests if seed == 2 else reversed(tests))
    return random.Random(seed).sample(tests, len(tests))


def fault(test: PendingTest, report: SessionReport, trial: int = 0) -> str | None:
    """Why a test did not pass in one trial."""
    cases = test.results(report.trials[trial])
    bad = (case.message for case in cases if case.status is not Status.PASSED)
    absent = report.load_errors.get(test.file.path) or report.problem or "it did not run"
    return next(bad, None if cases else absent)


def _read_batch(
    measured: MeasuredPackage,
    order: Sequence[PendingTest],
    conditions: Conditions,
    report: SessionReport,
) -> list[SessionRequest]:
    """Try each failure again with only its own file, one condition at a time."""
    alone = {
        "the time zone ({}). Use aware times, or set the zone in the test": Conditions(
            timezone=conditions.timezone
        ),
        "the date (it fails in the future). Freeze the clock, or pass the time in": Conditions(
            days_ahead=conditions.days_ahead
        ),
        "the hash seed, as the order of a set does. Sort the values, or compare sets": Conditions(
            conditions.hash_seed
        ),
    }
    further = []
    for group in by_file(order):
        failed = [test for test in not_rejected(group) if fault(test, report) is not None]
        if not failed:
            continue
        for cause, single in alone.items():
            if single != Conditions():
                session = measured.session(
                    failed, [trial_of([e]) for e in failed], conditions=single
                )
                further.append(
                    SessionRequest(session, partial(_blame, failed, cause.format(single.timezone)))
                )
        cause = "the order of the tests, or on chance. Give it its own state"
        session = measured.session(group, [trial_of(group)], conditions=conditions)
        further.append(SessionRequest(session, partial(_blame_together, failed, cause)))
    return further


def _rejection(cause: str, message: str) -> Rejection:
    return Rejection(Gate.STABLE, f"Its result depends on {cause}. It failed with: {message}")


def _blame(tests: Sequence[PendingTest], cause: str, report: SessionReport) -> None:
    for trial, test in enumerate(tests):
        if (message := fault(test, report, trial)) is not None:
            test.reject(_rejection(cause, message))


def _blame_together(tests: Sequence[PendingTest], cause: str, report: SessionReport) -> None:
    for test in tests:
        if (message := fault(test, report)) is not None:
            test.reject(_rejection(cause, message))


def _read_repeats(tests: Sequence[PendingTest], report: SessionReport) -> None:
    for test in tests:
        messages = [fault(test, report, trial) for trial in range(len(report.trials))]
        if failures := [message for message in messages if message is not None]:
            cause = f"unseeded randomness ({len(failures)} of {REPEATS} runs failed). Seed it"
            test.reject(_rejection(cause, failures[0]))
