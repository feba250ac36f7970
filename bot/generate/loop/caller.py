"""Getting whole replies from a provider: stored ones, retries, tool calls and the record."""

import hashlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pydantic import ValidationError

from bot.generate.prompt.tools import TOOLS, Toolbox
from bot.generate.providers.budget import Budget
from bot.generate.providers.protocol import Prompt, Provider, ProviderError, Reply, StopReason, Turn
from bot.values.request import Resources
from bot.values.results import Cost
from gates.errors import ExplainedError, LimitError

_MOST_AT_ONCE = 4
_MOST_TOOL_TURNS = 3
_PAUSES = (1.0, 4.0, 15.0)  # seconds before each further attempt
_LONGEST_PAUSE = 90.0


class CutOff(ExplainedError):
    def __init__(self) -> None:
        super().__init__(
            "The model's reply was cut off at its length limit, so none of it was used. "
            "Try again with a smaller change or a larger budget."
        )


@dataclass
class _Exchange:
    outcome: str | ExplainedError = ""
    calls: int = 0


class Caller:
    def __init__(self, provider: Provider, resources: Resources) -> None:
        self.provider = provider
        self.budget = Budget(resources)
        self._resources = resources
        self._calls_in_sequence = 0

    @property
    def cost(self) -> Cost:
        return self.budget.cost.model_copy(update={"calls_in_sequence": self._calls_in_sequence})

    def ask(self, prompts: Sequence[Prompt], toolbox: Toolbox | None) -> list[str | ExplainedError]:
        """For each prompt, the text of a whole reply, or why there is none."""
        if toolbox and self.provider.honours_tools:
            prompts = [prompt.model_copy(update={"tools": TOOLS}) for prompt in prompts]
        exchanges = [_Exchange() for _ in prompts]

        def converse(prompt: Prompt, exchange: _Exchange) -> None:
            try:
                exchange.outcome = self._converse(prompt, toolbox, exchange)
            except (ProviderError, LimitError, CutOff) as error:
                exchange.outcome = error

        try:
            if len(prompts) == 1:  # on this thread, where an interrupt ends it at once
                converse(prompts[0], exchanges[0])
            else:
                with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
                    list(pool.map(converse, prompts, exchanges))
        finally:
            self._calls_in_sequence += max((each.calls for each in exchanges), default=0)
        return [exchange.outcome for exchange in exchanges]

    def _converse(self, prompt: Prompt, toolbox: Toolbox | None, exchange: _Exchange) -> str:
        reply = self._reply_to(prompt, exchange)
        for turn in range(1, _MOST_TOOL_TURNS + 1):
            calls = [block for block in reply.blocks if block["type"] == "tool_use"]
            if reply.ending is not StopReason.WANTS_TOOLS or not calls or not toolbox:
                break
            turns = (
                *prompt.turns,
                Turn(role="assistant", blocks=reply.blocks),
                Turn(role="user", blocks=tuple(toolbox.answer(call) for call in calls)),
            )
            update = {"turns": turns, "may_call_tools": turn < _MOST_TOOL_TURNS}
            prompt = prompt.model_copy(update=update)
            reply = self._reply_to(prompt, exchange)
        if reply.ending is StopReason.CUT_OFF:
            raise CutOff
        if reply.ending is StopReason.REFUSED:
            raise ProviderError(
                "The model declined to write tests for this change. Try another TESTWRIGHT_MODEL, "
                "or the keyless generator."
            )
        if reply.ending is StopReason.WANTS_TOOLS:
            raise ProviderError("The model kept reading files and never answered. Try again.")
        return reply.text

    def _reply_to(self, prompt: Prompt, exchange: _Exchange) -> Reply:
        resources = self._resources
        settings, recorder = resources.settings, resources.recorder
        asked = f"{settings.model} {settings.model_effort} {prompt.digest}"
        key = hashlib.sha256(asked.encode()).hexdigest()
        recorder.keep(f"prompt-{key}.md", prompt.text.encode())
        reply = self._stored(key)
        if reply is None:
            reply = self._send(prompt)
            exchange.calls += 1
            # Asking again after a refusal, or with a larger budget, must reach the model.
            is_whole = reply.ending in (StopReason.COMPLETE, StopReason.WANTS_TOOLS)
            if resources.replies is not None and is_whole:
                resources.replies.put(key, reply.model_dump_json())
        else:
            recorder.event("model_reply_reused", prompt=prompt.digest)
        recorder.keep(f"reply-{key}.json", reply.model_dump_json().encode())
        return reply

    def _stored(self, key: str) -> Reply | None:
        replies = self._resources.replies
        stored = None if replies is None else replies.get(key)
        try:
            return Reply.model_validate_json(stored) if stored else None
        except ValidationError:
            return None

    def _send(self, prompt: Prompt) -> Reply:
        for pause in (*_PAUSES, None):
            self._resources.checkpoint()
            started = time.monotonic()
            reply = self.budget.spend(prompt, self.provider.send)
            if reply.ending is StopReason.COMPLETE and not reply.text.strip():
                empty = {"ending": StopReason.INTERRUPTED, "cause": "the reply was empty"}
                reply = reply.model_copy(update={**empty, "retry_after": 0})
            self._resources.recorder.event(
                "model_call",
                prompt=prompt.digest,
                ending=reply.ending.value,
                cause=reply.cause,
                seconds=round(time.monotonic() - started, 3),
                **reply.usage.model_dump(),
            )
            if reply.ending is not StopReason.INTERRUPTED:
                return reply
            if pause is None or (reply.retry_after or 0) > _LONGEST_PAUSE:
                break
            time.sleep(pause if reply.retry_after is None else reply.retry_after)
        raise ProviderError(
            f"The model gave no whole reply ({reply.cause}). Try again later, or check the "
            "settings with `testwright doctor`."
        )
