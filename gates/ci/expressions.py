"""The part of GitHub's expressions that is known before a job starts. A secret never is."""

import re
from collections.abc import Mapping

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_PORT = re.compile(r"job\.services\.[\w-]+\.ports\['?(\d+)'?\]")

# By a dotted name such as `matrix.db`.
Known = Mapping[str, str]


def filled(text: str, known: Known) -> str | None:
    """None if any expression in it has a value that only the CI knows."""
    parts = _EXPRESSION.split(text)
    values = [_value(part, known) if at % 2 else part for at, part in enumerate(parts)]
    return None if None in values else "".join(filter(None, values))


def filled_or_empty(text: str, known: Known) -> str:
    return _EXPRESSION.sub(lambda found: _value(found[1], known) or "", text)


def may_hold(condition: str, known: Known) -> bool:
    return not condition or _value(_EXPRESSION.sub(r"\1", condition), known) not in ("", "false")


def _value(expression: str, known: Known) -> str | None:
    expression = expression.strip()
    if literal := re.fullmatch(r"'([^']*)'|([\d.]+|true|false)", expression):
        return literal[1] or literal[2] or ""
    if re.search(r"(?<!\w)\(", expression):
        return None
    if "||" in expression:
        # A default stands in for a secret too, as it does on a fork's pull request.
        values = [_value(part, known) for part in expression.split("||")]
        return next((v for v in values if v and v != "false"), None if None in values else "")
    if "&&" in expression:
        values = [_value(part, known) for part in expression.split("&&")]
        return "" if {"", "false"} & {*values} else None if None in values else values[-1]
    if comparison := re.fullmatch(r"(.+?)([=!])=(.+)", expression, re.DOTALL):
        left, right = (_value(comparison[side], known) for side in (1, 3))
        if left is None or right is None:
            return None
        return str((left.lower() == right.lower()) == (comparison[2] == "=")).lower()
    if expression.startswith("!"):
        value = _value(expression[1:], known)
        return None if value is None else str(value in ("", "false")).lower()
    if call := re.fullmatch(r"(contains|startsWith)\((.+),(.+)\)", expression):
        whole, part = (_value(call[side], known) for side in (2, 3))
        if whole is None or part is None:
            return None
        return str(part in whole if call[1] == "contains" else whole.startswith(part)).lower()
    if port := _PORT.fullmatch(expression):
        return port[1]
    return known.get(expression, "" if expression.startswith("matrix.") else None)
