"""Puts test files through the gates, cheapest first, and gives a verdict on each test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gates import clean, content, fits, passes, proves, relevant, stable
from gates.bench import Bench, Entry, Inquiry, Rejection, standing
from gates.languages.protocols import LintProblem, TestShape
from gates.trials import CaseResult, Session, SessionReport, Status, Trial, name_of
from gates.verdicts import Failure, Gate, TestFile, Verdict

NO_TEST = Rejection(Gate.CONTENT, "The file holds no test that the runner finds. Name it as one.")


@dataclass(frozen=True)
class Judgement:
    verdicts: list[Verdict]
    complaints: list[LintProblem]  # about layout, or about lines outside any test
    cases: list[CaseResult]  # the runner's own report, on the head


def judge(bench: Bench, files: Sequence[TestFile], *, final: Collection[str] = ()) -> Judgement:
    """With `final`, the files are the very bytes to be pushed, and only those tests are judged."""
    with fits.linting(bench, files) as linted:
        entries = _run_gates(bench, files, final)
        left = standing(entries)
        # A problem in a file that is rejected anyway is of no use to anyone.
        gone = {file.path for file in files} - {entry.file.path for entry in left}
        problems = [p for p in linted.result() if p.path not in gone] if left else []
    complaints = fits.blame(left, problems, whole_files=bool(final))
    cases = [case for entry in entries for case in entry.cases]
    return Judgement([_verdict(bench, entry) for entry in entries], complaints, cases)


def _run_gates(bench: Bench, files: Sequence[TestFile], final: Collection[str]) -> list[Entry]:
    found: dict[str, list[Entry]] = {}
    bench.hold(filter(None, (_first_run(bench, file, final, found) for file in files)))
    entries = [entry for file in files for entry in found[file.path]]
    for entry in entries:
        entry.reject(content.as_written(entry))
        entry.reject(passes.check(entry))
        entry.reject(relevant.check(bench, entry))
        entry.reject(clean.check(entry))

    stuck = (Status.TIMED_OUT, Status.ABORTED)
    ended = [e for e in entries if e.cases and not any(c.status in stuck for c in e.cases)]
    bench.hold(proves.against_bugs(bench, standing(entries)), proves.on_the_base(bench, ended))
    relevant_ones = [e for e in standing(entries) if e.reach or not proves.check(bench, e)]
    bench.hold(content.second_chances(bench, relevant_ones))
    for entry in relevant_ones:
        entry.reject(content.as_run(entry))
    for entry in entries:
        entry.reject(proves.check(bench, entry))

    bench.hold(
        stable.inquiries(bench, standing(entries)),
        clean.inquiries(bench, standing(entries)),
        relevant.controls(bench, standing(entries)),
        fits.as_configured(bench, standing(entries) if final else ()),
    )
    return entries


def _first_run(
    bench: Bench, file: TestFile, only: Collection[str], found: dict[str, list[Entry]]
) -> Inquiry | None:
    """Each file is loaded alone and each test run apart, so that none can cost another."""
    inspection = bench.subject.syntax.inspect(file)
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
        watch={**bench.subject.watch, file.path: frozenset()},
    )
    shapes = {shape.name: shape for shape in inspection.tests}
    if tests:
        shapes = {name: shapes.get(name) or _unseen(name) for name in map(name_of, tests)}
    return Inquiry(session, partial(_read_first_run, bench, file, shapes, found))


def _read_first_run(
    bench: Bench,
    file: TestFile,
    shapes: dict[str, TestShape],
    found: dict[str, list[Entry]],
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
    entries = [Entry(file, shapes.get(name) or _unseen(name)) for name in (*ran, *unrun)]
    error, problem = report.load_errors.get(file.path), report.problem or report.trials[0].problem
    failure = (
        passes.does_not_load(error) if error else proves.could_not_run(problem) if problem else None
    )
    for entry in entries:
        entry.cases = ran.get(entry.shape.name, [])
        entry.import_lines = report.import_lines
        entry.reach = frozenset().union(
            *(bench.subject.reached(case.lines) for case in entry.cases)
        )
        if not entry.cases:
            entry.reject(content.as_written(entry) or failure)
    found[file.path] = entries or [_whole_file(file, failure or NO_TEST)]


def _unseen(name: str) -> TestShape:
    """For a test that only the runner knows of: inherited, generated or a doctest."""
    return TestShape(name=name, first_line=0, last_line=-1)


def _whole_file(file: TestFile, rejection: Rejection) -> Entry:
    return replace(Entry(file, _unseen("")), rejection=rejection)


def _verdict(bench: Bench, entry: Entry) -> Verdict:
    rejection = entry.rejection
    evidence = () if rejection else entry.catches
    return Verdict(
        file=entry.file.path,
        name=entry.shape.name,
        gate=rejection.gate if rejection else None,
        reason=rejection.reason if rejection else "",
        on_base=proves.base_result(entry),
        base_message=next((case.message for case in entry.on_base if case.message), ""),
        failures=tuple(
            _failure(bench, entry, case) for case in entry.cases if case.status.is_failure
        ),
        catches=tuple(evidence),
        new_lines=entry.reach & bench.baseline.unreached,
        behaviours=frozenset() if rejection else proves.behaviours(bench, entry),
        length=entry.shape.last_line - entry.shape.first_line + 1,
        uses_private=entry.shape.uses_private,
    )


def _failure(bench: Bench, entry: Entry, case: CaseResult) -> Failure:
    return Failure(
        case=int(case.id.rpartition("#")[2]) if case.id != case.test else None,
        message=case.message,
        by_assertion=case.status is Status.FAILED,
        reaches_change=bool(bench.subject.reached(case.lines)),
        passes_on_base=any(c.id == case.id and c.status is Status.PASSED for c in entry.on_base),
    )
