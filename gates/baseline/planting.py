"""Running tests against a planted bug, and reading the result."""

from collections.abc import Mapping, Sequence

from gates.contract.mutants import Fate, Mutant
from gates.contract.trials import CaseResult, Status, Trial, TrialReport

SECONDS_PER_MUTANT = 60


def may_notice(
    mutant: Mutant, case: CaseResult, import_lines: Mapping[str, frozenset[int]]
) -> bool:
    if case.spawns or not mutant.reached_by:
        return True
    loaded = import_lines.get(mutant.path, frozenset())
    ran = case.lines.get(mutant.path, frozenset())
    return not (mutant.reached_by.isdisjoint(ran) and mutant.reached_by.isdisjoint(loaded))


def mutant_trial(mutant: Mutant, cases: Sequence[CaseResult], *, stop: bool) -> Trial:
    return Trial(
        tuple(case.id for case in cases),
        mutant=mutant,
        stop_at_failure=stop,
        seconds_per_test=1 + 3 * max(case.seconds for case in cases),
        budget_seconds=SECONDS_PER_MUTANT,
    )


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
