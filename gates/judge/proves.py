"""Proves: the test catches a planted bug that the suite misses, or shows a new behaviour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gates.baseline.planting import may_notice, mutant_trial
from gates.contract.mutants import Mutant
from gates.contract.trials import CaseResult, SessionReport, Status
from gates.judge import content, relevant
from gates.judge.evidence import (
    MeasuredPackage,
    PendingTest,
    Rejection,
    SessionRequest,
    by_file,
    trial_of,
)
from gates.judge.verdicts import Gate, OnBase
from gates.values import Place


def on_the_base(
    measured: MeasuredPackage, tests: Sequence[PendingTest]
) -> Iterator[SessionRequest]:
    for group in by_file(tests):
        session = measured.session(group, [trial_of(group)], overlay=measured.package.base)
        yield SessionRequest(replace(session, on_base=True), partial(_read_base, group))


def _read_base(tests: Sequence[PendingTest], report: SessionReport) -> None:
    for test in tests:
        error = report.load_errors.get(test.file.path) or report.problem
        unloadable = [CaseResult(test.id, Status.MISSING, error)] if error else []
        test.on_base = test.results(report.trials[0]) or unloadable


def base_result(test: PendingTest) -> OnBase | None:
    statuses = {case.status for case in test.on_base}
    # A hang that the change cures counts, since the same test ends on the head.
    if statuses & {Status.FAILED, Status.CRASHED, Status.TIMED_OUT}:
        return OnBase.FAILS
    if Status.MISSING in statuses:
        return OnBase.MISSING
    return OnBase.PASSES if statuses == {Status.PASSED} else None


def against_bugs(
    measured: MeasuredPackage,
    tests: Sequence[PendingTest],
    bugs: Mapping[str, Sequence[Mutant]],
    *,
    with_distortions: bool,
) -> Iterator[SessionRequest]:
    """`bugs` are those to try each test against, by its id.

    Content's trials with wrong results run in the same session, which saves loading twice.
    """
    for group in by_file(tests):
        able: dict[Mutant, list[CaseResult]] = {}
        for test in group:
            for mutant in bugs.get(test.id, ()):
                noticing = (c for c in test.cases if may_notice(mutant, c, test.import_lines))
                able.setdefault(mutant, []).extend(noticing)
        planted = {bug: mutant_trial(bug, own, stop=False) for bug, own in able.items() if own}
        if trials := [*planted.values(), *(content.distortions(group) if with_distortions else ())]:
            session = measured.session(group, trials)
            yield SessionRequest(session, partial(_read_bugs, group, list(planted)))


def _read_bugs(
    tests: Sequence[PendingTest], mutants: Sequence[Mutant], report: SessionReport
) -> None:
    if report.problem:
        for test in tests:
            test.reject(could_not_run(report.problem))
    if distorted := report.trials[len(mutants) :]:
        content.read_distortions(tests, distorted)
    for mutant, trial in zip(mutants, report.trials, strict=False):
        content.read_planted(tests, mutant, trial)
        failed = {case.test for case in trial.cases if case.status.is_failure and not trial.problem}
        for test in tests:
            if test.id in failed:
                test.catches.append(mutant)
                for case in test.results(trial):
                    if case.status.is_failure:
                        test.caught_by.setdefault(case.id, set()).add(mutant.id)
            elif any(case.status is Status.TIMED_OUT for case in test.results(trial)):
                test.hangs_on.append(mutant)


def could_not_run(problem: str) -> Rejection:
    return Rejection(Gate.COULD_NOT_RUN, f"It could not be run, so nothing is known: {problem}")


def behaviours(measured: MeasuredPackage, test: PendingTest) -> frozenset[str]:
    baseline = measured.baseline
    if test.shape.fingerprint in measured.asked_for:
        return frozenset([f"finding {test.shape.fingerprint}:"])
    if base_result(test) is not OnBase.FAILS or (baseline.shown and baseline.guards_everything):
        return frozenset()
    reach = test.reach or measured.package.reached(test.import_lines)
    if not reach and not baseline.shown:
        return frozenset(["in another process"])
    new = reach - baseline.shown
    return frozenset(f"{path}:{measured.package.function_at(path, line)}" for path, line in new)


def turns(measured: MeasuredPackage, test: PendingTest) -> frozenset[Place]:
    """A changed condition has two sides, and a test of one shows nothing of the other."""
    package = measured.package
    differing = {case.id for case in test.on_base if case.status is not Status.PASSED}
    found = set()
    for case in test.cases if behaviours(measured, test) else ():
        for path, first in package.reached(case.lines) if case.id in differing else ():
            last, function = max(package.statements[path][first]), package.function_at(path, first)
            after = min((line for line in case.lines[path] if line > last), default=0)
            if function and package.function_at(path, after) == function:
                found.add((path, after))
    return frozenset(found)


def by_row(measured: MeasuredPackage, test: PendingTest) -> tuple[frozenset[str], ...]:
    """For each case of a table: the bugs that it catches, and the changed statements it runs."""
    differing = {case.id for case in test.on_base if case.status is not Status.PASSED}
    return tuple(
        frozenset(test.caught_by.get(case.id, ()))
        | {f"{place} {case.id in differing}" for place in measured.package.reached(case.lines)}
        for case in sorted(test.cases, key=lambda case: (len(case.id), case.id))
        if case.id != case.test
    )


def check(measured: MeasuredPackage, test: PendingTest) -> Rejection | None:
    if test.catches or behaviours(measured, test):
        return None
    result = base_result(test)
    if not test.reach and result is not OnBase.FAILS:
        return relevant.UNTOUCHED
    why = {
        OnBase.FAILS: "an existing test already shows this behaviour",
        OnBase.MISSING: "on the base it only lacks a name, which proves nothing",
        OnBase.PASSES: "it passes without this change",
        None: "it could not be run on the base",
    }[result]
    return Rejection(
        Gate.PROVES,
        f"It catches no planted bug that the existing tests miss, and {why}. "
        "Aim at a boundary or branch that is listed as unguarded, or drop it.",
    )
