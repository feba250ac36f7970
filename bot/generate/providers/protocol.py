"""What the loop needs from a way of reaching a model."""

import hashlib
import json
import time
from enum import StrEnum
from typing import Any, Literal, Protocol

from pydantic import field_validator

from gates.errors import ExplainedError
from gates.values import Frozen

# Content in the shape of the Messages API, kept as it came: thinking must go back unchanged.
Block = dict[str, Any]


CHARACTERS_PER_TOKEN = 2  # Text has about 2.5, so an estimate of its tokens errs high.
_TOKENS_PER_SECOND = 100


def well_formed(value: Any) -> Any:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot. Each is replaced."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {well_formed(name): well_formed(item) for name, item in value.items()}
    return [well_formed(item) for item in value] if isinstance(value, list | tuple) else value


class Turn(Frozen):
    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]


class Prompt(Frozen):
    system: str
    context: str  # shared by every call about one change, and so worth caching
    task: str
    tools: tuple[Block, ...] = ()
    turns: tuple[Turn, ...] = ()  # tool calls so far, with their results
    may_call_tools: bool = True

    _encodable = field_validator("context", "task", mode="before")(well_formed)

    @property
    def text(self) -> str:
        turns = [json.dumps(turn.model_dump(), indent=1) for turn in self.turns]
        return "\n\n".join([self.system, self.context, self.task, *turns]) + "\n"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


class TokenUsage(Frozen):
    input_tokens: int = 0  # without the cached ones
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class StopReason(StrEnum):
    COMPLETE = "complete"
    WANTS_TOOLS = "wants_tools"
    CUT_OFF = "cut_off"  # it ran into a limit on length
    REFUSED = "refused"
    INTERRUPTED = "interrupted"  # by a fault that may pass, so the same request is worth repeating


class Reply(Frozen):
    version: Literal[1] = 1
    ending: StopReason
    blocks: tuple[Block, ...] = ()
    usage: TokenUsage = TokenUsage()
    cause: str = ""  # of an interruption, or the category of a refusal
    retry_after: float | None = None  # seconds, where the provider names them

    _encodable = field_validator("blocks", "cause", mode="before")(well_formed)

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")


class Attempt:
    """One request's limits, and what it has used so far, since the true count comes last."""

    def __init__(self, prompt_tokens: int, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self.effort: str | None = None
        self.characters = 0  # of the reply, thinking included
        self._usage = TokenUsage(input_tokens=prompt_tokens)
        self._begun: float | None = None

    def begin(self, reported: TokenUsage | None = None) -> None:
        """From now on the call is billed."""
        self._begun, self._usage = time.monotonic(), reported or self._usage

    @property
    def estimate(self) -> TokenUsage:
        if self._begun is None:
            return TokenUsage()
        # Thinking is billed in full though it is shown in part or not at all, so time counts too.
        by_time = int((time.monotonic() - self._begun) * _TOKENS_PER_SECOND)
        written = max(self._usage.output_tokens, self.characters // CHARACTERS_PER_TOKEN, by_time)
        return self._usage.model_copy(update={"output_tokens": min(written, self.max_tokens)})

    def interrupted(self, cause: str, retry_after: float | None = None) -> Reply:
        return Reply(
            ending=StopReason.INTERRUPTED, usage=self.estimate, cause=cause, retry_after=retry_after
        )


class ProviderError(ExplainedError):
    """Asking again would not help, as with a refused key."""


class Provider(Protocol):
    honours_tools: bool  # the model can call the tools in a prompt
    needs_containing: bool  # it is a program on this machine, which could touch the checkout

    async def send(self, prompt: Prompt, attempt: Attempt) -> Reply:
        """Cancelling it closes the connection or ends the program. Raises ProviderError."""

    def check(self) -> str:
        """What was found to work, without spending anything. Raises ProviderError."""


def ending_of(stop_reason: str | None) -> StopReason:
    endings = {
        "end_turn": StopReason.COMPLETE,
        "stop_sequence": StopReason.COMPLETE,
        "tool_use": StopReason.WANTS_TOOLS,
        "max_tokens": StopReason.CUT_OFF,
        "model_context_window_exceeded": StopReason.CUT_OFF,
        "refusal": StopReason.REFUSED,
    }
    return endings.get(stop_reason or "", StopReason.INTERRUPTED)


def workspace_advice(refusal: str) -> str:
    """Empty unless the API asked which workspace is meant."""
    advice = "Set ANTHROPIC_WORKSPACE_ID to the id of the workspace that the key is to act in."
    return advice if "anthropic-workspace-id" in refusal else ""


def may_pass(http_status: int) -> bool:
    return http_status in (408, 409, 429) or http_status >= 500


def usage_of(reported: Block) -> TokenUsage:
    return TokenUsage(
        input_tokens=reported.get("input_tokens") or 0,
        output_tokens=reported.get("output_tokens") or 0,
        cache_read_tokens=reported.get("cache_read_input_tokens") or 0,
        cache_write_tokens=reported.get("cache_creation_input_tokens") or 0,
    )
