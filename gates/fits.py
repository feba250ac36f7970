"""Fits: the test passes the repository's own linter, type checker and test settings."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from gates.bench import Bench, Entry, Inquiry, Rejection, by_file, trial_of
from gates.languages.protocols import LintProblem
from gates.sandbox.threads import command_threads
from gates.stable import fault
from gates.trials import SessionReport
from gates.verdicts import Gate, TestFile

FORMATTER = "format"


@contextmanager
def linting(bench: Bench, files: Sequence[TestFile]) -> Iterator[Future[list[LintProblem]]]:
    """The tools need no verdict, so they run while the other gates leave a core free."""
    parsing = [file for file in files if not bench.subject.syntax.inspect(file).error]
    with command_threads(1) as pool:
        yield pool.submit(lambda: bench.subject.toolchain.lint(parsing) if parsing else [])


def blame(
    entries: Sequence[Entry], problems: Sequence[LintProblem], *, whole_files: bool
) -> list[LintProblem]:
    """Reject the tests that a tool objects to, and return its other complaints.

    Unless these are the very bytes to be pushed, layout and shared lines count against no test.
    """
    groups = {group[0].file.path: group for group in by_file(entries)}
    others = []
    for problem in problems:
        group = groups.get(problem.path, [])
        line = problem.line or 0
        inside = [
            entry for entry in group if entry.shape.first_line <= line <= entry.shape.last_line
        ]
        blamed = (inside or group) if whole_files else inside if problem.tool != FORMATTER else []
        for entry in blamed:
            reason = f"The repository's `{problem.tool}` check objects: {problem.message}"
            entry.reject(Rejection(Gate.FITS, reason))
        if not blamed:
            others.append(problem)
    return others


def as_configured(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    if entries:
        session = replace(bench.session(entries, [trial_of(entries)]), as_configured=True)
        yield Inquiry(session, partial(_read, entries))


def _read(entries: Sequence[Entry], report: SessionReport) -> None:
    for entry in entries:
        if (message := fault(entry, report)) is not None:
            reason = f"It fails under the repository's own test settings: {message}"
            entry.reject(Rejection(Gate.FITS, reason))
