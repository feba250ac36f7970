"""Reading files that people type by hand, and telling them what is wrong."""

import codecs
import difflib
import re
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from gates.errors import UsageError


def decode_text(data: bytes, name: str) -> str:
    """UTF-8, or the UTF-16 that Windows tools write, with any line endings."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Empty when none is close."""
    by_folded = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else ""


def describe(error: ErrorDetails) -> str:
    """Never with the value itself, which may be a secret."""
    message = re.sub(r"^Value error, |, unable to parse .*", "", error["msg"])
    message = re.sub(r"^(Input|String) should", "must", message).replace("valid tuple", "list")
    message = message.replace("valid string", "text in quotes").replace("be a text", "be text")
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']+)'", message)
        if closest := nearest(str(error["input"]), choices, cutoff=0.5):
            return f"{message}. The nearest is `{closest}`."
    if error["type"] in ("int_type", "float_type"):
        message += ", without quotes"
    return f"{message.rstrip('.')}."
