"""The tests under judgement, and what the gates share while they judge them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gates.baseline import Baseline
from gates.languages.protocols import TestShape
from gates.mutants import Mutant
from gates.subject import Subject
from gates.trials import CaseResult, Conditions, Session, SessionReport, Trial, TrialReport
from gates.values import Overlay, Place
from gates.verdicts import Gate, TestFile


@dataclass(frozen=True)
class Rejection:
    gate: Gate
    reason: str


@dataclass(eq=False)
class Entry:
    """One test, and the evidence that has come in so far."""

    file: TestFile
    shape: TestShape
    cases: Sequence[CaseResult] = ()  # on the head
    import_lines: Mapping[str, frozenset[int]] = field(default_factory=dict)
    reach: frozenset[Place] = frozenset()
    on_base: Sequence[CaseResult] = ()
    catches: list[Mutant] = field(default_factory=list)
    sensitive: bool = False  # one of its assertions failed on a wrong result
    rejection: Rejection | None = None

    @property
    def id(self) -> str:
        return f"{self.file.path}::{self.shape.name}"

    def reject(self, rejection: Rejection | None) -> None:
        """The first rejection stands."""
        self.rejection = self.rejection or rejection

    def results(self, report: TrialReport) -> list[CaseResult]:
        return [case for case in report.cases if case.test == self.id]


def standing(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.rejection]


def by_file(entries: Iterable[Entry]) -> list[list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.file.path, []).append(entry)
    return list(groups.values())


def trial_of(entries: Iterable[Entry], *, seed: int = 0) -> Trial:
    return Trial(tuple(entry.id for entry in entries), random_seed=seed)


@dataclass(frozen=True)
class Bench:
    subject: Subject
    baseline: Baseline

    def session(
        self,
        entries: Iterable[Entry],
        trials: Iterable[Trial],
        *,
        overlay: Overlay | None = None,
        conditions: Conditions | None = None,
    ) -> Session:
        files = {entry.file.path: entry.file.content for entry in entries}
        return Session(
            tuple(files),
            tuple(trials),
            overlay={**(overlay or {}), **files},
            conditions=conditions or Conditions(),
            watch=self.subject.watch,
        )

    def hold(self, *inquiries: Iterable["Inquiry"]) -> None:
        """Run all the inquiries' sessions together, which keeps the cores busy."""
        waiting = [inquiry for group in inquiries for inquiry in group]
        while waiting:
            reports = self.subject.toolchain.run([inquiry.session for inquiry in waiting])
            answers = zip(waiting, reports, strict=True)
            waiting = [
                further for inquiry, report in answers for further in inquiry.read(report) or ()
            ]


@dataclass(frozen=True)
class Inquiry:
    """A session that a gate wants run, and how it reads the report. Reading may ask for more."""

    session: Session
    read: Callable[[SessionReport], Sequence["Inquiry"] | None]
