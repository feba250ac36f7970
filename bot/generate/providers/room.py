"""How long a reply may be, and how hard the model can think within that."""

import re

from bot.settings import Settings

# Thinking counts towards these. A tight budget shortens the reply before it forbids the call.
_LENGTHS = (96_000, 64_000, 48_000, 32_000, 24_000, 12_000, 6_000, 3_000)
ENOUGH_TOKENS = 24_000  # A call waits for others to end, rather than take less than this.
_ROOMY_TOKENS = 64_000
_WRITES_AT_LENGTH = re.compile(r"claude-[a-z]+-(?:[5-9]|4-[5-9])\b")
_TAKES_EFFORT = re.compile(r"claude-[a-z]+-(?:[5-9]|4-[6-9])\b")
# From the least, each with the shortest reply that leaves room for an answer after its thinking.
_EFFORTS = {"low": 0, "medium": 12_000, "high": 24_000, "xhigh": 64_000, "max": 64_000}


def reply_lengths(settings: Settings) -> list[int]:
    """Longest first."""
    usual = _ROOMY_TOKENS if _WRITES_AT_LENGTH.search(settings.model) else ENOUGH_TOKENS
    most = settings.model_max_tokens or usual
    return [most, *(length for length in _LENGTHS if length < most)]


def effort_for(settings: Settings, max_tokens: int, *, has_overrun: bool) -> str | None:
    """None leaves it to the model, whose own choice is `medium` or `high`."""
    chosen = settings.model_effort
    if chosen is None and not _TAKES_EFFORT.search(settings.model):
        return None
    names = list(_EFFORTS)
    wanted = names[: names.index(chosen or "high") + 1]
    fitting = [name for name in wanted if _EFFORTS[name] <= max_tokens]
    if has_overrun:
        return fitting[max(0, len(fitting) - 2)] if chosen else "low"
    return chosen if fitting == wanted else fitting[-1]
