"""How much of the run's time each later step needs, going by what the earlier ones took."""

from collections.abc import Collection
from dataclasses import dataclass

from gates.baseline.result import Baseline
from gates.contract.trials import file_of
from gates.deadline import Deadline

# The same work can take this much longer a second time.
_MARGIN = 1.5
# How many times the runner starts, one after another.
_STARTS_IN_A_ROUND = 10
_STARTS_IN_A_PROOF = 4
# For formatting, linting and writing the result.
_OTHER_SECONDS = 3


@dataclass(frozen=True)
class Schedule:
    """For one package."""

    deadline: Deadline
    baseline: Baseline

    def proof_seconds(self, joined: Collection[str] = ()) -> float:
        """The project's own command also runs all that is in the `joined` test files."""
        baseline = self.baseline
        existing = sum(case.seconds for case in baseline.green if file_of(case.id) in joined)
        starts = baseline.own_start_seconds + _STARTS_IN_A_PROOF * baseline.start_seconds
        return _MARGIN * (starts + existing) + _OTHER_SECONDS

    def can_prove(self, joined: Collection[str] = ()) -> bool:
        is_unknown = not set(joined).isdisjoint(self.baseline.unfinished)
        return not is_unknown and self.proof_seconds(joined) < self.deadline.seconds_left

    @property
    def for_gates(self) -> Deadline:
        return self.deadline.earlier_by(self.proof_seconds())

    @property
    def for_writing(self) -> Deadline:
        """Tests that came later than this could not be judged."""
        starts = _STARTS_IN_A_ROUND * self.baseline.start_seconds
        return self.for_gates.earlier_by(_MARGIN * starts + _OTHER_SECONDS)
