"""Puts test files through the gates, cheapest first, and gives a verdict on each test."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from gates.contract.language import LintProblem, TestShape
from gates.contract.mutants import Mutant
from gates.contract.trials import CaseResult, Session, SessionReport, Status, Trial, name_of
from gates.errors import DeadlineError
from gates.judge import (
    clean,
    content,
    executed,
    fits,
    only_proven,
    passes,
    proves,
    relevant,
    remembered,
    stable,
)
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    not_rejected,
)
from gates.judge.verdicts import Failure, Gate, Verdict
from gates.values import Place, TestFile

NO_TEST = Rejection(Gate.CONTENT, "The file holds no test that the runner finds. Name it as one.")
NO_TIME = proves.could_not_run("the run's time was up.")


@dataclass(frozen=True)
class Judgement:
    verdicts: list[Verdict]
    complaints: list[LintProblem]  # about layout, or about lines outside any test
    cases: list[CaseResult]  # the runner's own report, on the head
    never_ran: Mapping[Place, str]  # lines of accepted tests that are not ours to offer

    @property
    def cuts(self) -> tuple[str, ...]:
        count = sum(verdict.reason == NO_TIME.reason for verdict in self.verdicts)
        return (f"The time ran out before {count} of the tests were judged.",) if count else ()


def judge(
    measured: MeasuredPackage,
    files: Sequence[TestFile],
    *,
    only: Collection[str] = (),
    offered_lines: Mapping[str, Collection[int]] | None = None,
) -> Judgement:
    """People's own tests are named in `only`, each by its id or by its file's path.

    By default every line of the files is one that we might offer, and so has to run.
    """

    def gates(tests: Sequence[PendingTest]) -> None:
        _weigh_evidence(measured, tests)
        _run_again(measured, tests, with_own_command=bool(only))

    return _judge(measured, files, (), only, offered_lines, gates)


def judge_as_placed(
    measured: MeasuredPackage,
    files: Sequence[TestFile],
    caught: Mapping[str, Sequence[Mutant]],
    offered_lines: Mapping[str, Collection[int]] | None = None,
) -> Judgement:
    """For tests that passed every gate, now as the very bytes to be pushed.

    Only what placing and formatting can have changed is run again. `caught` has each test's id,
    with the bugs that it caught.
    """

    def gates(pending: Sequence[PendingTest]) -> None:
        left, own_runs = not_rejected(pending), list[SessionReport]()
        joined = [test for test in left if test.file.path in measured.package.workspace.tracked]
        measured.run_sessions(
            fits.as_configured(measured, pending, own_runs),
            proves.against_bugs(measured, left, caught, with_distortions=False),
            proves.on_the_base(measured, left),
            stable.requests(measured, joined, [stable.HARSHEST]),
        )
        for test in left:
            test.reject(proves.check(measured, test))
        for report in own_runs:
            fits.check_own_run(measured, left, report)
            measured.run_sessions(fits.existing_tests_hold(measured, pending, report))

    return _judge(measured, files, caught, (), offered_lines, gates)


def _judge(
    measured: MeasuredPackage,
    files: Sequence[TestFile],
    final: Collection[str],
    only: Collection[str],
    offered_lines: Mapping[str, Collection[int]] | None,
    later_gates: Callable[[Sequence[PendingTest]], None],
) -> Judgement:
    tests: list[PendingTest] = []
    problems: list[LintProblem] = []
    never_ran: Mapping[Place, str] = {}
    try:
        with fits.linting(measured, files) as linted:
            tests = _run_once(measured, files, final, only)
            never_ran = executed.check(
                measured.package, tests, offered_lines, whole_files=bool(final)
            )
            later_gates(tests)
            if left := not_rejected(tests):
                # A problem in a file that is rejected anyway is of no use to anyone.
                gone = {file.path for file in files} - {test.file.path for test in left}
                problems = [p for p in linted.result() if p.path not in gone]
    except DeadlineError:
        tests = tests or [t for file in files for t in _unrun(measured, file, final or only)]
        for test in tests:
            test.reject(NO_TIME)
    complaints = fits.blame(not_rejected(tests), problems, whole_files=bool(final))
    cases = [case for test in tests for case in test.cases]
    return Judgement([_verdict(measured, test) for test in tests], complaints, cases, never_ran)


def _unrun(measured: MeasuredPackage, file: TestFile, only: Collection[str]) -> list[PendingTest]:
    tests = [PendingTest(file, shape) for shape in measured.package.syntax.inspect(file).tests]
    return [test for test in tests if test.id in only] or tests or [_whole_file(file, NO_TIME)]


def _run_once(
    measured: MeasuredPackage,
    files: Sequence[TestFile],
    final: Collection[str],
    only: Collection[str],
) -> list[PendingTest]:
    """Finds the tests, and applies every rule that one run on the head can decide."""
    found: dict[str, list[PendingTest]] = {}
    listings: only_proven.Listings = {}
    measured.run_sessions(
        filter(None, (_first_run(measured, f, final or only, found, listings) for f in files)),
        only_proven.requests(measured.package, files if final else (), listings),
    )
    tests = [test for file in files for test in found[file.path]]
    for test in tests:
        test.reject(content.as_written(test))
        test.reject(passes.check(test))
        test.reject(relevant.check(measured, test))
    usual = clean.habits(measured, not_rejected(tests))
    for test in tests:
        test.reject(clean.check(test, usual))
    only_proven.check(measured.package, tests if final else (), listings)
    return tests


def _weigh_evidence(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> None:
    """Content and Proves read the same runs: with planted bugs, wrong results and on the base."""
    known = [test for test in not_rejected(tests) if remembered.recall_evidence(measured, test)]
    new = [test for test in tests if test not in known]
    # A rejected test runs on the base too, as one that fails only on the head may show a bug.
    stuck = (Status.TIMED_OUT, Status.ABORTED)
    ended = [t for t in new if t.cases and not any(c.status in stuck for c in t.cases)]
    bugs = dict.fromkeys((test.id for test in tests), measured.baseline.unguarded)
    measured.run_sessions(
        proves.against_bugs(measured, not_rejected(new), bugs, with_distortions=True),
        proves.on_the_base(measured, ended),
    )
    relevant_ones = [t for t in not_rejected(tests) if t.reach or not proves.check(measured, t)]
    measured.run_sessions(content.second_chances(measured, relevant_ones))
    # Content speaks first, since a weak assertion is the more useful reason for proving nothing.
    for test in relevant_ones:
        test.reject(content.as_run(test))
    for test in tests:
        test.reject(proves.check(measured, test))
    remembered.keep_evidence(measured, not_rejected(new))


def _run_again(
    measured: MeasuredPackage, tests: Sequence[PendingTest], *, with_own_command: bool
) -> None:
    """The gates that cost the most runs come last, for the few tests that are left."""
    left, own_runs, memory = not_rejected(tests), list[SessionReport](), measured.package.memory
    keys = {test: remembered.key_of(measured, test, "steady") for test in left}
    new = [test for test in left if not memory.recall(keys[test])]
    measured.run_sessions(
        fits.as_configured(measured, tests if with_own_command else (), own_runs),
        stable.repeats(measured, new),
        clean.requests(measured, new),
        stable.requests(measured, new),
        # Last, since the rewrite can also change the order of a set, which Stable explains better.
        relevant.controls(measured, new),
    )
    memory.keep((keys[test], "steady") for test in not_rejected(new))
    # The other gates speak first, since they can say why a test fails.
    for report in own_runs:
        fits.check_own_run(measured, left, report)


def _first_run(
    measured: MeasuredPackage,
    file: TestFile,
    only: Collection[str],
    found: dict[str, list[PendingTest]],
    listings: only_proven.Listings,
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
    seconds = measured.seconds_per_test
    session = Session(
        (file.path,),
        (Trial(tests, apart=True, cover=True, observe=True, seconds_per_test=seconds),),
        overlay={file.path: file.content},
        watch={**measured.package.watch, file.path: frozenset()},
    )
    shapes = {shape.name: shape for shape in inspection.tests}
    if tests:
        shapes = {name: shapes.get(name) or _unseen(name) for name in map(name_of, tests)}

    def read(report: SessionReport) -> None:
        found[file.path] = _read_first_run(measured, file, shapes, report)
        only_proven.read(measured.package, file, listings, report)

    return SessionRequest(session, read)


def _read_first_run(
    measured: MeasuredPackage, file: TestFile, shapes: dict[str, TestShape], report: SessionReport
) -> list[PendingTest]:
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
    return tests or [_whole_file(file, failure or NO_TEST)]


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
        hangs_on=() if rejection else tuple(test.hangs_on),
        new_lines=test.reach & measured.baseline.unreached,
        behaviours=frozenset() if rejection else proves.behaviours(measured, test),
        turns=frozenset() if rejection else proves.turns(measured, test),
        rows=() if rejection else proves.by_row(measured, test),
        length=test.shape.last_line - test.shape.first_line + 1,
        uses_private=test.shape.uses_private,
        fingerprint=test.shape.fingerprint or test.shape.name,
    )


def _failure(measured: MeasuredPackage, test: PendingTest, case: CaseResult) -> Failure:
    return Failure(
        case=int(case.id.rpartition("#")[2]) if case.id != case.test else None,
        message=case.message,
        by_assertion=case.status is Status.FAILED,
        reaches_change=bool(measured.package.reached(case.lines)),
        passes_on_base=any(c.id == case.id and c.status is Status.PASSED for c in test.on_base),
    )
