"""Running one step of a recorded run again, with no model call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import SecretStr

from bot.generate.contract import Generation
from bot.pipeline.context import Context
from bot.pipeline.placing import Proof
from bot.pipeline.pool import Pool
from bot.pipeline.preparing import Installation, Measurement, measure
from bot.pipeline.proposing import Assessment, propose
from bot.pipeline.reading import ScopedChange
from bot.pipeline.recorded import STEPS, read_baseline, read_candidates
from bot.pipeline.result import Conclusion, StepValue, carry_out
from bot.pipeline.reviewing import Steps, review_steps
from bot.pipeline.writing import collect
from bot.runs.record import RunRecord
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.errors import UsageError

# The value after which a replay of each step ends. One of `proof` runs to the end.
_LAST_VALUE = {
    "change": ScopedChange,
    "environment": Installation,
    "baseline": Measurement,
    **dict.fromkeys(("generate", "gates", "select"), Assessment),
}


@dataclass(frozen=True)
class _RecordedReplies:
    artifacts: Mapping[str, bytes]

    def get(self, key: str) -> str | None:
        reply = self.artifacts.get(f"reply-{key}.json")
        return None if reply is None else reply.decode(errors="replace")

    def put(self, key: str, reply: str) -> None:
        raise AssertionError("a replay gets no new reply")


class _NoSpending:
    def reserve(self, dollars: float) -> str:
        return "a replay may spend nothing, and the run holds no reply to this prompt"

    def settle(self, reserved: float, spent: float) -> None:
        raise AssertionError("a replay reserves nothing")


def suspect_step(record: RunRecord, asked: str | None) -> str:
    """The one that was asked for, or else the one that failed. Raises UsageError."""
    failure, names = record.result.failure, ", ".join(STEPS)
    step = asked.strip().lower() if asked else failure.step if failure else ""
    if step not in STEPS:
        cause = f"There is no step named {asked!r}" if asked else "None of this run's steps failed"
        raise UsageError(f"{cause}. Give --step one of: {names}.")
    if STEPS.index(step) > STEPS.index("baseline") and "candidates-0.json" not in record.artifacts:
        raise UsageError(
            f"Run {record.run_id} recorded no candidates, so `{step}` has no input. Replay an "
            "earlier step, or use the whole command that `testwright explain` shows."
        )
    return step


def replay_step(
    record: RunRecord, request: Request, repo: Path, step: str, resources: Resources
) -> RunResult:
    commits = {role: commit for role, commit in record.table("commits").items() if commit}
    generator = record.result.generator or request.generator
    inputs: dict[str, object] = {"repo": repo, "generator": generator, **commits}
    if record.meta.get("uncommitted"):
        inputs["head"] = None
    as_recorded = {
        "model": record.meta.get("model") or resources.settings.model,
        "model_effort": record.meta.get("model_effort"),
        # The provider wants some key. The operator's own is kept out of its reach.
        "anthropic_api_key": SecretStr("none"),
    }
    offline = replace(
        resources,
        settings=resources.settings.model_copy(update=as_recorded),
        replies=_RecordedReplies(record.artifacts),
        allowance=_NoSpending(),
    )
    resources.recorder.note(replay_of=record.run_id)
    context = Context(request.model_copy(update=inputs), offline)
    return carry_out(context, _until(step, review_steps(context, _steps(step, record.artifacts))))


def _steps(step: str, artifacts: Mapping[str, bytes]) -> Steps:
    """Those before `step` give what they recorded, and the proof is left out unless asked for."""

    def recorded_candidates(number: int, pool: Pool) -> Generation:
        recorded = read_candidates(artifacts, number)
        pool.ask_for(recorded.asked_for)
        for batch in recorded.batches:
            pool.judge(batch)
        return Generation(withheld=recorded.withheld)

    steps, earlier = Steps(), STEPS[: STEPS.index(step)]
    if "baseline" in earlier:
        steps = replace(steps, measure=partial(measure, known=partial(read_baseline, artifacts)))
    if "generate" in earlier:
        steps = replace(
            steps,
            write=lambda context, _, measured: collect(context, measured, recorded_candidates),
        )
    if step != "proof":
        steps = replace(steps, propose=partial(propose, prove=lambda *_: Proof()))
    return steps


def _until(step: str, values: Iterator[StepValue]) -> Iterator[StepValue]:
    for value in values:
        yield value
        if isinstance(value, _LAST_VALUE.get(step, ())):
            if isinstance(value, Installation | Measurement) and value.left_out:
                raise value.left_out[0].error
            reason = f"The step `{step}` finished, and the replay stopped there."
            yield Conclusion(Outcome.SKIPPED, reason)
            return
