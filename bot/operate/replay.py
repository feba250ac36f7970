"""Running one step of a recorded run again, with no model call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr

from bot.pipeline import Replay, review
from bot.pipeline.replay import STEPS
from bot.runs.record import RunRecord
from bot.values.request import Request, Resources
from bot.values.results import RunResult
from gates.errors import UsageError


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
    return review(request.model_copy(update=inputs), offline, replay=Replay(step, record.artifacts))
