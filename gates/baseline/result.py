"""What the existing tests already do for a change."""

from collections.abc import Mapping
from dataclasses import dataclass

from gates.contract.mutants import Fate, Mutant, MutantResult
from gates.contract.trials import CaseResult
from gates.values import Place


@dataclass(frozen=True)
class Baseline:
    test_files: tuple[str, ...]  # those that were run
    green: tuple[CaseResult, ...]  # passing on the head, with the lines they run
    reaching: tuple[str, ...]  # ids of existing tests, red ones too, that run changed lines
    already_red: tuple[str, ...]
    broken: Mapping[str, str]  # pass on the base and fail on the head: id to message
    unreached: frozenset[Place]  # changed statements that no passing test runs
    shown: frozenset[Place]  # changed statements run by a test that fails on the base
    mutants: tuple[MutantResult, ...]
    notices: tuple[str, ...] = ()
    near_files: tuple[str, ...] = ()  # the test files that bear on the change
    # Some tests that might reach the change did not run, or not as they do in the project's CI.
    incomplete: bool = False
    cuts: tuple[str, ...] = ()  # notices of what a limit on time cut short
    start_seconds: float = 0  # to start our runner, without any test
    load_seconds: float = 0  # to start it and load all the `test_files`
    own_start_seconds: float = 0  # to start the project's own command
    unfinished: tuple[str, ...] = ()  # test files that did not run to their end
    import_lines: Mapping[str, frozenset[int]] | None = None  # run while the tests loaded

    @property
    def unguarded(self) -> list[Mutant]:
        return [result.mutant for result in self.mutants if result.fate is Fate.SURVIVED]

    @property
    def guards_everything(self) -> bool:
        fates = {result.fate for result in self.mutants}
        unknown_or_missed = fates & {Fate.SURVIVED, Fate.NOT_RUN}
        return Fate.KILLED in fates and not unknown_or_missed and not self.unreached
