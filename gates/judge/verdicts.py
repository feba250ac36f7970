"""What the gates say about a test."""

from enum import StrEnum

from gates.contract.mutants import Mutant
from gates.values import Frozen


class Gate(StrEnum):
    CONTENT = "content"
    PASSES = "passes"
    RELEVANT = "relevant"
    STABLE = "stable"
    CLEAN = "clean"
    PROVES = "proves"
    FITS = "fits"
    COULD_NOT_RUN = "could_not_run"


class OnBase(StrEnum):
    FAILS = "fails"
    MISSING = "missing"
    PASSES = "passes"


class Failure(Frozen):
    """One case of a test that ran on the head and failed."""

    case: int | None  # its place among a parametrized test's cases
    message: str
    by_assertion: bool
    reaches_change: bool
    passes_on_base: bool


class Verdict(Frozen):
    file: str
    name: str  # empty when the file holds no runnable test
    gate: Gate | None = None  # the one that rejected it
    reason: str = ""  # for a rejection, says what to change
    on_base: OnBase | None = None  # None when it was rejected before being run there
    base_message: str = ""
    failures: tuple[Failure, ...] = ()
    catches: tuple[Mutant, ...] = ()  # planted bugs that the existing tests miss
    hangs_on: tuple[Mutant, ...] = ()  # others of them, which are no evidence but cannot slip by
    new_lines: frozenset[tuple[str, int]] = frozenset()  # changed, and reached by no existing test
    # The changed functions that it shows to differ from the base, where no existing test does.
    behaviours: frozenset[str] = frozenset()
    # Where its cases that fail on the base go on to, from each changed statement.
    turns: frozenset[tuple[str, int]] = frozenset()
    rows: tuple[frozenset[str], ...] = ()  # for a table, what each of its rows shows
    length: int = 0  # in lines
    uses_private: bool = False
    fingerprint: str = ""  # the same for the same body, whatever its name and layout

    @property
    def accepted(self) -> bool:
        return self.gate is None

    @property
    def id(self) -> str:
        return f"{self.file}::{self.name}"
