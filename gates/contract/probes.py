"""Probes: tests that end in `observe(call)`, and so report a result where others assert one.

One argument in the call may be `vary(example, ...)`, which stands for many inputs like those.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from gates.contract.language import RAISES
from gates.values import Frozen, TestFile

# A probe reports by failing with a message that holds JSON between two of these. Every runner
# passes a message on, though only its first 700 characters.
MARK = "@@"
LONGEST_REPORT = 640
# For many inputs it reports four characters each: `v` for a value or `e` for an error, and a hash.
MOST_INPUTS = 150


class Result(Frozen):
    """What a probe's call gave."""

    value: str = ""  # as source code, unless it is opaque
    view: str = "@"  # the expression, around the call `@`, that has this value
    error: str = ""  # the name of its class
    module: str = ""  # that defines the error
    message: str = ""
    is_opaque: bool = False  # too long, or different in each process, so no test can assert it

    @property
    def shown(self) -> str:
        if self.error:
            return f"{RAISES}{self.error}: {self.message}".removesuffix(": ")
        # A view turns an object into text, whose quotes would make it look like a string.
        is_text_of_object = self.view != "@" and self.value.startswith(("'", '"'))
        return re.sub(r"\\(['\"\\])", r"\1", self.value[1:-1]) if is_text_of_object else self.value


@dataclass(frozen=True)
class Site:
    """One `observe(call)`."""

    line: int
    call: str
    examples: tuple[JsonValue, ...] = ()  # the arguments of its `vary`


class TestEditor(Protocol):
    """Edits to the tests of a file that parses. A site is named by its line."""

    def sites(self, file: TestFile) -> list[Site]:
        """Raises ValueError, saying what to write instead."""

    def observing(self, file: TestFile, inputs: Mapping[int, Sequence[JsonValue]]) -> TestFile:
        """With each site reporting its result, or its results for these inputs."""

    def with_inputs(self, file: TestFile, inputs: Mapping[int, JsonValue]) -> TestFile:
        """With a literal in place of each of these sites' `vary`."""

    def asserting(self, file: TestFile, result: Result, unlike: Result) -> TestFile:
        """With its one site asserting `result`, closely enough that `unlike` would fail.

        Raises ValueError if the result cannot be written.
        """

    def with_rows(
        self, file: TestFile, lines: range, count: int, keep: Collection[int]
    ) -> TestFile | None:
        """With only some rows in the test on `lines`. None unless its table has `count` rows."""


def as_pattern(text: str) -> str:
    """A regular expression for this very text, in either language."""
    return "".join(f"\\{each}" if each in r".^$*+?{}[]\|()/" else each for each in text)
