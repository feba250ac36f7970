"""Puts test files through the gates, cheapest first, and gives a verdict on each test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gates.contract.language import LintProblem, TestShape
from gates.contract.trials import CaseResult, Session, SessionReport, Status, Trial, name_of
from gates.judge import clean, content, fits, passes, proves, relevant, stable
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    not_rejected,
)
from gates.judge.verdicts import Failure, Gate, Verdict
from gates.values import TestFile

NO_TEST = Rejection(Gate.CONTENT, "The file holds no test that the runner finds. Name it as one.")


@dataclass(frozen=True)
class Judgement:
    verdicts: list[Verdict]
    complaints: list[LintProblem]  # about layout, or about lines outside any test
    cases: list[CaseResult]  # the runner's own report, on the head


def judge(
    measured: MeasuredPackage, files: Sequence[TestFile], *, final: Collection[str] = ()
) -> Judgement:
    """With `final`, the files are the very bytes to be pushed, and only those tests are judged."""
    with fits.linting(measured, files) as linted:
        tests = _run_gates(measured, files, final)
        left = not_rejected(tests)
        # A problem in a file that is rejected anyway is of no use to anyone.
        gone = {file.path for file in files} - {test.file.path for test in left}
        problems = [p for p in linted.result() if p.path not in gone] if left else []
    complaints = fits.blame(left, problems, whole_files=bool(final))
    cases = [case for test in tests for case in test.cases]
    return Judgement([_verdict(measured, test) for test in tests], complaints, cases)


def _run_gates(
    measured: MeasuredPackage, files: Sequence[TestFile], final: Collection[str]
) -> list[PendingTest]:
    found: dict[str, list[PendingTest]] = {}
    measured.run_sessions(
        filter(None, (_first_run(measured, file, final, found) for file in files))
    )
    tests = [test for file in files for test in found[file.path]]
    for test in tests:
        test.reject(content.as_written(test))
        test.reject(passes.check(test))
        test.reject(relevant.check(measured, test))
        test.reject(clean.check(test))

    stuck = (Status.TIMED_OUT, Status.ABORTED)
    ended = [e for e in tests if e.cases and not any(c.status in stuck for c in e.cases)]
    measured.run_sessions(
        proves.against_bugs(measured, not_rejected(tests)), proves.on_the_base(measured, ended)
    )
    relevant_ones = [e for e in not_rejected(tests) if e.reach or not proves.check(measured, e)]
    measured.run_sessions(content.second_chances(measured, relevant_ones))
    for test in relevant_ones:
        test.reject(content.as_run(test))
    for test in tests:
        test.reject(proves.check(measured, test))

    measured.run_sessions(
        stable.requests(measured, not_rejected(tests)),
        clean.requests(measured, not_rejected(tests)),
        relevant.controls(measured, not_rejected(tests)),
        fits.as_configured(measured, not_rejected(tests) if final else ()),
    )
    return tests


def _first_run(
    measured: MeasuredPackage,
    file: TestFile,
    only: Collection[str],
    found: dict[str, list[PendingTest]],
) -> SessionRequest | None:
    """Each file is loaded alone and each test run apart, so that none can cost another."""
    inspection = measured.package.syntax.inspect(file)
    if inspection.error:
        reason = (
            f"The file does not parse: {inspection.error}. Give complete code and nothing else."
        )
        found[file.path] = [_whole_file(file, Rejection(Gate.CONTENT, reason))]
        return None
    tests = tuple(test for test in only if test.startswith(f"{file.path}::")) or None
    session = Session(
        (file.path,),
        (Trial(tests, apart=True, cover=True, observe=True),),
        overlay={file.path: file.content},
        watch={**measured.package.watch, file.path: frozenset()},
    )
    shapes = {shape.name: shape for shape in inspection.tests}
    if tests:
        shapes = {name: shapes.get(name) or _unseen(name) for name in map(name_of, tests)}
    return SessionRequest(session, partial(_read_first_run, measured, file, shapes, found))


def _read_first_run(
    measured: MeasuredPackage,
    file: TestFile,
    shapes: dict[str, TestShape],
    found: dict[str, list[PendingTest]],
    report: SessionReport,
) -> None:
    ran: dict[str, list[CaseResult]] = {}
    for case in report.trials[0].cases:
        ran.setdefault(name_of(case.test), []).append(case)
    # A mixin's tests run under the names of the classes that inherit them.
    inherited = {name.rpartition("::")[2] for name in ran if name not in shapes}
    unrun = [
        name for name in shapes if name not in ran and name.rpartition("::")[2] not in inherited
    ]
    tests = [PendingTest(file, shapes.get(name) or _unseen(name)) for name in (*ran, *unrun)]
    error, problem = report.load_errors.get(file.path), report.problem or report.trials[0].problem
    failure = (
        passes.does_not_load(error) if error else proves.could_not_run(problem) if problem else None
    )
    for test in tests:
        test.cases = ran.get(test.shape.name, [])
        test.import_lines = report.import_lines
        test.reach = frozenset().union(
            *(measured.package.reached(case.lines) for case in test.cases)
        )
        if not test.cases:
            test.reject(content.as_written(test) or failure)
    found[file.path] = tests or [_whole_file(file, failure or NO_TEST)]


def _unseen(name: str) -> TestShape:
    """For a test that only the runner knows of: inherited, generated or a doctest."""
    return TestShape(name=name, first_line=0, last_line=-1)


def _whole_file(file: TestFile, rejection: Rejection) -> PendingTest:
    return replace(PendingTest(file, _unseen("")), rejection=rejection)


def _verdict(measured: MeasuredPackage, test: PendingTest) -> Verdict:
    rejection = test.rejection
    evidence = () if rejection else test.catches
    return Verdict(
        file=test.file.path,
        name=test.shape.name,
        gate=rejection.gate if rejection else None,
        reason=rejection.reason if rejection else "",
        on_base=proves.base_result(test),
        base_message=next((case.message for case in test.on_base if case.message), ""),
        failures=tuple(
            _failure(measured, test, case) for case in test.cases if case.status.is_failure
        ),
        catches=tuple(evidence),
        new_lines=test.reach & measured.baseline.unreached,
        behaviours=frozenset() if rejection else proves.behaviours(measured, test),
        length=test.shape.last_line - test.shape.first_line + 1,
        uses_private=test.shape.uses_private,
    )


def _failure(measured: MeasuredPackage, test: PendingTest, case: CaseResult) -> Failure:
    return Failure(
        case=int(case.id.rpartition("#")[2]) if case.id != case.test else None,
        message=case.message,
        by_assertion=case.status is Status.FAILED,
        reaches_change=bool(measured.package.reached(case.lines)),
        passes_on_base=any(c.id == case.id and c.status is Status.PASSED for c in test.on_base),
    )
