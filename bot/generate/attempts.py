"""Putting a model's tests through the gates, and remembering how each one fared."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bot.generate.contract import Assignment, Judged
from bot.generate.reply import Answer
from bot.proposal import Candidate
from gates.cases import Case
from gates.trials import Session, Status, Trial, name_of
from gates.verdicts import Failure, Gate, Verdict

# The share of a failed test's words that another must repeat to count as the same test.
_SAME_TEST = 0.7


@dataclass(eq=False)
class Attempt:
    """One test as the model wrote it, or one failing row of its cases."""

    verdict: Verdict
    target: str
    source: str  # this test alone, with what it needs
    body: str = ""  # this test's own lines
    expectations: Counter[str] = field(default_factory=Counter)
    failures: tuple[Failure, ...] = ()
    case: Case | None = None
    behaviours: frozenset[str] = frozenset()  # of the cases that it was rendered from
    label: str = ""  # given when it is sent back to the model
    repairs: "Attempt | None" = None
    flipped: bool = False  # a later test asserts what this one observed
    withheld: str = ""

    def is_called(self, name: str) -> bool:
        """By the name that the model knows, which may lack the class or suite."""
        own = self.verdict.name
        return bool(name) and (name in (own, *self.behaviours) or _leaf(name) == _leaf(own))


@dataclass
class _Submission:
    candidate: Candidate
    rows: dict[str, list[Case]] = field(default_factory=dict)  # by test, if rendered from cases


class Attempts:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._writer = assignment.subject.writer
        self._submitted: set[Candidate] = set()
        self.all: list[Attempt] = []
        self.dropped: list[str] = []

    @property
    def kept(self) -> list[Attempt]:
        return [each for each in self.all if each.verdict.accepted and not each.withheld]

    def judge(self, answers: Sequence[Answer]) -> list[Attempt]:
        sent_back = [each for each in self.all if each.label]
        cases = [case for answer in answers for case in answer.cases if self._is_usable(case)]
        written = [_Submission(each) for answer in answers for each in answer.candidates]
        attempts, again = self._run([*written, *self._rendered(cases)])
        attempts += self._run(again)[0]
        for attempt in attempts:
            _hold_to_expectations(attempt, sent_back)
        self.all += attempts
        return attempts

    def _is_usable(self, case: Case) -> bool:
        problem = self._writer.check_case(case)
        for attempt in self.all:
            failed = attempt.case if attempt.label else None
            if failed and _call_of(failed) == _call_of(case) and failed.expect != case.expect:
                attempt.flipped = True
                problem = "it replaces an expectation that had failed"
        if problem:
            self.dropped.append(f"a case for `{case.target}` ({problem.rstrip('.')})")
        return not problem

    def _rendered(self, cases: Sequence[Case]) -> list[_Submission]:
        submissions = []
        for path, found in groupby(sorted(cases, key=lambda c: c.path), lambda c: c.path):
            group = list(found)
            rendered = self._writer.render(group)
            rows = {name: [group[n] for n in numbers] for name, numbers in rendered.rows.items()}
            submissions.append(_Submission(Candidate(target=path, source=rendered.source), rows))
        return submissions

    def _run(self, submissions: Sequence[_Submission]) -> tuple[list[Attempt], list[_Submission]]:
        """Also returns what to judge again, so that a failing row costs only itself."""
        new = {s.candidate: s for s in submissions if s.candidate not in self._submitted}
        self._submitted.update(new)
        attempts, good_rows, alone = [], list[Case](), []
        results = self._assignment.judge(list(new)) if new else []
        for submission, judged in zip(new.values(), results, strict=True):
            for attempt in self._attempts_in(judged):
                rows = submission.rows.get(attempt.verdict.name, [])
                attempt.behaviours = frozenset(case.behaviour for case in rows)
                if failed := _failed_rows(attempt, len(rows)):
                    attempts += [self._row(attempt, rows[n], failed[n]) for n in sorted(failed)]
                    good_rows += [case for n, case in enumerate(rows) if n not in failed]
                elif rows and attempt.failures and (passing := self._passing(rows)):
                    good_rows += passing
                    alone += [s for c in rows if c not in passing for s in self._rendered([c])]
                else:
                    attempts.append(attempt)
        return attempts, [*self._rendered(good_rows), *alone]

    def _passing(self, rows: Sequence[Case]) -> list[Case]:
        """For a style of test whose rows share one body, and so one result."""
        apart = [row.model_copy(update={"behaviour": f"row {n}"}) for n, row in enumerate(rows)]
        rendered, path = self._writer.render(apart), self._writer.new_path(rows[0].path)
        session = Session((path,), (Trial(apart=True),), {path: rendered.source.encode()})
        (report,) = self._assignment.subject.toolchain.run([session])
        results = (case for trial in report.trials for case in trial.cases)
        passed = {name_of(case.test) for case in results if case.status is Status.PASSED}
        numbers = {n for name in passed for n in rendered.rows.get(name, ())}
        return [rows[n] for n in sorted(numbers)] if len(numbers) < len(rows) else []

    def _attempts_in(self, judged: Judged) -> Iterator[Attempt]:
        inspection = self._assignment.subject.syntax.inspect(judged.file)
        shapes = {shape.name: shape for shape in inspection.tests}
        lines = judged.file.content.decode(errors="replace").split("\n")
        for verdict in judged.verdicts:
            attempt = Attempt(verdict, judged.candidate.target, judged.candidate.source)
            attempt.failures = verdict.failures
            if shape := shapes.get(verdict.name):
                alone = self._writer.prune(judged.file, [verdict.name])
                attempt.source = alone.content.decode(errors="replace")
                attempt.body = "\n".join(lines[shape.first_line - 1 : shape.last_line])
                attempt.expectations = Counter(shape.expectations)
            yield attempt

    def _row(self, test: Attempt, case: Case, failure: Failure) -> Attempt:
        source = self._writer.render([case]).source
        return Attempt(
            test.verdict,
            test.target,
            source,
            body=source,
            failures=(failure,),
            case=case,
            behaviours=test.behaviours,
        )


def _failed_rows(attempt: Attempt, count: int) -> dict[int, Failure]:
    failed = {0 if count == 1 else failure.case: failure for failure in attempt.failures}
    known = {n: failure for n, failure in failed.items() if n is not None and n < count}
    return known if len(known) == len(failed) else {}


def _leaf(name: str) -> str:
    return name.rpartition("::")[2].strip()


def _call_of(case: Case) -> str:
    return repr((case.path, case.target, case.args, sorted(case.kwargs.items())))


def _hold_to_expectations(attempt: Attempt, rejected: Sequence[Attempt]) -> None:
    """Link a repair to its original, and withhold it if it got green by changing its mind."""
    for original in rejected:
        is_repair = original.case is None and original.is_called(attempt.verdict.name)
        whole_file = not original.verdict.name and _leaf(attempt.verdict.name) in original.source
        if is_repair or whole_file:
            attempt.repairs = original
        if original.verdict.gate is not Gate.PASSES or not original.failures:
            continue
        if attempt.expectations <= original.expectations:
            continue
        copies = _copies_observed(attempt, original)
        original.flipped |= copies
        if copies or (is_repair and original.expectations):
            attempt.withheld = (
                f"It changes what `{original.verdict.name}` expected after that test had failed."
            )


def _copies_observed(attempt: Attempt, original: Attempt) -> bool:
    """Whether it is the failed test again, but for words taken from the failure's message."""
    old, new = _tokens(original), _tokens(attempt)
    observed = set(re.findall(r"\w+", " ".join(each.message for each in original.failures)))
    added = set(new - old)
    is_alike = (old & new).total() >= _SAME_TEST * old.total()
    return is_alike and bool(old - new) and bool(added) and added <= observed


def _tokens(attempt: Attempt) -> Counter[str]:
    return Counter(re.findall(r"\w+", attempt.body.replace(_leaf(attempt.verdict.name), "", 1)))
