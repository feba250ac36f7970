"""Planted bugs, and what became of them."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice, zip_longest

from gates.values import Frozen


class MutantKind(StrEnum):
    """In the order in which a tight budget is spent."""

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
    all_tests_ran: bool = True  # of those that might notice it


def shorten(code: str, width: int = 60) -> str:
    line = " ".join(code.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def choose(mutants: Iterable[Mutant], budget: int) -> list[Mutant]:
    """Share the budget: functions take turns, and so do the lines of each, best bugs first."""
    functions: dict[tuple[str, str], dict[int, list[Mutant]]] = {}
    kinds = list(MutantKind)
    for mutant in sorted(mutants, key=lambda m: (kinds.index(m.kind), m.path, m.start, m.id)):
        lines = functions.setdefault((mutant.path, mutant.function), {})
        lines.setdefault(mutant.line, []).append(mutant)
    turns = _take_turns(list(_take_turns(lines.values())) for lines in functions.values())
    return list(islice(turns, budget))


def by_place(mutant: Mutant) -> tuple[str, int, int, str]:
    return mutant.path, mutant.line, mutant.start, mutant.id


def _take_turns(queues: Iterable[list[Mutant]]) -> Iterator[Mutant]:
    return (mutant for turn in zip_longest(*queues) for mutant in turn if mutant)
