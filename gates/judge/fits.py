"""Fits: the test passes the repository's own linter, type checker and test settings."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from gates.contract.language import LintProblem
from gates.contract.trials import SessionReport
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    trial_of,
)
from gates.judge.stable import fault
from gates.judge.verdicts import Gate
from gates.sandbox.threads import command_threads
from gates.values import TestFile

FORMATTER = "format"


@contextmanager
def linting(
    measured: MeasuredPackage, files: Sequence[TestFile]
) -> Iterator[Future[list[LintProblem]]]:
    """The tools need no verdict, so they run while the other gates leave a core free."""
    parsing = [file for file in files if not measured.package.syntax.inspect(file).error]
    with command_threads(1) as pool:
        yield pool.submit(lambda: measured.package.toolchain.lint(parsing) if parsing else [])


def blame(
    tests: Sequence[PendingTest], problems: Sequence[LintProblem], *, whole_files: bool
) -> list[LintProblem]:
    """Reject the tests that a tool objects to, and return its other complaints.

    Unless these are the very bytes to be pushed, layout and shared lines count against no test.
    """
    groups = {group[0].file.path: group for group in by_file(tests)}
    others = []
    for problem in problems:
        group = groups.get(problem.path, [])
        line = problem.line or 0
        inside = [test for test in group if test.shape.first_line <= line <= test.shape.last_line]
        blamed = (inside or group) if whole_files else inside if problem.tool != FORMATTER else []
        for test in blamed:
            reason = f"The repository's `{problem.tool}` check objects: {problem.message}"
            test.reject(Rejection(Gate.FITS, reason))
        if not blamed:
            others.append(problem)
    return others


def as_configured(
    measured: MeasuredPackage, tests: Sequence[PendingTest]
) -> Iterator[SessionRequest]:
    if tests:
        session = replace(measured.session(tests, [trial_of(tests)]), as_configured=True)
        yield SessionRequest(session, partial(_read, tests))


def _read(tests: Sequence[PendingTest], report: SessionReport) -> None:
    for test in tests:
        if (message := fault(test, report)) is not None:
            reason = f"It fails under the repository's own test settings: {message}"
            test.reject(Rejection(Gate.FITS, reason))
