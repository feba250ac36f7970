"""Relevant: the test executes changed lines of the real code, and does not read their text."""

from collections.abc import Iterator, Sequence
from functools import partial

from gates.bench import Bench, Entry, Inquiry, Rejection, by_file, trial_of
from gates.trials import SessionReport
from gates.verdicts import Gate

UNTOUCHED = Rejection(
    Gate.RELEVANT,
    "It executes no changed line. Call the real changed code, not a mock or a copy of it.",
)
READS_SOURCE = Rejection(
    Gate.RELEVANT,
    "It depends on the source's text, so a harmless rewrite would fail it. "
    "Assert on what the code does.",
)


def check(bench: Bench, entry: Entry) -> Rejection | None:
    if any(case.reads_source for case in entry.cases):
        return READS_SOURCE
    # What ran at import or in another process is not counted for any test: evidence must decide.
    unseen = bench.subject.reached(entry.import_lines) or any(c.spawns for c in entry.cases)
    return None if entry.reach or unseen else UNTOUCHED


def controls(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    """The same tests, on source that was rewritten to behave the same."""
    subject = bench.subject
    rewritten = {f.path: subject.syntax.rewrite(f.after or b"", f.path) for f in subject.sources}
    for group in by_file(entries):
        session = bench.session(group, [trial_of(group)], overlay=rewritten)
        yield Inquiry(session, partial(_read_control, bench, group))


def _read_control(bench: Bench, entries: Sequence[Entry], report: SessionReport) -> list[Inquiry]:
    failed = [e for e in entries if any(c.status.is_failure for c in e.results(report.trials[0]))]
    if not failed:
        return []
    # The rewrite is to blame only if the same run passes without it.
    return [Inquiry(bench.session(entries, [trial_of(entries)]), partial(_blame, failed))]


def _blame(failed: Sequence[Entry], report: SessionReport) -> None:
    for entry in failed:
        if not any(case.status.is_failure for case in entry.results(report.trials[0])):
            entry.reject(READS_SOURCE)
