"""Measures the baseline: runs the existing tests on the head, on the base and on planted bugs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gates.baseline.bugs import PlantedBugs, cuts
from gates.baseline.calibration import Calibration, calibrate, calibration_session
from gates.baseline.code_map import TestMap
from gates.baseline.on_head import FAR_SHARE, OnHead, require_a_working_suite, run_on_head
from gates.baseline.package import InstalledPackage
from gates.baseline.result import Baseline
from gates.contract.mutants import MutantResult
from gates.contract.trials import (
    CaseResult,
    Session,
    SessionReport,
    Status,
    Trial,
    file_of,
    id_of_test,
)
from gates.languages.setup_errors import diagnose

# Of the time that the run has left, for the planted bugs, the base and the project's own command.
PLANTING_SHARE = 0.3
# However far off the deadline is, they take no longer than this, or than so many runs of the tests.
PLANTING_SECONDS, PLANTING_RUNS = 120, 3


def measure_baseline(
    package: InstalledPackage, *, without: Collection[str] = (), test_map: TestMap | None = None
) -> Baseline:
    """The files and tests named in `without` do not count as existing ones."""
    test_map = test_map or TestMap()
    near, far, rest = _worth_running(package, test_map, without)
    head = run_on_head(package, near, far, rest, without)
    reach = {case.id: package.reached(case.lines) for case in head.cases}
    faults = _faults(package, head, reach)
    # A red test may need its neighbours, so its file is run on the base like any unknown one.
    settled = test_map.passing_on_base(package) - {file_of(case.id) for case in head.red}
    runs = _side_by_side(package, head, head.green, near, settled, faults)
    calibration = runs.calibration
    green = [case for case in head.green if case.test not in calibration.red_only_for_them]
    if len(green) < len(head.green):
        runs = _side_by_side(package, head, green, near, settled, None)
    faults = {
        n: said for n, said in faults.items() if id_of_test(n) not in calibration.red_only_for_us
    }

    passing_on_base = _passing(runs.on_base)
    worked = passing_on_base | set(map(file_of, passing_on_base))
    suspects = {name: message for name, message in faults.items() if name in worked}
    broken = _failing_in_the_same_run(package, head, runs.compared, suspects)
    unknown = runs.on_base.trials[0].cut_short
    tried = {case.id for case in runs.on_base.trials[0].cases}
    already_red = {
        n: said for n, said in faults.items() if n not in worked and (n in tried or not unknown)
    }
    if not green and not broken and len(faults) == len(head.red) + len(head.load_errors):
        require_a_working_suite(package, head)
    statements = {(path, line) for path, lines in package.statements.items() for line in lines}
    loaded = package.reached(head.import_lines) if green else frozenset()
    showing = _failing_only_on_base(package, runs.compared, runs.on_base)
    return Baseline(
        test_files=_files(case.id for case in head.cases),
        near_files=tuple(dict.fromkeys([*near, *_files(c for c in reach if reach[c])])),
        green=tuple(green),
        reaching=tuple(dict.fromkeys(case.test for case in head.cases if reach[case.id])),
        already_red=tuple(already_red),
        broken=broken,
        unreached=frozenset(statements.difference(loaded, *(reach[case.id] for case in green))),
        shown=frozenset().union(*(reach[case] or loaded for case in showing)),
        mutants=runs.mutants,
        notices=(
            *calibration.notices(package.toolchain.own_command),
            *_notices(package, already_red, len(runs.mutants)),
        ),
        incomplete=bool(head.unfinished or calibration.red_only_for_us),
        cuts=(*_unfinished(head), *runs.cuts),
        start_seconds=head.start_seconds,
        load_seconds=head.load_seconds,
        own_start_seconds=calibration.start_seconds or 3 * head.start_seconds,
        unfinished=tuple(head.unfinished),
        import_lines=head.import_lines,
    )


@dataclass(frozen=True)
class _Runs:
    calibration: Calibration
    compared: Sequence[CaseResult]  # the passing tests that were run on the base
    on_base: SessionReport
    mutants: tuple[MutantResult, ...]
    cuts: Sequence[str]


def _side_by_side(
    package: InstalledPackage,
    head: OnHead,
    green: Sequence[CaseResult],
    near: Collection[str],
    settled: Collection[str],
    faults: Mapping[str, str] | None,
) -> _Runs:
    """The own command, the base and the planted bugs. With no `faults`, only the last two.

    The `settled` files are known to pass on the base.
    """
    reaching = [case for case in green if package.reached(case.lines)]
    one_run = head.start_seconds + sum(case.seconds for case in reaching)
    most = max(PLANTING_SECONDS, PLANTING_RUNS * one_run)
    until = package.limits.deadline.share(PLANTING_SHARE, at_most=most)
    loaded, ids = package.reached(head.import_lines), {case.id for case in reaching}
    compared = [c for c in green if c.id in ids or (loaded and file_of(c.id) in near)]
    compared = [case for case in compared if file_of(case.id) not in settled]
    own = replace(calibration_session(head, reaching, list(faults or ())), until=until)
    agreement = "" if faults else package.memory.key(own.test_files, (), {})
    recalled = package.memory.recall(agreement)
    if faults is None or recalled:
        own = replace(own, test_files=())
    bugs, old_code = (
        PlantedBugs(package, head, green),
        _session([*head.red, *compared], head.load_errors),
    )
    old_code = replace(old_code, overlay=package.base, on_base=True, until=until)
    theirs, on_base, planted = package.toolchain.run([own, old_code, bugs.session(until)])

    calibration, cut = Calibration(start_seconds=float(recalled or 0)), []
    if own.test_files:
        calibration = calibrate(package, head, faults or {}, own, theirs)
        if calibration.agrees:
            package.memory.keep([(agreement, str(calibration.start_seconds))])
    if theirs.trials[0].cut_short:
        command = package.toolchain.own_command
        cut.append(f"There was no time to check the existing tests' results under `{command}`.")
    if on_base.trials[0].cut_short:
        cut.append("There was no time to run all the existing tests without this change.")
    mutants = bugs.results(planted)
    return _Runs(calibration, compared, on_base, mutants, [*cut, *cuts(mutants, planted)])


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
) -> dict[str, str]:
    """The tests and files that fail for us, each with its message."""
    # Measuring coverage slows a test, and can be what failed it.
    again = replace(_session(head.red, ()), until=package.limits.deadline.share(FAR_SHARE))
    passing_again = _passing(package.toolchain.run([again])[0])
    red = sorted(head.red, key=lambda case: not reach[case.id])
    return {c.id: c.message for c in red if c.id not in passing_again} | head.load_errors


def _passing(report: SessionReport) -> set[str]:
    return {case.id for case in report.trials[0].cases if case.status is Status.PASSED}


def _failing_in_the_same_run(
    package: InstalledPackage,
    head: OnHead,
    compared: Sequence[CaseResult],
    suspects: Mapping[str, str],
) -> dict[str, str]:
    """Where tests disturb each other, only a run of the same tests as on the base is fair."""
    if suspects.keys() <= head.load_errors.keys():
        return dict(suspects)
    same = _session([*head.red, *compared], head.load_errors)
    (report,) = package.toolchain.run(
        [replace(same, until=package.limits.deadline.share(FAR_SHARE))]
    )
    passing = _passing(report)
    return {name: message for name, message in suspects.items() if name not in passing}


def _failing_only_on_base(
    package: InstalledPackage, compared: Sequence[CaseResult], on_base: SessionReport
) -> set[str]:
    failed = {case.id for case in on_base.trials[0].cases if case.status.is_failure}
    suspects = [c for c in compared if c.id in failed or file_of(c.id) in on_base.load_errors]
    # Only part of the suite ran on the base, and a test may have missed one that it depends on.
    again = replace(_session(suspects, ()), until=package.limits.deadline.share(FAR_SHARE))
    (trial,) = package.toolchain.run([again])[0].trials
    results = {case.id: case.status for case in trial.cases}
    unrun = Status.PASSED if trial.cut_short else Status.SKIPPED
    return {case.id for case in suspects if results.get(case.id, unrun) is Status.PASSED}


def _files(cases: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(file_of, cases))))


def _session(cases: Sequence[CaseResult], whole_files: Collection[str]) -> Session:
    ids = [case.id for case in cases if case.status is not Status.TIMED_OUT]
    slowest = max((case.seconds for case in cases), default=0)
    trial = Trial(
        None if whole_files else tuple(ids),
        seconds_per_test=10 + 5 * slowest,
    )
    return Session(_files([*ids, *whole_files]), (trial,))


def _unfinished(head: OnHead) -> Iterator[str]:
    if head.unfinished:
        yield (
            f"Could not tell what {len(head.unfinished)} of the test files catch, such as "
            f"`{head.unfinished[0]}`: there was no time to run them."
        )


def _notices(
    package: InstalledPackage, already_red: Mapping[str, str], planted: int
) -> Iterator[str]:
    if already_red:
        found = diagnose("\n".join(already_red.values()), package.workspace)
        said = " ".join(next(iter(already_red.values())).split())[:200].replace("`", "'")
        hint = f" Likely cause: {found.cause}." if found else f" It says: `{said}`" * bool(said)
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
