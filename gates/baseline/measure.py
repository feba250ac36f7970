"""Measures the baseline: runs the existing tests on the head, on the base and on planted bugs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from gates.baseline.package import InstalledPackage
from gates.baseline.planting import fate_of, may_notice, mutant_trial
from gates.baseline.result import Baseline
from gates.contract.mutants import Fate, Mutant, MutantResult, choose
from gates.contract.trials import (
    CaseResult,
    Session,
    SessionReport,
    Status,
    Trial,
    TrialReport,
    file_of,
    id_of_test,
)
from gates.languages.setup_errors import diagnose, setup_error

STEP = "Running the existing tests"
NEAR_SECONDS = 300
FAR_SECONDS = 45
SECONDS_PER_TEST = 60
SLOW_TEST_SECONDS = 0.25


@dataclass
class OnHead:
    """How the existing tests did on the head."""

    cases: list[CaseResult] = field(default_factory=list)
    load_errors: dict[str, str] = field(default_factory=dict)
    import_lines: dict[str, frozenset[int]] = field(default_factory=dict)
    cut_short: bool = False

    @property
    def green(self) -> list[CaseResult]:
        return [case for case in self.cases if case.status is Status.PASSED]

    @property
    def red(self) -> list[CaseResult]:
        return [case for case in self.cases if case.status not in (Status.PASSED, Status.SKIPPED)]


def measure_baseline(package: InstalledPackage, *, without: Collection[str] = ()) -> Baseline:
    files = [path for path in package.toolchain.test_files() if path not in without]
    near = _near(package, files)
    head = _run_on_head(package, near, files)
    green = head.green
    loaded = package.reached(head.import_lines) if green else frozenset()
    reach = {case.id: package.reached(case.lines) for case in head.cases}
    compared = [case for case in green if reach[case.id] or (loaded and file_of(case.id) in near)]
    planted = choose(package.all_mutants, package.toolchain.mutant_budget)
    trials = {m: trial for m in planted if (trial := _trial(m, green, head.import_lines))}
    tried = _files(test for trial in trials.values() for test in trial.tests or ())
    old_code = _session([*compared, *head.red], head.load_errors)
    on_base, again, bugs = package.toolchain.run(
        [
            replace(old_code, overlay=package.base, on_base=True),
            _session(head.red, ()),  # measuring coverage slows a test, and can be what failed it
            Session(tried, tuple(trials.values()), watch=package.watch),
        ]
    )

    passing_again, passing_on_base = _passing(again), _passing(on_base)
    faults = {case.id: case.message for case in head.red if case.id not in passing_again}
    faults |= head.load_errors
    worked = passing_on_base | set(map(file_of, passing_on_base))
    broken = {name: message for name, message in faults.items() if name in worked}
    already_red = {name: message for name, message in faults.items() if name not in worked}
    if not green and not broken and not passing_again:
        _require_a_working_suite(package, head)
    statements = {(path, line) for path, lines in package.statements.items() for line in lines}
    showing = _failing_only_on_base(package, compared, on_base)
    reports = dict(zip(trials, bugs.trials, strict=True))
    return Baseline(
        test_files=_files(case.id for case in head.cases),
        near_files=tuple(near),
        green=tuple(green),
        reaching=tuple(dict.fromkeys(case.test for case in head.cases if reach[case.id])),
        already_red=tuple(already_red),
        broken=broken,
        unreached=frozenset(statements.difference(loaded, *(reach[case.id] for case in green))),
        shown=frozenset().union(*(reach[case] or loaded for case in showing)),
        mutants=tuple(_result(m, trials.get(m), reports.get(m)) for m in planted),
        notices=tuple(_notices(package, head, already_red, len(planted))),
    )


def check_suite(package: InstalledPackage) -> tuple[int, int]:
    """How many existing tests pass, and how many fail. Raises SetupError if none can run."""
    head = _run_on_head(package, (), package.toolchain.test_files())
    if not head.green:
        _require_a_working_suite(package, head)
    return len(head.green), len(head.red) + len(head.load_errors)


def _passing(report: SessionReport) -> set[str]:
    return {case.id for case in report.trials[0].cases if case.status is Status.PASSED}


def _failing_only_on_base(
    package: InstalledPackage, compared: Sequence[CaseResult], on_base: SessionReport
) -> set[str]:
    failed = {case.id for case in on_base.trials[0].cases if case.status.is_failure}
    suspects = [c for c in compared if c.id in failed or file_of(c.id) in on_base.load_errors]
    # Only part of the suite ran on the base, and a test may have missed one that it depends on.
    return _passing(package.toolchain.run([_session(suspects, ())])[0]) if suspects else set()


def _near(package: InstalledPackage, files: Sequence[str]) -> list[str]:
    named = {path for file in package.sources for path in package.writer.nearest_tests(file.path)}
    paths = [PurePosixPath(file.path) for file in package.sources]
    stems = {
        path.parent.name if path.stem in ("__init__", "index") else path.stem for path in paths
    }
    words = [stem.encode() for stem in stems if stem]
    return [
        path
        for path in files
        if path in named or any(word in (package.workspace.read(path) or b"") for word in words)
    ]


def _run_on_head(package: InstalledPackage, near: Sequence[str], files: Sequence[str]) -> OnHead:
    """The tests near the change get more time than the rest, and run beside them."""
    far = [path for path in files if path not in near]
    # The near ones are the slower, since their lines are counted. Halves share the cores better.
    middle = (len(near) + 1) // 2
    parts = [(near[:middle], NEAR_SECONDS), (near[middle:], NEAR_SECONDS), (far, FAR_SECONDS)]
    sessions = [
        Session(
            tuple(paths),
            (Trial(cover=True, seconds_per_test=SECONDS_PER_TEST, budget_seconds=seconds),),
            watch=package.watch,
        )
        for paths, seconds in parts
        if paths
    ]
    head = OnHead()
    for report in package.toolchain.run(sessions):
        if problem := report.problem or report.trials[0].problem:
            raise setup_error(STEP, problem, package.workspace)
        head.cases += report.trials[0].cases
        head.cut_short |= report.trials[0].cut_short
        head.load_errors |= report.load_errors
        for path, lines in report.import_lines.items():
            head.import_lines[path] = head.import_lines.get(path, frozenset()) | lines
    return head


def _files(cases: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(file_of, cases))))


def _session(cases: Sequence[CaseResult], whole_files: Collection[str]) -> Session:
    ids = [case.id for case in cases if case.status is not Status.TIMED_OUT]
    slowest = max((case.seconds for case in cases), default=0)
    trial = Trial(
        None if whole_files else tuple(ids),
        seconds_per_test=10 + 5 * slowest,
        budget_seconds=FAR_SECONDS + 3 * sum(case.seconds for case in cases),
    )
    return Session(_files([*ids, *whole_files]), (trial,))


def _trial(
    mutant: Mutant, green: Sequence[CaseResult], import_lines: Mapping[str, frozenset[int]]
) -> Trial | None:
    def likely_and_quick(case: CaseResult) -> tuple[bool, bool, bool]:
        lines = case.lines.get(mutant.path, frozenset())
        return lines.isdisjoint(mutant.reached_by), not lines, case.seconds > SLOW_TEST_SECONDS

    able = [case for case in green if may_notice(mutant, case, import_lines)]
    return mutant_trial(mutant, sorted(able, key=likely_and_quick), stop=True) if able else None


def _result(mutant: Mutant, trial: Trial | None, report: TrialReport | None) -> MutantResult:
    fate = fate_of(trial, report) if trial and report else Fate.SURVIVED
    return MutantResult(mutant=mutant, fate=fate)


def _require_a_working_suite(package: InstalledPackage, head: OnHead) -> None:
    """With no test passing anywhere, and none even reaching an assertion, the set-up is wrong."""
    errors = [*head.load_errors.values(), *(case.message for case in head.red)]
    if errors and not any(case.status is Status.FAILED for case in head.red):
        raise setup_error(STEP, "\n".join(dict.fromkeys(errors)), package.workspace)


def _notices(
    package: InstalledPackage, head: OnHead, already_red: Mapping[str, str], planted: int
) -> Iterator[str]:
    if head.cut_short:
        yield (
            f"The suite is too slow to run whole, so only the {len(head.cases)} tests "
            "nearest the change were run. Others may guard what is listed as unguarded."
        )
    if already_red:
        found = diagnose("\n".join(already_red.values()), package.workspace)
        hint = f" Likely cause: {found.cause}." if found else ""
        if found and found.config_line:
            hint += f" Try `{found.config_line}` in `.testwright.toml`."
        yield (
            f"Left out, as failing with or without this change: {len(already_red)} of the "
            f"existing tests, such as `{id_of_test(next(iter(already_red)))}`.{hint}"
        )
    if len(package.all_mutants) > planted:
        yield (
            f"{planted} of {len(package.all_mutants)} possible bugs were planted, "
            "shared evenly among the changed functions."
        )
