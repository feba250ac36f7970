"""What a run records so that one of its steps can be run again, and the way back in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from pydantic import ConfigDict, TypeAdapter

from bot.values.proposal import Candidate
from gates.baseline.result import Baseline
from gates.contract.trials import CaseResult
from gates.values import Frozen

STEPS = ("change", "environment", "baseline", "generate", "gates", "select", "proof")


class _RecordedBaseline(Frozen):
    version: int = 1
    baseline: Baseline


class RecordedCandidates(Frozen):
    version: int = 1
    batches: tuple[tuple[Candidate, ...], ...]
    withheld: dict[str, str] = {}


def dump_baseline(baseline: Baseline) -> bytes:
    return _RecordedBaseline(baseline=baseline).model_dump_json().encode()


def dump_cases(cases: Sequence[CaseResult]) -> bytes:
    return _cases().dump_json([replace(case, lines={}) for case in cases], exclude_defaults=True)


@cache
def _cases() -> TypeAdapter[list[CaseResult]]:
    return TypeAdapter(list[CaseResult], config=ConfigDict(defer_build=True))


@dataclass(frozen=True)
class Replay:
    """Stop after `step`, and take what earlier steps found from a run's artifacts."""

    step: str
    artifacts: Mapping[str, bytes]

    def ends_before(self, step: str) -> bool:
        return STEPS.index(self.step) < STEPS.index(step)

    def _earlier(self, step: str, name: str) -> bytes | None:
        return self.artifacts.get(name) if STEPS.index(step) < STEPS.index(self.step) else None

    def baseline(self, package: int) -> Baseline | None:
        recorded = self._earlier("baseline", f"baseline-{package}.json")
        return _RecordedBaseline.model_validate_json(recorded).baseline if recorded else None

    def candidates(self, package: int) -> RecordedCandidates | None:
        """None when generating is the step to run again."""
        if STEPS.index(self.step) <= STEPS.index("generate"):
            return None
        recorded = self.artifacts.get(f"candidates-{package}.json")
        return RecordedCandidates.model_validate_json(recorded or '{"batches": []}')
