"""How the gates ask a toolchain to run tests, and what they are told.

A test's id is `path::name`, with `::` between nested names. Each of a parametrized test's cases
has the id `path::name#N`, counted from 0. Wherever ids are asked for, either kind will do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from gates.contract.mutants import Mutant
from gates.deadline import Deadline
from gates.values import Overlay


class Distortion(StrEnum):
    """Ways to make what a test receives from the changed code wrong, yet of the same type."""

    MORE = "more"  # larger numbers, longer text, flipped booleans; containers keep their shape
    LESS = "less"  # negative numbers, empty text and containers
    ERRORS = "errors"  # an error becomes an unrelated one


@dataclass(frozen=True)
class Conditions:
    hash_seed: int = 0
    timezone: str = "UTC"  # a name in the tz database
    days_ahead: float = 0


@dataclass(frozen=True)
class Trial:
    """Tests run in one process, untouched by what earlier trials did."""

    tests: tuple[str, ...] | None = None  # in this order if the runner can; None for all found
    # No test may affect another's result, and one that hangs or exits costs only itself.
    apart: bool = False
    stop_at_failure: bool = False
    mutant: Mutant | None = None
    distortion: Distortion | None = None
    random_seed: int = 0  # for randomness that the test does not seed itself
    cover: bool = False  # fill in `lines`, `spawns`
    observe: bool = False  # fill in `random`, `draws_ids`, `reads_source`, `leaks`, `litter`
    # For each case's own work. A toolchain adds what its runner needs to start.
    seconds_per_test: float = 10
    budget_seconds: float | None = None  # for the whole trial; what is left by then is not run
    expected_seconds: float = 0  # what its tests took before, to help share the work among cores


@dataclass(frozen=True)
class Session:
    """Test files loaded together, and the trials to run on them."""

    test_files: tuple[str, ...]
    trials: tuple[Trial, ...] = (Trial(),)
    overlay: Overlay = field(default_factory=dict)
    conditions: Conditions = Conditions()
    # The files to cover, each with its changed lines (none for a test file).
    watch: Mapping[str, frozenset[int]] = field(default_factory=dict)
    # The overlay puts the base's code back: a missing name should fail only the tests that use it.
    on_base: bool = False
    # Run the test files whole, with the project's own command and nothing of ours beside it. There
    # is one trial, of which only `budget_seconds` counts. Cases have a test's id, without `#N`.
    as_configured: bool = False
    until: Deadline = field(default_factory=Deadline)  # a trial not done by then is cut short


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # an assertion of the test's failed
    CRASHED = "crashed"  # any other error, in set-up and teardown too
    MISSING = "missing"  # crashed on a module, name or parameter that does not exist
    SKIPPED = "skipped"  # or expected to fail
    TIMED_OUT = "timed_out"
    ABORTED = "aborted"  # ended the process, or went past a limit on memory, processes or output

    @property
    def is_failure(self) -> bool:
        return self in (Status.FAILED, Status.CRASHED, Status.MISSING)


@dataclass(frozen=True)
class CaseResult:
    id: str
    status: Status
    message: str = ""  # the same on every run: no times, addresses or temporary paths
    seconds: float = 0
    lines: Mapping[str, frozenset[int]] = field(default_factory=dict)  # run, in watched files
    spawns: bool = False  # started a process, whose lines are not counted
    random: bool = False  # drew on randomness, for more than an id or a salt
    draws_ids: bool = False  # drew enough of the system's randomness for an id or a salt
    reads_source: bool = False  # read the text of a changed file
    distorted: bool = False  # the trial's distortion changed something that the test received
    leaks: tuple[str, ...] = ()  # state that it left changed
    litter: tuple[str, ...] = ()  # files that it left

    @property
    def test(self) -> str:
        return id_of_test(self.id)


@dataclass(frozen=True)
class TrialReport:
    """A case that is not listed did not run."""

    cases: tuple[CaseResult, ...] = ()
    problem: str = ""  # why the trial could not run, as when the mutant does not load
    cut_short: bool = False  # by the trial's budget


@dataclass(frozen=True)
class SessionReport:
    trials: tuple[TrialReport, ...]  # one for each of the session's, in order
    load_errors: Mapping[str, str] = field(default_factory=dict)  # by test file
    import_lines: Mapping[str, frozenset[int]] = field(default_factory=dict)  # run while loading
    problem: str = ""  # why the runner could not start
    # If it has no trials or one observes: the ids of all cases, where the runner can list them.
    collected: tuple[str, ...] | None = None
    start_seconds: float = 0  # to start the runner and load the files, without the tests
    # Where a runner loads each file apart, `start_seconds` is for one, and this for the others.
    further_load_seconds: float = 0


def id_of_test(case_id: str) -> str:
    test, mark, number = case_id.rpartition("#")
    return test if mark and number.isdigit() else case_id


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def name_of(test_id: str) -> str:
    return test_id.partition("::")[2]
