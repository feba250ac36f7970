"""What the model's answers have achieved so far, and what is left to ask it."""

from collections.abc import Sequence

from bot.generate.answers.drafts import DraftTest, DraftTests
from bot.generate.answers.reply import Answer
from bot.generate.answers.schemas import Claim, Diagnosis, Doubt, Requirement, TestPlan
from bot.generate.contract import Assignment, Generation
from bot.generate.loop.findings import Findings, evidence_in
from bot.generate.loop.regressions import Suspicion
from bot.generate.prompt.codebase import Codebase
from bot.generate.prompt.prompts import Prompts
from bot.generate.prompt.ranking import Ranking
from bot.generate.providers.protocol import Prompt
from bot.values.results import ChecklistItem, DiagnosisKind, RunWarning, WarningKind
from gates.judge.verdicts import Gate, OnBase

_MOST_SENT_BACK = 10
_MOST_NAMED = 5
# A test that merely adds nothing, or that the machine could not run, has nothing to mend.
_BEYOND_REPAIR = (None, Gate.PROVES, Gate.COULD_NOT_RUN)


class LoopState:
    def __init__(
        self, assignment: Assignment, codebase: Codebase, ranking: Ranking, prompts: Prompts
    ) -> None:
        self._assignment, self._ranking, self._prompts = assignment, ranking, prompts
        request = assignment.request
        promises = [request.title, request.description, *map(codebase.text, ranking.paths)]
        self._findings = Findings(assignment.package, "\n".join([*promises, prompts.context]))
        self._drafts = DraftTests(assignment)
        self._requirements: list[Requirement] = []
        self._doubts: list[Doubt] = []
        self._diagnoses: dict[str, Diagnosis] = {}
        self._reported: set[DraftTest] = set()
        self._skipped: set[str] = set()
        self._dropped: list[str] = []
        self._labels = 0

    def take(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            self._dropped += answer.dropped
            self._take_plan(answer.plan or TestPlan())
        for draft in self._drafts.judge(answers):
            doubt = next((each for each in self._doubts if draft.is_called(each.test)), None)
            if doubt and self._findings.from_failure(draft, doubt):
                self._reported.add(draft)
        self._report_failures()

    def next_prompt(self, *, aims_at_survivors: bool) -> Prompt | None:
        """None when another call has nothing to gain."""
        if {draft.verdict.gate for draft in self._drafts.all} == {Gate.COULD_NOT_RUN}:
            return None
        labels, kept = self._prompts.bug_labels, self._drafts.kept
        survivors = [
            mutant
            for mutant in self._assignment.still_unguarded()
            if mutant.path in self._ranking.paths and labels[mutant.id] not in self._skipped
        ]
        needs_base_failure = not self._shows_the_change()
        rejected = self._repairable()
        if not aims_at_survivors:
            is_worth_it = survivors or needs_base_failure or any(map(self._looks_real, rejected))
            survivors, needs_base_failure = [], False
            rejected = rejected if is_worth_it else []
        # A failing row has already been taken out, so it needs a call only if it may be a bug.
        if not survivors and all(a.row and not self._may_be_a_bug(a) for a in rejected):
            return None
        for draft in rejected:
            self._labels += 1
            draft.label = f"F{self._labels}"
        return self._prompts.follow_up(
            kept,
            rejected,
            survivors,
            [each.warning for each in self._findings.suspicions],
            needs_base_failure=needs_base_failure,
        )

    def conclude(self) -> tuple[Generation, list[Suspicion]]:
        self._report_failures(is_final=True)
        drafts, notices = self._drafts.all, self._omissions()
        diagnoses: dict[str, DiagnosisKind] = {}
        for draft in drafts:
            is_classed = diagnoses.get(draft.verdict.id) == "possible_bug"  # by another row
            if draft.verdict.gate not in _BEYOND_REPAIR and not is_classed:
                diagnoses[draft.verdict.id] = self._class_of(draft)
        generation = Generation(
            warnings=tuple(RunWarning(kind=WarningKind.NOTICE, text=text) for text in notices),
            checklist=tuple(self._checklist()),
            withheld={
                a.verdict.id: a.withheld for a in drafts if a.withheld and a.verdict.accepted
            },
            diagnoses=diagnoses,
        )
        return generation, self._findings.suspicions

    def _take_plan(self, plan: TestPlan) -> None:
        self._requirements += plan.requirements
        self._doubts += plan.doubts
        self._diagnoses |= {diagnosis.id: diagnosis for diagnosis in plan.diagnoses}
        self._skipped.update(plan.skip)

    def _report_failures(self, *, is_final: bool = False) -> None:
        """A failure stands as a finding if the model says so, or never explains it away."""
        for draft in self._drafts.all:
            if draft in self._reported or not draft.failures:
                continue
            diagnosis = self._diagnoses.get(draft.label)
            repairs = [each for each in self._drafts.all if each.repairs is draft]
            was_bent = draft.flipped or (not diagnosis and any(r.withheld for r in repairs))
            is_unexplained = is_final and not diagnosis and not repairs
            promise = self._promise_behind(draft)
            if was_bent and not diagnosis:
                promise = promise or "what the model first expected, from the title and the docs"
            stands = (
                was_bent
                or (diagnosis is not None and diagnosis.kind == "possible_bug")
                or (is_unexplained and self._looks_real(draft))
            )
            if stands and self._findings.from_failure(draft, diagnosis or Claim(), promise):
                self._reported.add(draft)

    def _looks_real(self, draft: DraftTest) -> bool:
        failure = evidence_in(draft)
        return failure is not None and failure.passes_on_base

    def _promise_behind(self, draft: DraftTest) -> str:
        for requirement in self._requirements:
            checks_it = any(draft.is_called(each.test) for each in requirement.scenarios)
            if checks_it and self._findings.is_promised(requirement.quote):
                return f"“{requirement.quote}”"
        return ""

    def _shows_the_change(self) -> bool:
        differing = (OnBase.FAILS, OnBase.MISSING)
        return bool(self._assignment.baseline.shown) or any(
            draft.verdict.on_base in differing for draft in self._drafts.kept
        )

    def _repairable(self) -> list[DraftTest]:
        rejected = [
            draft
            for draft in self._drafts.all
            if draft.verdict.gate not in _BEYOND_REPAIR
            and not (draft.label or draft.repairs or draft.withheld)
            and draft not in self._reported
        ]
        rejected.sort(key=lambda each: (not self._looks_real(each), each.row is not None))
        return rejected[:_MOST_SENT_BACK]

    def _may_be_a_bug(self, draft: DraftTest) -> bool:
        return self._looks_real(draft) or bool(self._promise_behind(draft))

    def _class_of(self, draft: DraftTest) -> DiagnosisKind:
        if draft in self._reported:
            return "possible_bug"
        diagnosis = self._diagnoses.get(draft.label)
        if diagnosis and diagnosis.kind != "possible_bug":
            return diagnosis.kind
        asserted = any(failure.by_assertion for failure in draft.failures)
        return "wrong_expectation" if asserted else "invalid_test"

    def _checklist(self) -> list[ChecklistItem]:
        items: dict[tuple[str, str], ChecklistItem] = {}
        for requirement in self._requirements:
            for scenario in requirement.scenarios:
                tests = (a.verdict.name for a in self._drafts.kept if a.is_called(scenario.test))
                item = ChecklistItem(
                    requirement=requirement.text,
                    scenario=scenario.text,
                    kind=scenario.kind,
                    tests=tuple(dict.fromkeys(tests)),
                )
                if item.tests or (requirement.text, scenario.text) not in items:
                    items[requirement.text, scenario.text] = item
        return list(items.values())

    def _omissions(self) -> list[str]:
        lists = {
            "Dropped from the model's reply": [*self._dropped, *self._drafts.dropped],
            "The change is large, so the model was not shown these better-guarded files": [
                f"`{path}`" for path in self._ranking.left_out
            ],
            "The change is large, so the model saw only part of": [
                f"`{path}`" for path in self._prompts.partly_shown
            ],
        }
        return [f"{lead}: {_some(list(dict.fromkeys(of)))}." for lead, of in lists.items() if of]


def _some(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _MOST_NAMED} more"] if len(items) > _MOST_NAMED else []
    # JSON escapes can spell half a character, which could not be written out again.
    return "; ".join([*items[:_MOST_NAMED], *more]).encode(errors="replace").decode()
