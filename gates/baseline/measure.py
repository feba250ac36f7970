"""Measures the baseline: runs the existing tests on the head, on the base and on planted bugs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from gates.baseline.calibration import Calibration, calibrate
from gates.baseline.code_map import TestMap
from gates.baseline.on_head import FAR_SECONDS, OnHead, require_a_working_suite, run_on_head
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
from gates.languages.setup_errors import diagnose

SLOW_TEST_SECONDS = 0.25


def measure_baseline(
    package: InstalledPackage, *, without: Collection[str] = (), test_map: TestMap | None = None
) -> Baseline:
    """The files and tests named in `without` do not count as existing ones."""
    near, far, rest = _worth_running(package, test_map or TestMap(), without)
    head = run_on_head(package, near, far, rest, without)
    reach = {case.id: package.reached(case.lines) for case in head.cases}
    faults, calibration = _faults(package, head, reach)
    green = [case for case in head.green if case.test not in calibration.red_only_for_them]
    loaded = package.reached(head.import_lines) if green else frozenset()
    compared = [case for case in green if reach[case.id] or (loaded and file_of(case.id) in near)]
    planted = choose(package.all_mutants, package.toolchain.mutant_budget)
    trials = {m: trial for m in planted if (trial := _trial(m, green, head.import_lines))}
    tried = _files(test for trial in trials.values() for test in trial.tests or ())
    old_code = _session([*compared, *head.red], head.load_errors)
    on_base, bugs = package.toolchain.run(
        [
            replace(old_code, overlay=package.base, on_base=True),
            Session(tried, tuple(trials.values()), watch=package.watch),
        ]
    )

    passing_on_base = _passing(on_base)
    worked = passing_on_base | set(map(file_of, passing_on_base))
    broken = {name: message for name, message in faults.items() if name in worked}
    already_red = {name: message for name, message in faults.items() if name not in worked}
    if not green and not broken and len(faults) == len(head.red) + len(head.load_errors):
        require_a_working_suite(package, head)
    statements = {(path, line) for path, lines in package.statements.items() for line in lines}
    showing = _failing_only_on_base(package, compared, on_base)
    reports = dict(zip(trials, bugs.trials, strict=True))
    return Baseline(
        test_files=_files(case.id for case in head.cases),
        near_files=tuple(dict.fromkeys([*near, *_files(c for c in reach if reach[c])])),
        green=tuple(green),
        reaching=tuple(dict.fromkeys(case.test for case in head.cases if reach[case.id])),
        already_red=tuple(already_red),
        broken=broken,
        unreached=frozenset(statements.difference(loaded, *(reach[case.id] for case in green))),
        shown=frozenset().union(*(reach[case] or loaded for case in showing)),
        mutants=tuple(_result(m, trials.get(m), reports.get(m)) for m in planted),
        notices=(
            *calibration.notices(package.toolchain.own_command),
            *_notices(package, head, already_red, len(planted)),
        ),
        incomplete=bool(head.unfinished or calibration.red_only_for_us),
    )


def _worth_running(
    package: InstalledPackage, test_map: TestMap, without: Collection[str]
) -> tuple[list[str], list[str], list[str]]:
    """The test files that bear on the change, those that might, and the rest."""
    workspace = package.workspace
    files = [path for path in package.toolchain.test_files() if path not in without]
    reaching, unknown = test_map.sort(package, files)
    guessed = {path for file in package.sources for path in package.writer.nearest_tests(file.path)}
    edited = {path for path in unknown if workspace.read(path) != workspace.read_trusted(path)}
    near = [path for path in files if path in reaching or path in guessed or path in edited]
    far = [path for path in unknown if path not in near]
    return near, far, [path for path in files if path not in near and path not in far]


def _faults(
    package: InstalledPackage, head: OnHead, reach: Mapping[str, Collection[object]]
) -> tuple[dict[str, str], Calibration]:
    """The tests and files that fail through no doing of ours, each with its message."""
    # Measuring coverage slows a test, and can be what failed it.
    passing_again = _passing(package.toolchain.run([_session(head.red, ())])[0])
    red = sorted(head.red, key=lambda case: not reach[case.id])
    faults = {case.id: case.message for case in red if case.id not in passing_again}
    faults |= head.load_errors
    reaching = [case for case in head.green if reach[case.id]]
    calibration = calibrate(package, head, reaching, list(faults))
    ours = calibration.red_only_for_us
    return {
        name: said for name, said in faults.items() if id_of_test(name) not in ours
    }, calibration


def _passing(report: SessionReport) -> set[str]:
    return {case.id for case in report.trials[0].cases if case.status is Status.PASSED}


def _failing_only_on_base(
    package: InstalledPackage, compared: Sequence[CaseResult], on_base: SessionReport
) -> set[str]:
    failed = {case.id for case in on_base.trials[0].cases if case.status.is_failure}
    suspects = [c for c in compared if c.id in failed or file_of(c.id) in on_base.load_errors]
    # Only part of the suite ran on the base, and a test may have missed one that it depends on.
    return _passing(package.toolchain.run([_session(suspects, ())])[0]) if suspects else set()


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


def _notices(
    package: InstalledPackage, head: OnHead, already_red: Mapping[str, str], planted: int
) -> Iterator[str]:
    if head.unfinished:
        yield (
            f"Could not tell what {len(head.unfinished)} of the test files catch, such as "
            f"`{head.unfinished[0]}`: there was no time to run them."
        )
    if already_red:
        found = diagnose("\n".join(already_red.values()), package.workspace)
        hint = f" Likely cause: {found.cause}." if found else ""
        if found and found.config_line:
            hint += f" Try `{found.config_line}` in `.testwright.toml`."
        hint += "".join(f" {step}." for step in package.toolchain.failed_steps[:1])
        yield (
            f"Left out, as failing with or without this change: {len(already_red)} of the "
            f"existing tests, such as `{id_of_test(next(iter(already_red)))}`.{hint}"
        )
    if len(package.all_mutants) > planted:
        yield (
            f"{planted} of {len(package.all_mutants)} possible bugs were planted, "
            "shared evenly among the changed functions."
        )
