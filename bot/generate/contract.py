"""What a generator is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bot.values.proposal import Candidate
from bot.values.request import Request
from bot.values.results import ChecklistItem, Cost, DiagnosisKind, RunWarning
from gates.baseline.package import InstalledPackage
from gates.baseline.result import Baseline
from gates.contract.language import Difference
from gates.contract.mutants import Mutant
from gates.deadline import Deadline
from gates.errors import ExplainedError
from gates.findings.fixes import NewTests, TriedFix
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Verdict
from gates.repo.workspace import Workspace
from gates.values import TestFile


@dataclass(frozen=True)
class Judged:
    candidate: Candidate
    file: TestFile  # where it was judged: beside the existing tests, under a name of its own
    verdicts: tuple[Verdict, ...]


@dataclass(frozen=True)
class Assignment:
    request: Request
    package: InstalledPackage
    baseline: Baseline
    # Puts candidates through the gates, one result each. The pipeline remembers every result and
    # selects from all that were accepted. Batches are cheaper; call it from one thread.
    judge: Callable[[Sequence[Candidate]], list[Judged]]
    # The planted bugs that neither the existing tests nor any accepted candidate catches yet.
    still_unguarded: Callable[[], list[Mutant]]
    until: Deadline = field(default_factory=Deadline)  # later candidates could not be judged
    accepted: Callable[[], NewTests] = dict  # so far, with those offered before
    raised: tuple[RunWarning, ...] = ()  # earlier findings, not to be raised again

    @property
    def measured(self) -> MeasuredPackage:
        return MeasuredPackage(self.package, self.baseline)


@dataclass(frozen=True)
class Generation:
    """All that a generator has to say besides its candidates. Keys are verdict ids."""

    warnings: tuple[RunWarning, ...] = ()  # findings among them in the order of their harm
    fixes: Mapping[str, TriedFix] = field(default_factory=dict)  # by a finding's fingerprint
    checklist: tuple[ChecklistItem, ...] = ()
    withheld: Mapping[str, str] = field(default_factory=dict)  # accepted, but not to be offered
    diagnoses: Mapping[str, DiagnosisKind] = field(default_factory=dict)
    pins: Mapping[str, Difference | None] = field(default_factory=dict)
    setbacks: tuple[ExplainedError, ...] = ()  # why it did less than it might have


def reproduction_of(finding: RunWarning) -> TestFile:
    content = finding.reproduction.encode(errors="replace")
    return TestFile(path=finding.reproduction_path, content=content)


class Generator(Protocol):
    """Made once for a run, and asked once for each package that the change touches."""

    name: str
    can_advise: bool

    @property
    def cost(self) -> Cost:
        """So far, even if `generate` raised."""

    def advise(
        self, workspace: Workspace, files: Mapping[str, str], attempts: Mapping[str, str]
    ) -> str:
        """Lines of config to try next. `attempts` has each config tried, and its fault."""

    def generate(self, assignment: Assignment) -> Generation:
        """Raises ExplainedError when it could not work at all, as with a refused key."""
