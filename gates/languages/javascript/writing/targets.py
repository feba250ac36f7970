"""The function that a row calls, and whether its arguments fit."""

import re
from dataclasses import dataclass

from pydantic import JsonValue

from gates.contract.rows import Equals, Predicate, Raises, Row
from gates.languages.javascript.modules import exports
from gates.languages.javascript.statements import name_of
from gates.languages.javascript.tree import FUNCTIONS, Node, Source
from gates.languages.javascript.writing.habits import Habits

IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
BUILT_IN_ERRORS = frozenset(
    {"Error", "TypeError", "RangeError", "SyntaxError", "ReferenceError", "URIError", "EvalError"}
)
_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


@dataclass(frozen=True)
class Target:
    name: str
    is_default: bool
    parameters: tuple[str, ...]
    is_async: bool


def find_target(source: Source, row: Row) -> Target:
    """Raises ValueError, with what to change."""
    exported = exports(source)
    functions = {name: node.bare for name, node in exported.items() if node.bare.kind in FUNCTIONS}
    default = functions.get("default")
    own_name = name_of(default).removeprefix("exports") if default else ""
    default_name = own_name if own_name not in ("", "default") else "subject"
    is_default = default is not None and row.target in (default_name, "default")
    function = default if is_default else functions.get(row.target)
    if function is None or not IDENTIFIER.fullmatch(row.target):
        names = sorted({default_name if name == "default" else name for name in functions})
        listed = ", ".join(names) or "none"
        raise ValueError(f"{row.path} exports no function {row.target!r}. It exports: {listed}.")
    parameters = _parameters(function)
    if row.kwargs:
        raise ValueError("JavaScript has no keyword arguments. Give every argument in `args`.")
    takes_any = any(p.text.startswith("...") for p in parameters) or "arguments" in function.text
    if len(row.args) > len(parameters) and not takes_any:
        raise ValueError(
            f"{row.target} takes at most {len(parameters)} arguments, not {len(row.args)}."
        )
    _check_expectation(row, set(exported))
    names = [re.split(r"[\s=:?]", parameter.text)[0] for parameter in parameters]
    name = default_name if is_default else row.target
    return Target(name, is_default, tuple(names), function.text.startswith("async"))


def _parameters(function: Node) -> list[Node]:
    single, listed = function.field("parameter"), function.field("parameters")
    return [single] if single else listed.parts if listed else []


def _check_expectation(row: Row, exported: set[str]) -> None:
    expect = row.expect
    if isinstance(expect, Raises):
        error = expect.error
        if not IDENTIFIER.fullmatch(error) or error not in BUILT_IN_ERRORS | exported - {"default"}:
            raise ValueError(f"{error!r} is neither a built-in error nor exported by {row.path}.")
    has_tolerance = isinstance(expect, Equals) and expect.tolerance
    if has_tolerance and not isinstance(expected_value(row), int | float):
        raise ValueError("A tolerance needs a number to compare with.")
    for value in (*row.args, expected_value(row)):
        literal(value, Habits(es_module=False))


def expected_value(row: Row) -> JsonValue:
    expect = row.expect
    if isinstance(expect, Predicate):
        return expect.operand
    return expect.value if isinstance(expect, Equals) else expect.message


def literal(value: JsonValue, habits: Habits) -> str:
    """Raises ValueError for a malformed tag."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int() | float():
            return _FLOATS.get(repr(value), repr(value).removesuffix(".0"))
        case str():
            return habits.string(value)
        case list():
            return f"[{', '.join(literal(item, habits) for item in value)}]"
    if len(value) == 1 and (tag := next(iter(value))) in ("$float", "$bytes", "$tuple", "$set"):
        return _tagged(tag, value[tag], habits)
    pairs = [f"{_key(key, habits)}: {literal(item, habits)}" for key, item in value.items()]
    return f"{{ {', '.join(pairs)} }}" if pairs else "{}"


def _tagged(tag: str, content: JsonValue, habits: Habits) -> str:
    match tag, content:
        case "$float", str(name) if name in _FLOATS:
            return _FLOATS[name]
        case "$bytes", str(digits) if re.fullmatch(r"([0-9a-fA-F]{2})*", digits):
            return f"Buffer.from({habits.string(digits)}, {habits.string('hex')})"
        case "$tuple", list():
            return literal(content, habits)
        case "$set", list():
            return f"new Set({literal(content, habits)})"
    raise ValueError(f"{content!r} is not a value for the tag {tag}.")


def _key(key: str, habits: Habits) -> str:
    if key == "__proto__":
        # Written plainly, it would set the object's prototype.
        return f"[{habits.string(key)}]"
    return key if IDENTIFIER.fullmatch(key) else habits.string(key)
