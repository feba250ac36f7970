"""Fits: the test passes the repository's own linter, type checker and test command."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from gates.baseline.calibration import own_session
from gates.contract.language import LintProblem
from gates.contract.trials import SessionReport, Status, file_of, id_of_test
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
    measured: MeasuredPackage, tests: Sequence[PendingTest], reports: list[SessionReport]
) -> Iterator[SessionRequest]:
    """Runs the files of the tests that are left, whole, with the project's own command."""
    files = {}
    for group in by_file(tests):
        if left := not_rejected(group):
            file, statuses = group[0].file, {case.status for t in group for case in t.cases}
            if statuses & {Status.TIMED_OUT, Status.ABORTED}:  # It would take the others with it.
                file = measured.package.writer.prune(file, [test.shape.name for test in left])
            files[file.path] = file.content
    if files:
        cases = [*measured.baseline.green, *(case for test in tests for case in test.cases)]
        session = own_session(list(files), sum(c.seconds for c in cases if file_of(c.id) in files))
        yield SessionRequest(replace(session, overlay=files), reports.append)


def check_own_run(
    measured: MeasuredPackage, tests: Sequence[PendingTest], report: SessionReport
) -> None:
    command = measured.package.toolchain.own_command
    for test in tests:
        if (message := fault(test, report)) is not None:
            reason = f"It fails under the repository's own test command, `{command}`: {message}"
            test.reject(Rejection(Gate.FITS, reason))


def existing_tests_hold(
    measured: MeasuredPackage, tests: Sequence[PendingTest], report: SessionReport
) -> Iterator[SessionRequest]:
    """A test that was in the file already may be red now only if it is red without ours too."""
    baseline, ours = measured.baseline, {test.id for test in tests}
    known = {*ours, *map(id_of_test, (*baseline.already_red, *baseline.broken))}
    cases = report.trials[0].cases
    red = {case.test for case in cases if case.status.is_failure} - known
    if red and not_rejected(tests):
        files = sorted(set(map(file_of, red)) & measured.package.workspace.tracked)
        session = own_session(files, sum(case.seconds for case in cases))
        yield SessionRequest(session, partial(_blame_for_red, tests, red))


def _blame_for_red(tests: Sequence[PendingTest], red: set[str], without: SessionReport) -> None:
    cases = without.trials[0].cases
    green = {case.test for case in cases if case.status is Status.PASSED}
    victims = red & green - {case.test for case in cases if case.status.is_failure}
    for test in tests if victims else ():
        reason = f"With it, `{min(victims)}` fails. Undo what it or its file changes."
        test.reject(Rejection(Gate.CLEAN, reason))
