"""A moment by which some work has to end."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Deadline:
    at: float = math.inf  # on the monotonic clock, which a sandbox shares with us

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return max(0, self.at - time.monotonic())

    def share(self, fraction: float, *, at_most: float = math.inf) -> "Deadline":
        """For a step that may use only this much of the time that is left."""
        return Deadline.after(min(fraction * self.seconds_left, at_most))

    def earlier_by(self, seconds: float) -> "Deadline":
        return Deadline(self.at - seconds)
