"""Planted bugs, and what became of them."""

from enum import StrEnum

from gates.values import Frozen


class MutantKind(StrEnum):
    UNDO = "undo"
    BOUNDARY = "boundary"
    CONDITION = "condition"
    OPERATOR = "operator"
    CONSTANT = "constant"
    STATEMENT = "statement"
    RETURN = "return"


class Mutant(Frozen):
    """One edit to a source file: bytes `start` to `end` become `replacement`."""

    path: str
    line: int
    kind: MutantKind
    start: int
    end: int
    replacement: bytes
    before: str  # short, for people
    after: str  # short, for people; empty when something was dropped
    function: str  # the enclosing function's dotted name; empty outside any
    # Only a test that executes one of these lines can notice. Empty when any test might.
    reached_by: frozenset[int]
    # The edit takes effect when the module loads.
    at_import: bool = False
    # It replaces a value with nothing, which even a check of the type notices.
    blanks: bool = False

    @property
    def id(self) -> str:
        return f"{self.path}:{self.start}:{self.end}:{self.replacement.hex()}"

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.replacement + source[self.end :]


class Fate(StrEnum):
    KILLED = "killed"
    SURVIVED = "survived"
    TIMED_OUT = "timed_out"
    BROKEN = "broken"
    NOT_RUN = "not_run"


class MutantResult(Frozen):
    mutant: Mutant
    fate: Fate
