"""Views of a value: expressions such as `str(value)`, each with the literal that it equals."""

from __future__ import annotations

import enum
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from keyword import iskeyword
from typing import Any

LONGEST = 240
MOST_ITEMS = 20
INTERNALS = re.compile(r" at 0x[0-9a-fA-F]+|<class '|<function |<\w*Mock |__main__")
SELF_DESCRIBING = {
    "datetime": ("date", "time", "datetime", "timedelta"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
}


def literal(value: Any, depth: int = 0) -> str:
    """Source that equals the value. Raises ValueError where there is none worth reading."""
    kind = type(value)
    if depth > 4 or (kind in (list, tuple, dict, set, frozenset) and len(value) > MOST_ITEMS):
        raise ValueError
    if kind is float and not math.isfinite(value):
        if depth and math.isnan(value):
            raise ValueError
        return f"float('{value}')"
    if value is None or kind in (bool, int, float, str, bytes):
        return repr(value)
    if kind is type and value in (bool, int, float, str, bytes, list, tuple, dict, set):
        return str(value.__name__)
    if kind is dict:
        pairs = (f"{literal(k, depth + 1)}: {literal(v, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if kind in (list, tuple, set, frozenset):
        items = [literal(item, depth + 1) for item in value]
        if kind is list:
            return f"[{', '.join(items)}]"
        if kind is tuple:
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        return "{" + ", ".join(sorted(items)) + "}" if items else "set()"
    is_simple = kind.__name__ in SELF_DESCRIBING.get(kind.__module__, ())
    if is_simple and getattr(value, "tzinfo", None) is None:
        return repr(value).removeprefix("datetime.")
    raise ValueError


def has_own_text(value: object) -> bool:
    return type(value).__str__ is not object.__str__ and not isinstance(value, type)


def templates(value: Any) -> Iterator[tuple[str, Any]]:
    """Templates in which `@` stands for the value, and what each gives."""
    if isinstance(value, enum.Enum):
        yield "@.name", value.name
        return
    if hasattr(type(value), "isoformat"):
        yield "@.isoformat()", value.isoformat()
        return
    if isinstance(value, Mapping):
        yield "dict(@)", dict(itertools.islice(value.items(), MOST_ITEMS + 1))
        for key in list(value)[:MOST_ITEMS]:
            if isinstance(key, (str, int)) and "@" not in str(key):
                yield f"@[{key!r}]", value[key]
    elif isinstance(value, (Iterator, list, tuple)) and not hasattr(value, "read"):
        items = list(itertools.islice(value, MOST_ITEMS + 1))
        if isinstance(value, tuple):
            yield "tuple(@)", tuple(items)
        else:
            yield "list(@)", items
        if all(map(has_own_text, items)):
            yield "[str(item) for item in @]", list(map(str, items))
    elif has_own_text(value):
        yield "str(@)", str(value)
    slots = getattr(type(value), "__slots__", ())
    for name in [*getattr(value, "__dict__", ()), *slots][:MOST_ITEMS]:
        is_public = name.isidentifier() and not name.startswith("_") and not iskeyword(name)
        if is_public and hasattr(value, name) and not callable(value):
            yield f"@.{name}", getattr(value, name)


def readable(value: object) -> str | None:
    try:
        text = literal(value)
    except ValueError:
        return None
    return text if len(text) <= LONGEST and not INTERNALS.search(text) else None


def views(value: Any) -> dict[str, str]:
    if (text := readable(value)) is not None:
        return {"@": text}
    if type(value) in (str, bytes, int) or "mock" in type(value).__module__:
        return {}
    found = ((template, readable(seen)) for template, seen in templates(value))
    return {template: text for template, text in found if text is not None}
