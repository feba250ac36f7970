"""Relevant: the test executes changed lines of the real code, and does not read their text."""

from collections.abc import Iterator, Sequence
from functools import partial

from gates.contract.trials import SessionReport
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    trial_of,
)
from gates.judge.verdicts import Gate

UNTOUCHED = Rejection(
    Gate.RELEVANT,
    "It executes no changed line. Call the real changed code, not a mock or a copy of it.",
)
READS_SOURCE = Rejection(
    Gate.RELEVANT,
    "It depends on the source's text, so a harmless rewrite would fail it. "
    "Assert on what the code does.",
)


def check(measured: MeasuredPackage, test: PendingTest) -> Rejection | None:
    if any(case.reads_source for case in test.cases):
        return READS_SOURCE
    # What ran at import or in another process is not counted for any test: evidence must decide.
    unseen = measured.package.reached(test.import_lines) or any(c.spawns for c in test.cases)
    return None if test.reach or unseen else UNTOUCHED


def controls(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> Iterator[SessionRequest]:
    """The same tests, on source that was rewritten to behave the same."""
    package = measured.package
    rewritten = {f.path: package.syntax.rewrite(f.after or b"", f.path) for f in package.sources}
    for group in by_file(tests):
        session = measured.session(group, [trial_of(group)], overlay=rewritten)
        yield SessionRequest(session, partial(_read_control, measured, group))


def _read_control(
    measured: MeasuredPackage, tests: Sequence[PendingTest], report: SessionReport
) -> list[SessionRequest]:
    failed = [e for e in tests if any(c.status.is_failure for c in e.results(report.trials[0]))]
    if not failed:
        return []
    # The rewrite is to blame only if the same run passes without it.
    return [SessionRequest(measured.session(tests, [trial_of(tests)]), partial(_blame, failed))]


def _blame(failed: Sequence[PendingTest], report: SessionReport) -> None:
    for test in failed:
        if not any(case.status.is_failure for case in test.results(report.trials[0])):
            test.reject(READS_SOURCE)
