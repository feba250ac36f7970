"""Running a test file on the head, on the base, or on the head with other files laid over it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from gates.contract.trials import (
    CaseResult,
    Conditions,
    Session,
    SessionReport,
    Status,
    Trial,
)
from gates.deadline import Deadline
from gates.errors import DeadlineError
from gates.judge.evidence import MeasuredPackage
from gates.values import Overlay, TestFile


class Ending(Enum):
    PASSES = auto()
    FAILS = auto()
    DOES_NOT_RUN = auto()


@dataclass(frozen=True)
class Versions:
    measured: MeasuredPackage
    until: Deadline

    def on_head(
        self, file: TestFile, trials: Sequence[Trial] = (Trial(),), edited: Overlay | None = None
    ) -> Session:
        seconds = self.measured.seconds_per_test
        return Session(
            (file.path,),
            # A planted edit often loops for ever, so it gets less of the generous limit.
            tuple(replace(t, seconds_per_test=seconds / (3 if t.mutant else 1)) for t in trials),
            overlay={**(edited or {}), file.path: file.content},
            watch={} if edited else self.measured.package.watch,
            until=self.until,
        )

    def on_base(self, file: TestFile, trials: Sequence[Trial] = (Trial(),)) -> Session:
        return replace(self.on_head(file, trials, self.measured.package.base), on_base=True)

    def run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        """Raises DeadlineError, so that a run cut short is never read as a result."""
        reports = self.measured.package.toolchain.run(sessions) if sessions else []
        is_late = bool(sessions) and not self.until.seconds_left
        if is_late or any(trial.cut_short for report in reports for trial in report.trials):
            raise DeadlineError("The time ran out while looking for regressions.")
        return reports

    def reproducing(self, files: Sequence[TestFile]) -> list[bool]:
        """Whether each passes on the base and fails on the head, under other seeds than before."""
        trials = (Trial(random_seed=1),)
        sessions = (s for f in files for s in (self.on_base(f, trials), self.on_head(f, trials)))
        reports = self.run([replace(s, conditions=Conditions(hash_seed=1)) for s in sessions])
        pairs = zip(map(ending, reports[::2]), map(ending, reports[1::2]), strict=True)
        return [pair == (Ending.PASSES, Ending.FAILS) for pair in pairs]


def ending(report: SessionReport, trial: int = 0) -> Ending:
    statuses = {case.status for case in report.trials[trial].cases}
    if report.load_errors or report.trials[trial].problem or statuses <= {Status.SKIPPED}:
        return Ending.DOES_NOT_RUN
    return Ending.PASSES if statuses == {Status.PASSED} else Ending.FAILS


def failures(report: SessionReport, trial: int = 0) -> list[CaseResult]:
    fine = (Status.PASSED, Status.SKIPPED)
    return [case for case in report.trials[trial].cases if case.status not in fine]


def passing(report: SessionReport) -> set[str]:
    """The tests that ran, and passed in every case."""
    cases = report.trials[0].cases
    return {c.test for c in cases} - {c.test for c in cases if c.status is not Status.PASSED}


def complaint(report: SessionReport) -> str:
    """The first thing that went wrong."""
    said = [*report.load_errors.values(), report.problem, *(c.message for c in failures(report))]
    return next(filter(None, said), "it did not run")
