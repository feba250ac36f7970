"""What a run found. `RunResult` is `results.json`, and all that the review is written from."""

from enum import StrEnum
from typing import Literal

from pydantic import ConfigDict, Field

from bot.values.proposal import Candidate, Proposal
from bot.values.updates import TestUpdate, UpdateProposal
from gates.judge.verdicts import Gate, OnBase
from gates.values import Frozen

DiagnosisKind = Literal["invalid_test", "wrong_expectation", "possible_bug"]
ScenarioKind = Literal["happy_path", "error", "edge", "boundary"]


class Outcome(StrEnum):
    PROPOSED = "proposed"
    ALREADY_TESTED = "already_tested"
    NOTHING_TO_TEST = "nothing_to_test"
    ALL_REJECTED = "all_rejected"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    FAILED = "failed"


class WarningKind(StrEnum):
    POSSIBLE_BUG = "possible_bug"
    BEHAVIOR_CHANGE = "behavior_change"
    BREAKS_EXISTING_TEST = "breaks_existing_test"
    WEAKENS_TEST = "weakens_test"
    UNGUARDED = "unguarded"
    NOTICE = "notice"


# The kinds that question the change itself, and how many of them a review asks about.
FINDINGS = (WarningKind.POSSIBLE_BUG, WarningKind.BEHAVIOR_CHANGE)
MOST_FINDINGS = 3


class RunWarning(Frozen):
    """Every text here may come from the change or the model. Backticks in `text` mark code."""

    kind: WarningKind
    text: str
    path: str | None = None
    line: int | None = None
    reproduction: str = ""  # code
    contradicts: str = ""  # what the title, the docs or the base promise
    before: str = ""
    after: str = ""
    caution: bool = False  # a notice about the offered tests, to be read before approving them
    summary: str = ""  # for a finding: one plain sentence on what a user of the code will meet
    reproduction_path: str = ""  # where the reproduction runs as a whole test file
    fix: str = ""  # a unified diff against the head, if one was proven
    fingerprint: str = ""  # names a finding, and stays the same after a rebase
    pin: Candidate | None = None  # a test of the new result, for `/intended`
    state: Literal["open", "confirmed", "fixed"] = "open"  # confirmed by `/bug`; fixed by a push


class Answer(Frozen):
    """What a maintainer said of a finding."""

    verdict: Literal["intended", "bug"]
    finding: RunWarning


class TestEntry(Frozen):
    file: str
    name: str
    accepted: bool
    gate: Gate | None = None
    reason: str = ""
    on_base: OnBase | None = None
    catches: tuple[str, ...] = ()
    offered: bool = False  # accepted, and kept by the selection
    diagnosis: DiagnosisKind | None = None


class MutantCounts(Frozen):
    planted: int = 0
    missed_by_suite: int = 0
    caught: int = 0  # of those missed
    timed_out: int = 0
    broken: int = 0
    not_run: int = 0
    all_tests_ran: bool = True  # of those that might reach the change


class Cost(Frozen):
    calls: int = 0
    calls_in_sequence: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    dollars: float | None = 0  # None when the model's price is unknown


class ChecklistItem(Frozen):
    requirement: str
    scenario: str
    kind: ScenarioKind
    tests: tuple[str, ...] = ()  # names of the accepted tests that check it


class StepFailure(Frozen):
    step: str
    output: str = ""
    config_line: str = ""


class RunResult(Frozen):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    run_id: str
    outcome: Outcome
    reason: str
    base: str = ""
    head: str = ""
    generator: str = ""
    change_digest: str = ""  # the same for the same edits, wherever they are rebased
    tests: tuple[TestEntry, ...] = ()
    warnings: tuple[RunWarning, ...] = ()
    mutants: MutantCounts = MutantCounts()
    seconds: dict[str, float] = Field(default_factory=dict)  # by step
    cost: Cost = Cost()
    checklist: tuple[ChecklistItem, ...] = ()
    failure: StepFailure | None = None
    partial: bool = False  # a limit cut a step short, and a notice says which
    retry_after: Literal["outage", "cap"] | None = None  # what a later run would not meet
    proposal: Proposal | None = None
    updates: tuple[TestUpdate, ...] = ()
    update_proposal: UpdateProposal | None = None
