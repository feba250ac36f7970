"""Tries the existing tests against a change's planted bugs, the most telling first."""

from collections.abc import Iterator, Sequence

from gates.baseline.on_head import OnHead
from gates.baseline.package import InstalledPackage
from gates.baseline.planting import may_notice, mutant_trial, result_of, runs_it
from gates.contract.mutants import Fate, Mutant, MutantResult, by_place, choose
from gates.contract.trials import CaseResult, Session, SessionReport, file_of
from gates.deadline import Deadline

SLOW_TEST_SECONDS = 0.25


class PlantedBugs:
    def __init__(
        self, package: InstalledPackage, head: OnHead, green: Sequence[CaseResult]
    ) -> None:
        self._package = package
        self._chosen = choose(package.all_mutants, package.toolchain.mutant_budget)
        self._able = {mutant: _able(mutant, green, head) for mutant in self._chosen}
        self._keys = {
            mutant: package.memory.key(
                (package.name_of(mutant), [case.id for case in able]), able, head.import_lines
            )
            for mutant, able in self._able.items()
        }
        self._trials = {
            mutant: mutant_trial(mutant, able, stop=True)
            for mutant, able in self._able.items()
            if able and not package.memory.recall(self._keys[mutant])
        }

    def session(self, until: Deadline) -> Session:
        trials = tuple(self._trials.values())
        files = sorted({file_of(test) for trial in trials for test in trial.tests or ()})
        return Session(tuple(files), trials, watch=self._package.watch, until=until)

    def results(self, report: SessionReport) -> tuple[MutantResult, ...]:
        memory = self._package.memory
        found = {
            mutant: result_of(mutant, self._able[mutant], trial, outcome)
            for (mutant, trial), outcome in zip(self._trials.items(), report.trials, strict=True)
        }
        memory.keep(
            (self._keys[mutant], result.fate)
            for mutant, result in found.items()
            if result.all_tests_ran and result.fate in (Fate.KILLED, Fate.SURVIVED)
        )
        return tuple(
            found.get(mutant)
            or MutantResult(
                mutant=mutant, fate=Fate(memory.recall(self._keys[mutant]) or Fate.SURVIVED)
            )
            for mutant in sorted(self._chosen, key=by_place)
        )


def _able(mutant: Mutant, green: Sequence[CaseResult], head: OnHead) -> list[CaseResult]:
    def likely_and_quick(case: CaseResult) -> tuple[bool, bool, bool]:
        is_slow = case.seconds > SLOW_TEST_SECONDS
        return not runs_it(mutant, case), mutant.path not in case.lines, is_slow

    able = (case for case in green if may_notice(mutant, case, head.import_lines))
    return sorted(able, key=likely_and_quick)


def cuts(results: Sequence[MutantResult], report: SessionReport) -> Iterator[str]:
    untried = sum(result.fate is Fate.NOT_RUN for result in results)
    if untried and any(trial.cut_short for trial in report.trials):
        yield (
            f"There was time to try only {len(results) - untried} of the {len(results)} planted "
            "bugs, the most telling first."
        )
    if unsure := sum(not result.all_tests_ran for result in results):
        yield (
            f"For {unsure} of the planted bugs, there was no time to try every test that might "
            "notice it."
        )
