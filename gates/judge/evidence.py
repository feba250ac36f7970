"""The tests under judgement, and what the gates share while they judge them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gates.baseline.package import InstalledPackage
from gates.baseline.result import Baseline
from gates.contract.language import TestShape
from gates.contract.mutants import Mutant
from gates.contract.trials import (
    CaseResult,
    Conditions,
    Session,
    SessionReport,
    Trial,
    TrialReport,
    file_of,
)
from gates.judge.verdicts import Gate
from gates.values import Overlay, Place, TestFile


@dataclass(frozen=True)
class Rejection:
    gate: Gate
    reason: str


@dataclass(eq=False)
class PendingTest:
    """One test, and the evidence that has come in so far."""

    file: TestFile
    shape: TestShape
    cases: Sequence[CaseResult] = ()  # on the head
    import_lines: Mapping[str, frozenset[int]] = field(default_factory=dict)
    reach: frozenset[Place] = frozenset()
    on_base: Sequence[CaseResult] = ()
    catches: list[Mutant] = field(default_factory=list)
    hangs_on: list[Mutant] = field(default_factory=list)
    caught_by: dict[str, set[str]] = field(default_factory=dict)  # by case, the ids of its catches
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


def not_rejected(tests: Iterable[PendingTest]) -> list[PendingTest]:
    return [test for test in tests if not test.rejection]


def by_file(tests: Iterable[PendingTest]) -> list[list[PendingTest]]:
    groups: dict[str, list[PendingTest]] = {}
    for test in tests:
        groups.setdefault(test.file.path, []).append(test)
    return list(groups.values())


def trial_of(tests: Sequence[PendingTest], *, seed: int = 0) -> Trial:
    seconds = sum(case.seconds for test in tests for case in test.cases)
    return Trial(tuple(test.id for test in tests), random_seed=seed, expected_seconds=seconds)


@dataclass(frozen=True)
class MeasuredPackage:
    package: InstalledPackage
    baseline: Baseline
    # The fingerprints of tests that settle a finding, which is all that they need to prove.
    asked_for: frozenset[str] = frozenset()
    # What existing tests were seen to leave behind. It grows as more are sampled.
    habits: set[str] = field(default_factory=set, compare=False)
    updated: Overlay = field(default_factory=dict)  # the files that updates of stale tests edit

    @cached_property
    def seconds_per_test(self) -> float:
        """Scaled from the nearest existing tests, which ran under the same load."""
        near = set(self.baseline.near_files)
        took = (case.seconds for case in self.baseline.green if file_of(case.id) in near)
        slowest = max(took, default=0)
        return self.package.limits.for_a_test(10 + 3 * slowest + self.baseline.start_seconds)

    def session(
        self,
        tests: Iterable[PendingTest],
        trials: Iterable[Trial],
        *,
        overlay: Overlay | None = None,
        conditions: Conditions | None = None,
    ) -> Session:
        files = {test.file.path: test.file.content for test in tests}
        return Session(
            tuple(files),
            tuple(
                t if t.mutant else replace(t, seconds_per_test=self.seconds_per_test)
                for t in trials
            ),
            overlay={**(overlay or {}), **files},
            conditions=conditions or Conditions(),
            watch=self.package.watch,
        )

    def run_sessions(self, *requests: Iterable["SessionRequest"]) -> None:
        """Run all the requested sessions together, which keeps the cores busy."""
        waiting = [request for group in requests for request in group]
        while waiting:
            reports = self.package.toolchain.run([request.session for request in waiting])
            answers = zip(waiting, reports, strict=True)
            waiting = [
                further for request, report in answers for further in request.read(report) or ()
            ]


@dataclass(frozen=True)
class SessionRequest:
    """A session that a gate wants run, and how it reads the report. Reading may ask for more."""

    session: Session
    read: Callable[[SessionReport], Sequence["SessionRequest"] | None]
