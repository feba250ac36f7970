"""Running one version of a package's code and tests, plainly and against planted bugs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gates.baseline.on_head import OnHead, covering_trial, halves, not_working
from gates.baseline.package import InstalledPackage
from gates.baseline.planting import fate_of, may_notice, mutant_trial, runs_it
from gates.contract.language import MOST_MENDS, Role
from gates.contract.mutants import Fate, Mutant
from gates.contract.trials import CaseResult, Session, Trial, TrialReport, file_of
from gates.deadline import Deadline
from gates.errors import DeadlineError
from gates.repo.generated import GENERATED_PATH
from gates.values import Overlay

OUT_OF_TIME = "there was no time to run all the tests that it takes"


@dataclass(frozen=True)
class Version:
    """A package with some files laid over it. A run that is cut short raises DeadlineError."""

    package: InstalledPackage
    overlay: Overlay = field(default_factory=dict)
    until: Deadline = field(default_factory=Deadline)

    def read(self, path: str) -> bytes | None:
        return self.overlay[path] if path in self.overlay else self.package.workspace.read(path)

    @property
    def sources(self) -> list[str]:
        package = self.package
        within = "" if package.folder == "." else f"{package.folder}/"
        return [
            path
            for path in sorted({*package.workspace.tracked, *self.overlay})
            if path.startswith(within) and package.syntax.role(path) is Role.SOURCE
            if not GENERATED_PATH.search(path) and self.overlay.get(path, b"") is not None
        ]

    def session(self, trials: Sequence[Trial], watched: Iterable[str] = ()) -> Session:
        """For trials that name their tests."""
        files = sorted({file_of(test) for trial in trials for test in trial.tests or ()})
        watch = dict.fromkeys(watched, frozenset[int]())
        return Session(tuple(files), tuple(trials), self.overlay, watch=watch, until=self.until)

    def run(self, trials: Sequence[Trial]) -> Sequence[TrialReport]:
        if not trials:
            return ()
        planted = {trial.mutant.path for trial in trials if trial.mutant}
        return self.package.toolchain.run([self.session(trials, planted)])[0].trials

    def cover(
        self, files: Sequence[str], watched: Collection[str], tests: Sequence[str] | None = None
    ) -> OnHead:
        """Each test's result, with the lines that it runs in the `watched` files."""
        toolchain = self.package.toolchain
        trial = covering_trial(self.package.limits, self.until.seconds_left)
        session = self.session([replace(trial, tests=tuple(tests) if tests else None)], watched)
        sessions = [replace(session, test_files=part) for part in halves(files)]
        for _ in range(MOST_MENDS + 1):
            found = OnHead()
            for report in toolchain.run(sessions) if sessions else ():
                if report.trials[0].cut_short:
                    raise DeadlineError(OUT_OF_TIME)
                if problem := report.problem or report.trials[0].problem:
                    raise not_working(self.package, problem)
                found.cases += report.trials[0].cases
                found.load_errors |= report.load_errors
                for path, lines in report.import_lines.items():
                    found.import_lines[path] = found.import_lines.get(path, frozenset()) | lines
            if not toolchain.mend(found.errors):
                break
        return found

    def try_bugs(
        self, able: Mapping[Mutant, Sequence[CaseResult]], *, stop: bool = True
    ) -> dict[Mutant, tuple[Fate, list[CaseResult]]]:
        """Each bug's fate under the tests that are able to notice it, and those that failed."""
        trials = {bug: mutant_trial(bug, cases, stop=stop) for bug, cases in able.items() if cases}
        found = {bug: (Fate.SURVIVED, list[CaseResult]()) for bug in able}
        for (bug, trial), report in zip(trials.items(), self.run([*trials.values()]), strict=True):
            found[bug] = fate_of(trial, report), [c for c in report.cases if c.status.is_failure]
            if report.cut_short and found[bug][0] is Fate.NOT_RUN and not self.until.seconds_left:
                raise DeadlineError(OUT_OF_TIME)
        return found

    def missed(self, bugs: Iterable[Mutant], run: OnHead) -> list[Mutant]:
        """The bugs that every passing test of a run was seen to let through."""
        fates = self.try_bugs({bug: able_to_notice(bug, run.green, run) for bug in bugs})
        return [bug for bug, (fate, _) in fates.items() if fate is Fate.SURVIVED]

    def missed_by_the_rest(self, bugs: Sequence[Mutant], done: Collection[str]) -> list[Mutant]:
        """The same for all other test files. The likeliest go first, and often spare the rest."""
        rest = [path for path in self.package.toolchain.test_files() if path not in done]
        paths = {bug.path for bug in bugs}
        near = {test for path in paths for test in self.package.writer.nearest_tests(path)}
        for files in ([p for p in rest if p in near], [p for p in rest if p not in near]):
            if bugs and files:
                bugs = self.missed(bugs, self.cover(files, {bug.path for bug in bugs}))
        return list(bugs)


def able_to_notice(bug: Mutant, cases: Iterable[CaseResult], run: OnHead) -> list[CaseResult]:
    able = (case for case in cases if may_notice(bug, case, run.import_lines))
    return sorted(able, key=lambda case: not runs_it(bug, case))
