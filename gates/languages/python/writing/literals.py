"""JSON values as Python literals. Whatever a value holds, the text is only ever a literal."""

import math
import unicodedata

from pydantic import JsonValue

_MAX_DEPTH = 20


class SetOf(tuple[object, ...]):
    """A set's members in a fixed order."""


def decode(value: JsonValue, depth: int = 0) -> object:
    """Raises ValueError, saying what to write instead."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"a value is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, list):
        return [decode(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    match list(value.items()):
        case [("$float", "nan" | "inf" | "-inf" as name)]:
            return float(name)
        case [("$float", _)]:
            raise ValueError('$float takes "nan", "inf" or "-inf"')
        case [("$bytes", digits)]:
            try:
                return bytes.fromhex(digits if isinstance(digits, str) else "?")
            except ValueError:
                raise ValueError('$bytes takes pairs of hex digits, such as "00ff"') from None
        case [("$tuple", list(items))]:
            return tuple(decode(item, depth + 1) for item in items)
        case [("$set", list(items))]:
            members = {literal(m): m for m in (decode(item, depth + 1) for item in items)}
            if not all(map(_is_hashable, members.values())):
                raise ValueError("$set cannot hold lists, objects or sets; use $tuple")
            return SetOf(members[text] for text in sorted(members))
        case [("$tuple" | "$set" as tag, _)]:
            raise ValueError(f"{tag} takes a list")
    return {key: decode(item, depth + 1) for key, item in value.items()}


def _is_hashable(value: object) -> bool:
    if isinstance(value, list | dict | SetOf):
        return False
    return not isinstance(value, tuple) or all(map(_is_hashable, value))


def members(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def holds_nan(value: object) -> bool:
    return is_nan(value) or any(map(holds_nan, members(value)))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def literal(value: object, quote: str = '"') -> str:
    if isinstance(value, str | bytes):
        return _quoted(value, quote)
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({quote}{value}{quote})"
    if isinstance(value, dict):
        pairs = (f"{literal(key, quote)}: {literal(item, quote)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if not isinstance(value, list | tuple):
        return repr(value)
    inside = ", ".join(literal(item, quote) for item in value)
    if isinstance(value, SetOf):
        return f"{{{inside}}}" if value else "set()"
    if isinstance(value, list):
        return f"[{inside}]"
    return f"({inside},)" if len(value) == 1 else f"({inside})"


def _quoted(value: str | bytes, quote: str) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    other = "'" if quote == '"' else '"'
    if text.count(quote) > text.count(other):
        quote = other
    is_bytes = isinstance(value, bytes)
    escaped = "".join(_escaped(character, quote, is_bytes) for character in text)
    return f"{'b' * is_bytes}{quote}{escaped}{quote}"


def _escaped(character: str, quote: str, is_bytes: bool) -> str:
    if character == quote:
        return f"\\{quote}"
    # A reader could not see a combining mark, or tell it from the letter that it composes.
    is_visible = character.isprintable() and not unicodedata.category(character).startswith("M")
    if is_visible and character != "\\" and (character.isascii() or not is_bytes):
        return character
    return character.encode("unicode_escape").decode()


def annotation(values: list[object]) -> str:
    """A type that fits them all; `Any` where saying more would not help a reader."""
    kinds = {type(value) for value in values}
    if kinds == {int, float}:
        return "float"
    if len(kinds) == 1 and kinds <= {bool, int, float, str, bytes}:
        return kinds.pop().__name__
    return "Any"
