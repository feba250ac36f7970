"""Checks our way of running the existing tests against the project's own command."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from gates.baseline.on_head import OnHead
from gates.baseline.package import InstalledPackage
from gates.contract.trials import CaseResult, Session, SessionReport, Status, Trial, file_of
from gates.errors import SetupError

STEP = "Checking our runs against the project's own command"
# A second file that reaches the change is run only if the two take no longer than this.
_SECONDS_FOR_TWO_FILES = 10
_MOST_RED_FILES = 3
# For starting up, which can include migrating a database.
_START_SECONDS = 300


@dataclass(frozen=True)
class Calibration:
    """Tests by their ids, and files that do not load by their paths."""

    red_only_for_us: frozenset[str] = frozenset()
    red_only_for_them: frozenset[str] = frozenset()
    start_seconds: float = 0  # of their command; 0 if it did not finish

    @property
    def agrees(self) -> bool:
        return bool(self.start_seconds) and not (self.red_only_for_us or self.red_only_for_them)

    def notices(self, command: str) -> Iterator[str]:
        if tests := self.red_only_for_us:
            yield (
                f"Could not tell what {len(tests)} of the existing tests catch, such as "
                f"`{min(tests)}`. They pass under `{command}`, and fail only as Testwright runs "
                "them."
            )
        if tests := self.red_only_for_them:
            yield (
                f"Left out, as failing under `{command}`: {len(tests)} of the existing tests, "
                f"such as `{min(tests)}`."
            )


def own_session(test_files: Sequence[str], seconds_of_tests: float) -> Session:
    trial = Trial(budget_seconds=_START_SECONDS + 3 * seconds_of_tests, seconds_per_test=60)
    return Session(tuple(test_files), (trial,), as_configured=True)


def calibration_session(
    head: OnHead, reaching: Sequence[CaseResult], faults: Sequence[str]
) -> Session:
    """`faults` are the tests and files that failed for us, the most important first."""
    seconds = defaultdict[str, float](float)
    for case in head.cases:
        seconds[file_of(case.id)] += case.seconds
    files = [path for path, _ in Counter(file_of(case.id) for case in reaching).most_common(2)]
    if sum(seconds[path] for path in files) > _SECONDS_FOR_TWO_FILES:
        files = files[:1]
    files = files or [file_of(case.id) for case in head.green[:1]]
    files += list(dict.fromkeys(map(file_of, faults)))[:_MOST_RED_FILES]
    return own_session(sorted(set(files)), sum(seconds[path] for path in set(files)))


def calibrate(
    package: InstalledPackage,
    head: OnHead,
    faults: Collection[str],
    session: Session,
    report: SessionReport,
) -> Calibration:
    """Raises SetupError if their command runs no test, or if ours fails most that it passes."""
    cases = [case for case in head.cases if file_of(case.id) in session.test_files]
    (trial,) = report.trials
    if trial.cut_short:
        return Calibration()
    red = {
        c.test: c.message for c in trial.cases if c.status not in (Status.PASSED, Status.SKIPPED)
    }
    green = {case.test for case in trial.cases if case.status is Status.PASSED} - red.keys()
    green_files = set(map(file_of, green)) - set(map(file_of, red))
    failed_for_us = {case.test for case in cases if case.id in faults}
    passed_for_us = {case.test for case in cases if case.status is Status.PASSED} - failed_for_us
    unloaded = {test for test in passed_for_us if file_of(test) in report.load_errors}
    found = Calibration(
        frozenset(failed_for_us & green | green_files.intersection(faults)),
        frozenset(passed_for_us & red.keys() | unloaded),
        max(report.start_seconds, 0.01),
    )
    command = package.toolchain.own_command
    # A failed assertion shows that the command works. That test may only be flaky.
    works = green or any(case.status is Status.FAILED for case in trial.cases)
    if found.red_only_for_them and not works:
        said = [report.problem, *report.load_errors.values(), *red.values()]
        cause = (
            f"none of the tests tried runs under `{command}`, so no new test could be proven with "
            "it. If that is not the project's command, name the right one as `test_command`"
        )
        raise SetupError(STEP, cause, output="\n".join(dict.fromkeys(said)).strip()[-3000:])
    if len(found.red_only_for_us) > len(head.green):
        cause = (
            f"tests that pass under `{command}` fail as Testwright runs them, so it could not "
            "tell what they catch. The fault is Testwright's: please report it"
        )
        raise SetupError(STEP, cause, output=head.errors[-3000:])
    return found
