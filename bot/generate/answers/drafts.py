"""Putting a model's tests through the gates, and remembering how each one fared."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bot.generate.answers.reply import Answer
from bot.generate.contract import Assignment, Judged
from bot.values.proposal import Candidate
from gates.contract.rows import Row
from gates.contract.trials import Session, Status, Trial, name_of
from gates.judge.verdicts import Failure, Gate, Verdict

# The share of a failed test's words that another must repeat to count as the same test.
_SAME_TEST = 0.7


@dataclass(eq=False)
class DraftTest:
    """One test as the model wrote it, or one failing row of its cases."""

    verdict: Verdict
    target: str
    source: str  # this test alone, with what it needs
    body: str = ""  # this test's own lines
    expectations: Counter[str] = field(default_factory=Counter)
    failures: tuple[Failure, ...] = ()
    row: Row | None = None
    behaviours: frozenset[str] = frozenset()  # of the cases that it was rendered from
    label: str = ""  # given when it is sent back to the model
    repairs: "DraftTest | None" = None
    flipped: bool = False  # a later test asserts what this one observed
    withheld: str = ""

    def is_called(self, name: str) -> bool:
        """By the name that the model knows, which may lack the class or suite."""
        own = self.verdict.name
        return bool(name) and (name in (own, *self.behaviours) or _leaf(name) == _leaf(own))


@dataclass
class _Submission:
    candidate: Candidate
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by test, if rendered from cases


class DraftTests:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._writer = assignment.package.writer
        self._submitted: set[Candidate] = set()
        self.all: list[DraftTest] = []
        self.dropped: list[str] = []

    @property
    def kept(self) -> list[DraftTest]:
        return [each for each in self.all if each.verdict.accepted and not each.withheld]

    def judge(self, answers: Sequence[Answer]) -> list[DraftTest]:
        sent_back = [each for each in self.all if each.label]
        rows = [row for answer in answers for row in answer.rows if self._is_usable(row)]
        written = [_Submission(each) for answer in answers for each in answer.candidates]
        drafts, again = self._run([*written, *self._rendered(rows)])
        drafts += self._run(again)[0]
        for draft in drafts:
            _hold_to_expectations(draft, sent_back)
        self.all += drafts
        return drafts

    def _is_usable(self, row: Row) -> bool:
        problem = self._writer.check_row(row)
        for draft in self.all:
            failed = draft.row if draft.label else None
            if failed and _call_of(failed) == _call_of(row) and failed.expect != row.expect:
                draft.flipped = True
                problem = "it replaces an expectation that had failed"
        if problem:
            self.dropped.append(f"a case for `{row.target}` ({problem.rstrip('.')})")
        return not problem

    def _rendered(self, rows: Sequence[Row]) -> list[_Submission]:
        submissions = []
        for path, found in groupby(sorted(rows, key=lambda c: c.path), lambda c: c.path):
            group = list(found)
            rendered = self._writer.render(group)
            tests = {name: [group[n] for n in numbers] for name, numbers in rendered.rows.items()}
            submissions.append(_Submission(Candidate(target=path, source=rendered.source), tests))
        return submissions

    def _run(self, submissions: Sequence[_Submission]) -> tuple[list[DraftTest], list[_Submission]]:
        """Also returns what to judge again, so that a failing row costs only itself."""
        new = {s.candidate: s for s in submissions if s.candidate not in self._submitted}
        self._submitted.update(new)
        drafts, good_rows, alone = [], list[Row](), []
        results = self._assignment.judge(list(new)) if new else []
        for submission, judged in zip(new.values(), results, strict=True):
            for draft in self._drafts_in(judged):
                rows = submission.rows.get(draft.verdict.name, [])
                draft.behaviours = frozenset(row.behaviour for row in rows)
                if failed := _failed_rows(draft, len(rows)):
                    drafts += [self._failing_row(draft, rows[n], failed[n]) for n in sorted(failed)]
                    good_rows += [row for n, row in enumerate(rows) if n not in failed]
                elif rows and draft.failures and (passing := self._passing(rows)):
                    good_rows += passing
                    alone += [s for c in rows if c not in passing for s in self._rendered([c])]
                else:
                    drafts.append(draft)
        return drafts, [*self._rendered(good_rows), *alone]

    def _passing(self, rows: Sequence[Row]) -> list[Row]:
        """For a style of test whose rows share one body, and so one result."""
        apart = [row.model_copy(update={"behaviour": f"row {n}"}) for n, row in enumerate(rows)]
        rendered, path = self._writer.render(apart), self._writer.new_path(rows[0].path)
        session = Session((path,), (Trial(apart=True),), {path: rendered.source.encode()})
        (report,) = self._assignment.package.toolchain.run([session])
        results = (case for trial in report.trials for case in trial.cases)
        passed = {name_of(case.test) for case in results if case.status is Status.PASSED}
        numbers = {n for name in passed for n in rendered.rows.get(name, ())}
        return [rows[n] for n in sorted(numbers)] if len(numbers) < len(rows) else []

    def _drafts_in(self, judged: Judged) -> Iterator[DraftTest]:
        inspection = self._assignment.package.syntax.inspect(judged.file)
        shapes = {shape.name: shape for shape in inspection.tests}
        lines = judged.file.content.decode(errors="replace").split("\n")
        for verdict in judged.verdicts:
            draft = DraftTest(verdict, judged.candidate.target, judged.candidate.source)
            draft.failures = verdict.failures
            if shape := shapes.get(verdict.name):
                alone = self._writer.prune(judged.file, [verdict.name])
                draft.source = alone.content.decode(errors="replace")
                draft.body = "\n".join(lines[shape.first_line - 1 : shape.last_line])
                draft.expectations = Counter(shape.expectations)
            yield draft

    def _failing_row(self, test: DraftTest, row: Row, failure: Failure) -> DraftTest:
        source = self._writer.render([row]).source
        return DraftTest(
            test.verdict,
            test.target,
            source,
            body=source,
            failures=(failure,),
            row=row,
            behaviours=test.behaviours,
        )


def _failed_rows(draft: DraftTest, count: int) -> dict[int, Failure]:
    failed = {0 if count == 1 else failure.case: failure for failure in draft.failures}
    known = {n: failure for n, failure in failed.items() if n is not None and n < count}
    return known if len(known) == len(failed) else {}


def _leaf(name: str) -> str:
    return name.rpartition("::")[2].strip()


def _call_of(row: Row) -> str:
    return repr((row.path, row.target, row.args, sorted(row.kwargs.items())))


def _hold_to_expectations(draft: DraftTest, rejected: Sequence[DraftTest]) -> None:
    """Link a repair to its original, and withhold it if it got green by changing its mind."""
    for original in rejected:
        is_repair = original.row is None and original.is_called(draft.verdict.name)
        whole_file = not original.verdict.name and _leaf(draft.verdict.name) in original.source
        if is_repair or whole_file:
            draft.repairs = original
        if original.verdict.gate is not Gate.PASSES or not original.failures:
            continue
        if draft.expectations <= original.expectations:
            continue
        copies = _copies_observed(draft, original)
        original.flipped |= copies
        if copies or (is_repair and original.expectations):
            draft.withheld = (
                f"It changes what `{original.verdict.name}` expected after that test had failed."
            )


def _copies_observed(draft: DraftTest, original: DraftTest) -> bool:
    """Whether it is the failed test again, but for words taken from the failure's message."""
    old, new = _tokens(original), _tokens(draft)
    observed = set(re.findall(r"\w+", " ".join(each.message for each in original.failures)))
    added = set(new - old)
    is_alike = (old & new).total() >= _SAME_TEST * old.total()
    return is_alike and bool(old - new) and bool(added) and added <= observed


def _tokens(draft: DraftTest) -> Counter[str]:
    return Counter(re.findall(r"\w+", draft.body.replace(_leaf(draft.verdict.name), "", 1)))
