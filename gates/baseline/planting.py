"""Running tests against a planted bug, and reading the result."""

from collections.abc import Mapping, Sequence

from gates.contract.mutants import Fate, Mutant, MutantResult
from gates.contract.trials import CaseResult, Status, Trial, TrialReport

# Beyond the time of the tests that were seen to run its lines, for those that only might.
SPARE_SECONDS = 20


def may_notice(
    mutant: Mutant, case: CaseResult, import_lines: Mapping[str, frozenset[int]]
) -> bool:
    if case.spawns or not mutant.reached_by:
        return True
    loaded = import_lines.get(mutant.path, frozenset())
    ran = case.lines.get(mutant.path, frozenset())
    return not (mutant.reached_by.isdisjoint(ran) and mutant.reached_by.isdisjoint(loaded))


def runs_it(mutant: Mutant, case: CaseResult) -> bool:
    lines = case.lines.get(mutant.path, frozenset())
    return not lines.isdisjoint(mutant.reached_by) if mutant.reached_by else bool(lines)


def mutant_trial(mutant: Mutant, cases: Sequence[CaseResult], *, stop: bool) -> Trial:
    needed = sum(case.seconds for case in cases if not stop or runs_it(mutant, case))
    return Trial(
        tuple(case.id for case in cases),
        mutant=mutant,
        stop_at_failure=stop,
        seconds_per_test=1 + 3 * max(case.seconds for case in cases),
        budget_seconds=SPARE_SECONDS + 3 * needed,
        expected_seconds=needed,
    )


def result_of(
    mutant: Mutant, cases: Sequence[CaseResult], trial: Trial, report: TrialReport
) -> MutantResult:
    """A bug whose time ran out has still got past the tests that run its lines, if those ran."""
    fate, ran = fate_of(trial, report), {case.id for case in report.cases}
    got_past = ran and all(case.id in ran for case in cases if runs_it(mutant, case))
    if fate is Fate.NOT_RUN and report.cut_short and got_past:
        return MutantResult(mutant=mutant, fate=Fate.SURVIVED, all_tests_ran=False)
    return MutantResult(mutant=mutant, fate=fate)


def fate_of(trial: Trial, report: TrialReport) -> Fate:
    statuses = [case.status for case in report.cases]
    if report.problem:
        return Fate.BROKEN
    if any(status.is_failure for status in statuses):
        return Fate.KILLED
    if Status.TIMED_OUT in statuses:
        return Fate.TIMED_OUT
    if Status.ABORTED in statuses:
        return Fate.BROKEN
    return Fate.SURVIVED if len(statuses) >= len(trial.tests or ()) else Fate.NOT_RUN
