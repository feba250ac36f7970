"""Runs the existing tests on the head, and sees which lines each one reaches."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gates.baseline.package import InstalledPackage, Limits
from gates.contract.language import MOST_MENDS
from gates.contract.trials import CaseResult, Session, Status, Trial, file_of
from gates.errors import SetupError
from gates.languages.setup_errors import setup_error

STEP = "Running the existing tests"
# Of the time that the run has left, and the most seconds however much that is.
NEAR_SHARE, NEAR_SECONDS = 0.2, 300
FAR_SHARE, FAR_SECONDS = 0.06, 30
# Nothing has been measured yet that this could scale from.
SECONDS_PER_TEST = 60


@dataclass
class OnHead:
    cases: list[CaseResult] = field(default_factory=list)
    load_errors: dict[str, str] = field(default_factory=dict)
    import_lines: dict[str, frozenset[int]] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)  # files for which the time ran out
    start_seconds: float = 0
    load_seconds: float = 0  # of all the runs together

    @property
    def seconds(self) -> float:
        return sum(case.seconds for case in self.cases)

    @property
    def green(self) -> list[CaseResult]:
        return [case for case in self.cases if case.status is Status.PASSED]

    @property
    def red(self) -> list[CaseResult]:
        return [case for case in self.cases if case.status not in (Status.PASSED, Status.SKIPPED)]

    @property
    def errors(self) -> str:
        messages = [*self.load_errors.values(), *(case.message for case in self.red)]
        return "\n".join(dict.fromkeys(messages))


def run_on_head(
    package: InstalledPackage,
    near: Sequence[str],
    far: Sequence[str],
    rest: Sequence[str] = (),
    without: Collection[str] = (),
) -> OnHead:
    """The `near` files get more time. The tests named in `without` are not reported.

    The `rest` run only if a bug could act as the tests load, where any of them might notice it.
    """
    for mends in range(MOST_MENDS + 1):
        head = OnHead()
        first = _sessions(package, near, NEAR_SHARE, NEAR_SECONDS)
        _run(package, head, [*first, *_sessions(package, far, FAR_SHARE, FAR_SECONDS)])
        if mends == MOST_MENDS or not package.toolchain.mend(head.errors):
            break
    loaded = head.import_lines
    acts_on_loading = any(
        not mutant.reached_by.isdisjoint(loaded.get(mutant.path, ()))
        for mutant in package.all_mutants
    )
    if acts_on_loading or not head.cases:
        _run(package, head, _sessions(package, rest, FAR_SHARE, FAR_SECONDS))
    head.cases = [case for case in head.cases if case.test not in without]
    return head


def halves(files: Sequence[str]) -> list[tuple[str, ...]]:
    """Two runs share the cores, and both begin with the files that come first."""
    return [part for part in (tuple(files[::2]), tuple(files[1::2])) if part]


def covering_trial(limits: Limits, seconds: float) -> Trial:
    return Trial(
        cover=True,
        seconds_per_test=max(SECONDS_PER_TEST, limits.for_a_test(SECONDS_PER_TEST)),
        budget_seconds=max(seconds, 1) if math.isfinite(seconds) else None,
    )


def _sessions(
    package: InstalledPackage, files: Sequence[str], share: float, most: float
) -> list[Session]:
    seconds = min(share * package.limits.deadline.seconds_left, most)
    covering = covering_trial(package.limits, seconds)
    return [Session(paths, (covering,), watch=package.watch) for paths in halves(files)]


def _run(package: InstalledPackage, head: OnHead, sessions: Sequence[Session]) -> None:
    for session, report in zip(sessions, package.toolchain.run(sessions), strict=True):
        (trial,) = report.trials
        if problem := report.problem or trial.problem:
            raise not_working(package, problem)
        head.cases += trial.cases
        head.start_seconds = head.start_seconds or report.start_seconds
        head.load_seconds += report.start_seconds + report.further_load_seconds
        head.load_errors |= report.load_errors
        if trial.cut_short:
            done = finished_files(trial.cases) | report.load_errors.keys()
            head.unfinished += [path for path in session.test_files if path not in done]
        for path, lines in report.import_lines.items():
            head.import_lines[path] = head.import_lines.get(path, frozenset()) | lines


def finished_files(cases: Sequence[CaseResult]) -> set[str]:
    """Of a run that was cut short: all but the file that it had got to."""
    return {file_of(case.id) for case in cases} - {file_of(case.id) for case in cases[-1:]}


def require_a_working_suite(package: InstalledPackage, head: OnHead) -> None:
    """With no test passing anywhere, and none even reaching an assertion, the set-up is wrong."""
    if head.errors and not any(case.status is Status.FAILED for case in head.red):
        raise not_working(package, head.errors)


def not_working(package: InstalledPackage, errors: str) -> SetupError:
    return setup_error(STEP, errors, package.workspace, package.toolchain.failed_steps)
