"""Measures the baseline: runs the existing tests on the head, on the base and on planted bugs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from gates.baseline import Baseline
from gates.diagnosis import diagnose, setup_error
from gates.mutants import Fate, Mutant, MutantResult, choose
from gates.planting import fate_of, may_notice, mutant_trial
from gates.subject import Subject
from gates.trials import CaseResult, Session, Status, Trial, TrialReport, file_of, id_of_test

STEP = "Running the existing tests"
NEAR_SECONDS = 300
FAR_SECONDS = 45
SECONDS_PER_TEST = 60
SLOW_TEST_SECONDS = 0.25


def measure_baseline(subject: Subject, *, without: Collection[str] = ()) -> Baseline:
    files = [path for path in subject.toolchain.test_files() if path not in without]
    near = _near(subject, files)
    cases, load_errors, import_lines, cut_short = _run_on_head(subject, near, files)
    green = [case for case in cases if case.status is Status.PASSED]
    red = [case for case in cases if case.status not in (Status.PASSED, Status.SKIPPED)]
    loaded = subject.reached(import_lines) if green else frozenset()
    reaching = [case for case in cases if subject.reached(case.lines)]

    planted = choose(subject.all_mutants, subject.toolchain.mutant_budget)
    trials = {m: trial for m in planted if (trial := _trial(m, green, import_lines))}
    compared = [
        case
        for case in green
        if subject.reached(case.lines) or (loaded and file_of(case.id) in near)
    ]
    on_base, again, bugs = subject.toolchain.run(
        [
            replace(_session([*compared, *red], load_errors), overlay=subject.base, on_base=True),
            _session(red, ()),  # measuring coverage slows a test, and can be what failed it
            Session(
                _files(t for trial in trials.values() for t in trial.tests or ()),
                tuple(trials.values()),
                watch=subject.watch,
            ),
        ]
    )
    base = {case.id: case.status for case in on_base.trials[0].cases}
    recovered = {case.id for case in again.trials[0].cases if case.status is Status.PASSED}
    red = [case for case in red if case.id not in recovered]
    broken = {case.id: case.message for case in red if base.get(case.id) is Status.PASSED}
    loads_on_base = {file_of(case) for case, status in base.items() if status is Status.PASSED}
    broken |= {path: error for path, error in load_errors.items() if path in loads_on_base}
    if not green and not broken:
        _require_a_working_suite(subject, red, load_errors)

    showing = [
        case
        for case in compared
        if base.get(case.id, Status.PASSED).is_failure or file_of(case.id) in on_base.load_errors
    ]
    reached = frozenset(loaded.union(*(subject.reached(case.lines) for case in green)))
    reports = dict(zip(trials, bugs.trials, strict=True))
    already_red = [
        name for name in (*(case.id for case in red), *load_errors) if name not in broken
    ]
    baseline = Baseline(
        test_files=_files(case.id for case in cases),
        near_files=tuple(near),
        green=tuple(green),
        reaching=tuple(dict.fromkeys(case.test for case in reaching)),
        already_red=tuple(already_red),
        broken=broken,
        unreached=frozenset(
            (path, line) for path, lines in subject.statements.items() for line in lines
        )
        - reached,
        shown=frozenset().union(*(subject.reached(case.lines) or loaded for case in showing)),
        mutants=tuple(
            _result(mutant, trials.get(mutant), reports.get(mutant)) for mutant in planted
        ),
    )
    return replace(baseline, notices=_notices(subject, baseline, cut_short, red, load_errors))


def check_suite(subject: Subject) -> tuple[int, int]:
    """How many existing tests pass, and how many fail. Raises SetupError if none can run."""
    cases, load_errors, _, _ = _run_on_head(subject, (), subject.toolchain.test_files())
    passed = sum(case.status is Status.PASSED for case in cases)
    red = [case for case in cases if case.status not in (Status.PASSED, Status.SKIPPED)]
    if not passed:
        _require_a_working_suite(subject, red, load_errors)
    return passed, len(red) + len(load_errors)


def _near(subject: Subject, files: Sequence[str]) -> list[str]:
    named = {path for file in subject.sources for path in subject.writer.nearest_tests(file.path)}
    paths = [PurePosixPath(file.path) for file in subject.sources]
    stems = {
        path.parent.name if path.stem in ("__init__", "index") else path.stem for path in paths
    }
    words = [stem.encode() for stem in stems if stem]
    return [
        path
        for path in files
        if path in named or any(word in (subject.workspace.read(path) or b"") for word in words)
    ]


def _run_on_head(
    subject: Subject, near: Sequence[str], files: Sequence[str]
) -> tuple[list[CaseResult], dict[str, str], dict[str, frozenset[int]], bool]:
    """The tests near the change get more time than the rest, and run beside them."""
    far = [path for path in files if path not in near]
    parts = [(near, NEAR_SECONDS), (far, FAR_SECONDS)]
    sessions = [
        Session(
            tuple(paths),
            (Trial(cover=True, seconds_per_test=SECONDS_PER_TEST, budget_seconds=seconds),),
            watch=subject.watch,
        )
        for paths, seconds in parts
        if paths
    ]
    cases: list[CaseResult] = []
    load_errors: dict[str, str] = {}
    import_lines: dict[str, frozenset[int]] = {}
    cut_short = False
    for report in subject.toolchain.run(sessions):
        if problem := report.problem or report.trials[0].problem:
            raise setup_error(STEP, problem, subject.workspace)
        cases += report.trials[0].cases
        cut_short |= report.trials[0].cut_short
        load_errors |= report.load_errors
        for path, lines in report.import_lines.items():
            import_lines[path] = import_lines.get(path, frozenset()) | lines
    return cases, load_errors, import_lines, cut_short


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


def _require_a_working_suite(
    subject: Subject, red: Sequence[CaseResult], load_errors: Mapping[str, str]
) -> None:
    """With no test passing anywhere, and none even reaching an assertion, the set-up is wrong."""
    errors = [*load_errors.values(), *(case.message for case in red)]
    if errors and not any(case.status is Status.FAILED for case in red):
        raise setup_error(STEP, "\n".join(dict.fromkeys(errors)), subject.workspace)


def _notices(
    subject: Subject,
    baseline: Baseline,
    cut_short: bool,
    red: Sequence[CaseResult],
    load_errors: Mapping[str, str],
) -> tuple[str, ...]:
    notices = []
    if cut_short:
        notices.append(
            f"The suite is too slow to run whole, so only the {len(baseline.green)} tests "
            "nearest the change were run. Others may guard what is listed as unguarded."
        )
    if baseline.already_red:
        messages = {**load_errors, **{case.id: case.message for case in red}}
        first = baseline.already_red[0]
        found = diagnose(
            "\n".join(messages[name] for name in baseline.already_red), subject.workspace
        )
        hint = f" Likely cause: {found.cause}." if found else ""
        hint += (
            f" Try `{found.config_line}` in `.testwright.toml`."
            if found and found.config_line
            else ""
        )
        notices.append(
            f"{len(baseline.already_red)} existing test(s) fail with or without this change and "
            f"were left out, such as `{id_of_test(first)}`.{hint}"
        )
    if len(subject.all_mutants) > len(baseline.mutants):
        notices.append(
            f"{len(baseline.mutants)} of {len(subject.all_mutants)} possible bugs were planted, "
            "shared evenly among the changed functions."
        )
    return tuple(notices)
