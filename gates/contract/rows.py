"""Tests given as data: a call, and what it should do.

Values are JSON. What JSON lacks is an object with one tag: `{"$float": "nan"}` (or "inf", "-inf"),
`{"$bytes": "<hex>"}`, `{"$tuple": [...]}`, `{"$set": [...]}`.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gates.values import Frozen


class Equals(Frozen):
    kind: Literal["equals"] = "equals"
    value: JsonValue
    tolerance: float = Field(default=0, ge=0, allow_inf_nan=False)


class Raises(Frozen):
    kind: Literal["raises"] = "raises"
    error: str  # a built-in error, or one that the target's module holds
    message: str = ""  # plain text that the error's message contains


class Predicate(Frozen):
    kind: Literal["predicate"] = "predicate"
    check: Literal[
        "is_nan", "contains", "starts_with", "ends_with", "has_length", "less_than", "greater_than"
    ]
    operand: JsonValue = None


class Row(Frozen):  # type: ignore[no-redef]  # pydantic's plugin adds a `kwargs` of its own
    behaviour: str  # in words. Cases that share it, a target and a kind become one test
    path: str  # the source file
    target: str  # a function in it
    args: tuple[JsonValue, ...] = ()
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    expect: Annotated[Equals | Raises | Predicate, Field(discriminator="kind")]


class RenderedRows(Frozen):
    source: str  # a test file that stands alone
    rows: dict[str, tuple[int, ...]]  # by test name: which of the given cases, in the order run
