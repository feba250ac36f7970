"""Getting whole replies from a provider: stored ones, retries, tool calls and the record."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from bot.generate.prompt.tools import TOOLS, Toolbox
from bot.generate.providers.budget import Budget
from bot.generate.providers.protocol import (
    Attempt,
    Prompt,
    Provider,
    ProviderError,
    Reply,
    StopReason,
    Turn,
)
from bot.values.request import Resources
from bot.values.results import Cost
from gates.deadline import Deadline
from gates.errors import DeadlineError, ExplainedError, LimitError, OutageError

_MOST_AT_ONCE = 4
_MOST_TOOL_TURNS = 3
_PAUSES = (1.0, 4.0, 15.0)  # seconds before each further attempt
_LONGEST_PAUSE = 90.0
_SECONDS_BETWEEN_CHECKPOINTS = 0.1
_TOO_LATE = "The model had not answered when the time for it ran out."


class CutOff(ExplainedError):
    def __init__(self) -> None:
        super().__init__(
            "The model's reply was cut off at its length limit, so none of it was used. "
            "Try again with a smaller change or a larger budget."
        )


@dataclass
class _Exchange:
    """One prompt's way to its outcome, with any tool calls and retries."""

    toolbox: Toolbox | None
    until: Deadline
    is_usable: Callable[[str], bool] | None
    calls: int = 0

    def is_worth_storing(self, prompt: Prompt, reply: Reply) -> bool:
        """Asking again after a refusal, a cut or a useless reply must reach the model."""
        if reply.ending is StopReason.WANTS_TOOLS:
            asks = any(block["type"] == "tool_use" for block in reply.blocks)
            return asks and bool(prompt.tools) and prompt.may_call_tools
        is_whole = reply.ending is StopReason.COMPLETE
        return is_whole and (self.is_usable is None or self.is_usable(reply.text))


class Caller:
    def __init__(
        self, provider: Provider, resources: Resources, *, reuses_replies: bool = True
    ) -> None:
        self.provider = provider
        self.budget = Budget(resources)
        self._resources = resources
        self._reuses_replies = reuses_replies
        self._calls_in_sequence = 0

    @property
    def cost(self) -> Cost:
        return self.budget.cost.model_copy(update={"calls_in_sequence": self._calls_in_sequence})

    def ask(
        self,
        prompts: Sequence[Prompt],
        toolbox: Toolbox | None,
        *,
        until: Deadline | None = None,
        is_usable: Callable[[str], bool] | None = None,
    ) -> list[str | ExplainedError]:
        """For each prompt, the text of a whole reply, or why there is none.

        Calls end at `until`, or else at the run's deadline. A reply whose text `is_usable` refuses
        is still returned, but is neither stored nor reused. Any thread may ask.
        """
        if toolbox and self.provider.honours_tools:
            prompts = [prompt.model_copy(update={"tools": TOOLS}) for prompt in prompts]
        until = until or self._resources.deadline
        exchanges = [_Exchange(toolbox, until, is_usable) for _ in prompts]
        try:
            return asyncio.run(self._side_by_side(prompts, exchanges))
        finally:
            self._calls_in_sequence += max((each.calls for each in exchanges), default=0)

    async def _side_by_side(
        self, prompts: Sequence[Prompt], exchanges: Sequence[_Exchange]
    ) -> list[str | ExplainedError]:
        places = asyncio.Semaphore(_MOST_AT_ONCE)

        async def outcome(prompt: Prompt, exchange: _Exchange) -> str | ExplainedError:
            try:
                async with asyncio.timeout(exchange.until.seconds_left), places:
                    return await self._converse(prompt, exchange)
            except TimeoutError:
                return DeadlineError(_TOO_LATE)
            except (ProviderError, OutageError, LimitError, CutOff) as error:
                return error

        self._resources.checkpoint()
        tasks = [asyncio.create_task(each) for each in map(outcome, prompts, exchanges)]
        try:
            waiting = set(tasks)
            while waiting:
                done, waiting = await asyncio.wait(waiting, timeout=_SECONDS_BETWEEN_CHECKPOINTS)
                for task in done:
                    task.result()  # A crash in one call ends the others.
                if waiting:
                    self._resources.checkpoint()
            return [task.result() for task in tasks]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _converse(self, prompt: Prompt, exchange: _Exchange) -> str:
        toolbox = exchange.toolbox
        reply = await self._reply_to(prompt, exchange)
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
            reply = await self._reply_to(prompt, exchange)
        if reply.ending is StopReason.CUT_OFF:
            raise CutOff
        if reply.ending is StopReason.REFUSED:
            raise ProviderError(
                "The model declined to write tests for this change.",
                operator_advice="Try another TESTWRIGHT_MODEL, or the keyless generator.",
            )
        if reply.ending is StopReason.WANTS_TOOLS:
            raise ProviderError("The model kept reading files and never answered. Try again.")
        return reply.text

    async def _reply_to(self, prompt: Prompt, exchange: _Exchange) -> Reply:
        resources = self._resources
        settings, recorder = resources.settings, resources.recorder
        asked = f"{settings.model} {settings.model_effort} {prompt.digest}"
        key = hashlib.sha256(asked.encode()).hexdigest()
        recorder.keep(f"prompt-{key}.md", prompt.text.encode())
        reply = self._stored(key) if self._reuses_replies else None
        if reply is None or not exchange.is_worth_storing(prompt, reply):
            reply = await self._send(prompt, exchange.until)
            exchange.calls += 1
            if resources.replies is not None and exchange.is_worth_storing(prompt, reply):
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

    async def _send(self, prompt: Prompt, until: Deadline) -> Reply:
        for pause in (*_PAUSES, None):
            self._resources.checkpoint()
            if not until.seconds_left:
                raise DeadlineError(_TOO_LATE)
            started = time.monotonic()
            reply = await self.budget.spend(prompt, self._attempt)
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
            await asyncio.sleep(pause if reply.retry_after is None else reply.retry_after)
        raise OutageError(
            f"The model gave no whole reply ({reply.cause}).",
            operator_advice="Try again later, or check the settings with `testwright doctor`.",
        )

    async def _attempt(self, prompt: Prompt, attempt: Attempt) -> Reply:
        try:
            async with asyncio.timeout(self._resources.settings.model_timeout_seconds):
                return await self.provider.send(prompt, attempt)
        except TimeoutError:
            return attempt.interrupted("the reply took too long")
