"""Getting whole replies from a provider: stored ones, retries, tool calls and the record."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from bot.generate.prompt.tools import TOOLS, Toolbox
from bot.generate.providers.budget import Budget
from bot.generate.providers.containment import unchanged
from bot.generate.providers.protocol import (
    Attempt,
    Block,
    Prompt,
    Provider,
    ProviderError,
    Reply,
    StopReason,
    Turn,
)
from bot.generate.providers.room import ENOUGH_TOKENS, effort_for
from bot.values.request import Resources
from bot.values.results import Cost
from gates.deadline import Deadline
from gates.errors import DeadlineError, ExplainedError, LimitError, OutageError
from gates.repo.workspace import Workspace
from gates.sandbox.threads import raise_if_abandoned

_MOST_AT_ONCE = 4
_MOST_TOOL_TURNS = 3
_PAUSES = (1.0, 4.0, 15.0)  # seconds before each further attempt
_LONGEST_PAUSE = 90.0
_SECONDS_BETWEEN_CHECKPOINTS = 0.1
_ANSWER_NOW = {"type": "text", "text": "The tools cannot be used again. Answer now."}
_TOO_LATE = "The model had not answered when the time for it ran out."


class CutOff(ExplainedError):
    def __init__(self) -> None:
        super().__init__(
            "The model's reply was cut off at its length limit, so none of it was used. "
            "Try again with a smaller change or a larger budget."
        )


def _tool_calls(reply: Reply) -> list[Block]:
    is_asking = reply.ending is StopReason.WANTS_TOOLS
    return [block for block in reply.blocks if is_asking and block["type"] == "tool_use"]


@dataclass
class _Exchange:
    """One prompt's way to its outcome, with any tool calls and retries."""

    toolbox: Toolbox | None
    until: Deadline
    is_usable: Callable[[str], bool] | None
    at_once: int
    has_overrun: bool  # An earlier reply ran out of room or time.
    calls: int = 0

    def is_worth_storing(self, prompt: Prompt, reply: Reply) -> bool:
        """Asking again after a refusal, a cut or a useless reply must reach the model."""
        if reply.ending is StopReason.WANTS_TOOLS:
            return bool(_tool_calls(reply) and prompt.tools) and prompt.may_call_tools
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
        self._was_cut_off = False
        self._most_tokens: int | None = None

    def beside(self) -> "Caller":
        """For calls made while this one's are under way. Their replies leave room in the budget."""
        other = copy(self)
        other._most_tokens = ENOUGH_TOKENS
        return other

    def keep_pace_with(self, other: "Caller") -> None:
        """Whatever either asks next comes after all that both have asked."""
        longest = max(self._calls_in_sequence, other._calls_in_sequence)
        self._calls_in_sequence = other._calls_in_sequence = longest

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
        at_once = min(len(prompts), _MOST_AT_ONCE)
        exchanges = [
            _Exchange(toolbox, until, is_usable, at_once, self._was_cut_off) for _ in prompts
        ]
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
                    raise_if_abandoned()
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
            if not (calls := _tool_calls(reply)) or not toolbox:
                break
            # The API may send an empty text block, but takes none back.
            said = [each for each in reply.blocks if each["type"] != "text" or each["text"].strip()]
            answers = [toolbox.answer(call) for call in calls]
            answers += [_ANSWER_NOW] if turn == _MOST_TOOL_TURNS else []
            turns = (
                Turn(role="assistant", blocks=tuple(said)),
                Turn(role="user", blocks=tuple(answers)),
            )
            prompt = prompt.model_copy(update={"turns": (*prompt.turns, *turns)})
            reply = await self._reply_to(prompt, exchange)
        if _tool_calls(reply) and toolbox:
            # This comes last, since switching the tools off loses the cached context.
            prompt = prompt.model_copy(update={"may_call_tools": False})
            reply = await self._reply_to(prompt, exchange)
        if reply.ending is StopReason.CUT_OFF:
            self._was_cut_off = True
            raise CutOff
        if reply.ending is StopReason.REFUSED:
            category = f", under its category `{reply.cause}`" if reply.cause else ""
            raise ProviderError(
                f"The model declined to write tests for this change{category}.",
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
            reply = await self._send(prompt, exchange)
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

    async def _send(self, prompt: Prompt, exchange: _Exchange) -> Reply:
        attempt = partial(self._attempt, exchange)
        for pause in (*_PAUSES, None):
            self._resources.checkpoint()
            if not exchange.until.seconds_left:
                raise DeadlineError(_TOO_LATE)
            started = time.monotonic()
            reply = await self.budget.spend(prompt, attempt, exchange.at_once, self._most_tokens)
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

    async def _attempt(self, exchange: _Exchange, prompt: Prompt, attempt: Attempt) -> Reply:
        settings = self._resources.settings
        attempt.effort = effort_for(settings, attempt.max_tokens, has_overrun=exchange.has_overrun)
        try:
            async with asyncio.timeout(settings.model_timeout_seconds):
                return await self.provider.send(prompt, attempt)
        except TimeoutError:
            exchange.has_overrun |= attempt.estimate.output_tokens > 0
            return attempt.interrupted("the reply took too long")


def contained(caller: Caller, workspace: Workspace) -> AbstractContextManager[None]:
    return unchanged(workspace) if caller.provider.needs_containing else nullcontext()
