"""What the loop needs from a way of reaching a model."""

import hashlib
import json
from enum import StrEnum
from typing import Any, Literal, Protocol

from gates.errors import ExplainedError
from gates.values import Frozen

# Content in the shape of the Messages API, kept as it came: thinking must go back unchanged.
Block = dict[str, Any]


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
    cause: str = ""  # of an interruption
    retry_after: float | None = None  # seconds, where the provider names them

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")


class ProviderError(ExplainedError):
    """Asking again would not help, as with a refused key."""


class Provider(Protocol):
    honours_tools: bool  # the model can call the tools in a prompt
    needs_containing: bool  # it is a program on this machine, which could touch the checkout

    def send(self, prompt: Prompt, max_tokens: int) -> Reply:
        """One attempt. Safe to call from threads. Raises ProviderError."""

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


def may_pass(http_status: int) -> bool:
    return http_status in (408, 409, 429) or http_status >= 500


def usage_of(reported: Block) -> TokenUsage:
    return TokenUsage(
        input_tokens=reported.get("input_tokens") or 0,
        output_tokens=reported.get("output_tokens") or 0,
        cache_read_tokens=reported.get("cache_read_input_tokens") or 0,
        cache_write_tokens=reported.get("cache_creation_input_tokens") or 0,
    )
