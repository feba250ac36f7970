"""What a run keeps in its folder so that one of its steps can be run again, and how it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from pydantic import ConfigDict, TypeAdapter

from bot.values.proposal import Candidate
from bot.values.recorder import Recorder
from gates.baseline.result import Baseline
from gates.contract.trials import CaseResult
from gates.judge.run import Judgement
from gates.values import Frozen

STEPS = ("change", "environment", "baseline", "generate", "gates", "select", "proof")


class RecordedBaseline(Frozen):
    version: int = 1
    baseline: Baseline


class RecordedCandidates(Frozen):
    version: int = 1
    batches: tuple[tuple[Candidate, ...], ...] = ()
    withheld: dict[str, str] = {}
    asked_for: frozenset[str] = frozenset()


def keep_baseline(recorder: Recorder, number: int, baseline: Baseline) -> None:
    recorded = RecordedBaseline(baseline=baseline)
    recorder.keep(f"baseline-{number}.json", recorded.model_dump_json().encode())


def read_baseline(artifacts: Mapping[str, bytes], number: int) -> Baseline | None:
    recorded = artifacts.get(f"baseline-{number}.json")
    return RecordedBaseline.model_validate_json(recorded).baseline if recorded else None


def keep_candidates(recorder: Recorder, number: int, candidates: RecordedCandidates) -> None:
    recorder.keep(f"candidates-{number}.json", candidates.model_dump_json().encode())


def read_candidates(artifacts: Mapping[str, bytes], number: int) -> RecordedCandidates:
    return RecordedCandidates.model_validate_json(artifacts.get(f"candidates-{number}.json", "{}"))


def keep_judgement(recorder: Recorder, judgement: Judgement) -> None:
    number = sum(name.startswith("report-") for name in recorder.artifacts)
    cases = [replace(case, lines={}) for case in judgement.cases]
    recorder.keep(f"report-{number}.json", _cases().dump_json(cases, exclude_defaults=True))
    for verdict in judgement.verdicts:
        recorder.event("verdict", test=verdict.id, gate=verdict.gate, reason=verdict.reason)


@cache
def _cases() -> TypeAdapter[Sequence[CaseResult]]:
    return TypeAdapter(list[CaseResult], config=ConfigDict(defer_build=True))
