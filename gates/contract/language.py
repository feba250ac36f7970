"""What the gates need from a language. Paths are relative to the repository's root."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from gates.contract.mutants import Mutant
from gates.contract.options import ProjectOptions
from gates.contract.rows import RenderedRows, Row
from gates.contract.trials import Session, SessionReport
from gates.repo.change import ChangedFile
from gates.repo.workspace import Workspace
from gates.sandbox.command import Sandbox
from gates.values import Frozen, Overlay, TestFile


class Role(StrEnum):
    SOURCE = "source"
    TEST = "test"  # with helpers and fixtures
    PROJECT = "project"  # declares dependencies, builds or documents


class Definition(Frozen):
    name: str  # dotted
    first_line: int
    last_line: int
    is_function: bool


class TestShape(Frozen):
    """One test, as its syntax tree shows it."""

    name: str  # as in its id
    first_line: int
    last_line: int
    flaw: str = ""  # why it can never be accepted, and what to change
    # Where it asserts, helpers in its file included. It must execute one, if any are listed.
    assertion_lines: frozenset[int] = frozenset()
    checks_only_type: bool = False
    uses_private: bool = False
    # What its assertions expect, as normalised text: a repair must not change these.
    expectations: tuple[str, ...] = ()
    fingerprint: str = ""  # the same for the same body, whatever its name and layout


class Inspection(Frozen):
    tests: tuple[TestShape, ...] = ()
    error: str = ""  # why the file does not parse


class RequiredLine(Frozen):
    """Code in a test file that must be seen to run."""

    number: int
    text: str
    evidence: frozenset[int]  # it ran if a report lists any of these among the file's lines


class Outside(StrEnum):
    NETWORK = "the network"
    PROCESSES = "other processes"
    ENVIRONMENT = "environment variables"


class OutsideUse(Frozen):
    kind: Outside
    path: str
    line: int
    name: str  # of the module or function


class Syntax(Protocol):
    def role(self, path: str) -> Role | None:
        """None for a file that does not belong to this language."""

    def decode(self, source: bytes) -> str:
        """Honours declared encodings. Raises ValueError, with the cause, if it does not parse."""

    def definitions(self, source: bytes, path: str) -> list[Definition]: ...

    def changed_statements(self, file: ChangedFile) -> Mapping[int, frozenset[int]]:
        """By first line, each changed statement that does something, with the lines it runs on.

        Comments, docstrings, types and layout are no change. A deletion marks its neighbour.
        """

    def mutants(self, file: ChangedFile) -> list[Mutant]:
        """Every bug that can be planted on the changed lines, each hunk undone among them."""

    def rewrite(self, source: bytes, path: str) -> bytes:
        """Source that behaves the same and shares as little text as can be."""

    def inspect(self, test_file: TestFile) -> Inspection: ...

    def required_lines(self, test_file: TestFile) -> list[RequiredLine]:
        """All its code, except what does nothing and what only fails the test."""

    def outside_uses(self, test_file: TestFile) -> list[OutsideUse]:
        """As far as its text shows, in the order of lines. None for a file that does not parse."""


class LintProblem(Frozen):
    tool: str
    path: str
    line: int | None
    message: str


# A server, its host name, a role and a database can each be found missing in turn.
MOST_MENDS = 4


class Toolchain(Protocol):
    """A repository's test environment, installed and ready."""

    @property
    def versions(self) -> Mapping[str, str]:
        """The runtime and the test runner, by name."""

    @property
    def notices(self) -> Sequence[str]:
        """What a reader should know about how the environment was built."""

    @property
    def own_command(self) -> str:
        """The project's test command, as a person would type it."""

    @property
    def mutant_budget(self) -> int: ...

    @property
    def failed_steps(self) -> Sequence[str]:
        """What could not be set up as in the CI, which may explain why tests fail."""

    def mend(self, errors: str) -> bool:
        """Starts a server that tests' errors show to be missing. False if there is none."""

    def test_files(self) -> list[str]:
        """The existing test files that the project's runner would run."""

    def run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        """One report for each session, using the cores. One session's fate never decides another's.

        A test that misbehaves is a result, never an exception.
        """

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        """As the project's formatter and safe lint fixes leave them; existing lines are kept."""

    def warm_up_linters(self, test_path: str) -> None:
        """Does ahead of time what would make the first `lint` beside this file slow."""

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        """What the project's formatter, linter and type checker newly object to in these files."""


class Placement(Frozen):
    file: TestFile
    names: dict[str, str]  # each added test's name as given, and as placed


class TestWriter(Protocol):
    def guided_by(self, tests: Mapping[str, Sequence[str]]) -> "TestWriter":
        """A writer that knows these sources' test files, best first, and need not guess them."""

    def conventions(self, source_path: str) -> str:
        """For a model: the framework, module style and how a test at `new_path` imports this."""

    def nearest_tests(self, source_path: str) -> list[str]:
        """Existing test files for this source, best first, then the fixture files they use."""

    def new_path(self, source_path: str, taken: Collection[str] = ()) -> str:
        """An unused path that the runner will find, named as the repository names them."""

    def check_row(self, row: Row) -> str:
        """Why the target does not exist or the arguments do not bind; empty when they do."""

    def render(self, cases: Sequence[Row]) -> RenderedRows:
        """Checked cases for one source file as parametrized tests, the same way every time."""

    def prune(self, file: TestFile, keep: Collection[str]) -> TestFile:
        """Only the named tests, and the imports and helpers that they use."""

    def merge(self, addition: TestFile, into: TestFile, at_end: bool = False) -> Placement | None:
        """Add one file's tests to another by inserting lines only. None if they cannot share it.

        They follow the tests that are most like them, or with `at_end` the last one.
        """


RAISES = "raises "  # how a `Difference` begins a result that is an error


class Difference(Frozen):
    """A call that gives one thing on the base and another on the head."""

    path: str
    line: int
    call: str  # with any set-up before it
    before: str
    after: str
    crashes: bool = False  # it worked on the base, and now fails by accident


class Exploration(Frozen):
    differences: tuple[Difference, ...] = ()
    # By source path, a test file that stands alone and pins what the head does.
    tests: dict[str, str] = {}
    # By test name, the difference that it shows.
    shown_by: dict[str, Difference] = {}
    cut_short: bool = False  # the time ran out first
    # By a difference's call, test files that stand alone: of the base's result, and of the head's.
    reproductions: dict[str, str] = {}
    pins: dict[str, str] = {}


class Explorer(Protocol):
    def explore(
        self,
        sources: Sequence[ChangedFile],
        base: Overlay,
        seeds: Sequence[str],
        seconds: float,
        unguarded: Sequence[Mutant] = (),
    ) -> Exploration:
        """Vary the existing tests named in `seeds`, and doctests, on the head and on the base.

        Inputs that notice one of the `unguarded` bugs become tests too.
        """


@dataclass(frozen=True)
class Project:
    """What a language needs to set a repository up."""

    workspace: Workspace
    sources: Sequence[ChangedFile]  # this language's changed source files
    options: ProjectOptions
    sandbox: Sandbox
    cache: Path  # outlasts the run
    base: Overlay = field(default_factory=dict)  # turns the head's tree into the base's


@dataclass(frozen=True)
class Tools:
    toolchain: Toolchain
    writer: TestWriter
    explorer: Explorer | None = None


@dataclass(frozen=True)
class Language:
    name: str
    syntax: Syntax
    # The folder of the package that owns a source file. Each package is set up on its own.
    package_of: Callable[[Workspace, str], str]
    # Raises SetupError, as it does when the code that loads is not the copy under test.
    set_up: Callable[[Project], Tools]
