"""What a self-test may use, and what it found."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from bot.operate.doctor.results import CheckResult
from bot.runs.record import RunRecord


class Tier(StrEnum):
    STATIC = "static"
    UNIT = "unit"
    LOCAL = "local"
    LIVE = "live"


@dataclass
class SelfTestLimits:
    max_seconds: float
    max_dollars: float
    dollars: float = 0
    unpriced_runs: int = 0
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        return max(0, self.max_seconds - self.seconds)

    @property
    def dollars_left(self) -> float:
        return max(0, self.max_dollars - self.dollars)

    @property
    def overrun(self) -> str:
        """Empty while within the budget."""
        if not self.seconds_left:
            return f"took {self.seconds:.0f} s of the {self.max_seconds:g} s allowed"
        if self.dollars > self.max_dollars:
            return f"spent ${self.dollars:.3f} of the ${self.max_dollars:.3f} allowed"
        return ""

    def spend(self, dollars: float | None) -> None:
        if dollars is None:
            self.unpriced_runs += 1
        else:
            self.dollars += dollars


@dataclass(frozen=True)
class TierResult:
    tier: str
    finding: CheckResult
    record: RunRecord | None = None  # of the run behind it


@dataclass(frozen=True)
class Report:
    prefix: str
    observations: tuple[TierResult, ...]
    seconds: float
    dollars: float | None  # None if the cost of any run is unknown

    @property
    def failures(self) -> list[TierResult]:
        return [seen for seen in self.observations if seen.finding.failed]
