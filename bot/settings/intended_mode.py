"""The mode that a `.testwright.toml` with a mistake in it asks for."""

import re
from difflib import get_close_matches

_QUIETEST_FIRST = ("shadow", "on_demand", "automatic")


def intended_mode(data: bytes) -> str:
    """In doubt the quieter one, since a post cannot be taken back."""
    # Without its zero bytes, UTF-16 reads as ASCII does.
    text = data.replace(b"\0", b"").decode("ascii", errors="ignore").lower()
    text = re.sub(r"on[- ]demand", "on_demand", re.sub(r"#.*", "", text))
    if values := re.findall(r"\bmode\b[\"' \t]*[=:][^\w\n]*(\w*)", text):
        modes = {_nearest(value) or "on_demand" for value in values}
    else:
        words = set(re.findall(r"\w{5,12}", text))
        modes = {_nearest(word) or "automatic" for word in words}
    return min(modes, key=_QUIETEST_FIRST.index, default="automatic")


def _nearest(word: str) -> str | None:
    return next(iter(get_close_matches(word[:20], _QUIETEST_FIRST, n=1, cutoff=0.8)), None)
