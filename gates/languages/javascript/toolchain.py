"""Running a JavaScript package's tests: trials get processes of its own runner, on every core."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import cached_property, reduce

from gates.contract.language import LintProblem
from gates.contract.trials import Session, SessionReport
from gates.languages.javascript.events import Lines, joined
from gates.languages.javascript.instrument import LOADED
from gates.languages.javascript.launcher import Launcher
from gates.languages.javascript.own_runs import confirm_without_probe
from gates.languages.javascript.roles import role
from gates.languages.javascript.rounds import first_parts
from gates.languages.javascript.style import Style
from gates.languages.javascript.trial import Part, TrialRun
from gates.sandbox.threads import command_threads, commands_at_once
from gates.values import TestFile

_DECLARES_TESTS = re.compile(
    rb"(?m)(^|[^\w.])(it|test|describe|suite|specify|context)(\.\w+)*\s*[(`]"
)


class JavaScriptToolchain:
    mutant_budget = 80

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._environment = launcher.environment
        installed = launcher.environment.installed
        self._mismatches = [installed.node.mismatch] if installed.node.mismatch else []
        self.notices = [*installed.notices, *(f"{each}." for each in self._mismatches)]
        self._style = Style(self._environment, self.test_files(), self.notices)

    @property
    def versions(self) -> Mapping[str, str]:
        node, runner = self._environment.installed.node.version, self._launcher.script.runner
        module = self._environment.module(runner)
        return {"node": node, runner: str(module.data.get("version")) if module else node}

    @property
    def own_command(self) -> str:
        return str(self._launcher.script)

    @property
    def failed_steps(self) -> Sequence[str]:
        return [*self._environment.servers.failed_steps, *self._mismatches]

    def mend(self, errors: str) -> bool:
        return self._environment.servers.mend(errors)

    def test_files(self) -> list[str]:
        read = self._environment.project.workspace.read
        return [
            path
            for path in self._listed
            if _DECLARES_TESTS.search(read(path) or b"") or re.search(r"\.(test|spec)\.", path)
        ]

    def run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        runs = self.complete([self.trials(session) for session in sessions])
        for run in (run for own in runs for run in own):
            if run.session.as_configured and run.session.overlay:
                confirm_without_probe(run, self.test_files())
        return list(map(_report, runs))

    def trials(self, session: Session) -> list[TrialRun]:
        return [TrialRun(self._launcher, session, trial, self._support) for trial in session.trials]

    def complete(self, runs: list[list[TrialRun]]) -> list[list[TrialRun]]:
        parts: list[Part] = [part for own in runs for part in first_parts(own)]
        isolates = self._environment.project.sandbox.isolates
        with command_threads(commands_at_once(isolated=isolates)) as pool:
            pending = {pool.submit(part) for part in parts}
            while pending:
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                pending |= {pool.submit(part) for future in done for part in future.result()}
        return runs

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        return self._style.format(files)

    def warm_up_linters(self, test_path: str) -> None:
        self._style.warm_up(test_path)

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        return self._style.lint(files)

    @cached_property
    def _listed(self) -> list[str]:
        return self._launcher.list_files()

    @cached_property
    def _support(self) -> list[str]:
        tests = set(self.test_files())
        return [path for path in self._listed if path not in tests]


def _report(runs: list[TrialRun]) -> SessionReport:
    plain = [run for run in runs if not run.trial.mutant and not run.trial.distortion]
    # Loaders and bundlers read data files unseen, so only a planted bug can tell who uses one.
    data: Lines = {p: frozenset([1]) for run in plain for p in run.session.watch if not role(p)}
    loading = reduce(joined, (run.import_lines for run in plain), data)
    start = max((run.start_seconds for run in plain), default=0)
    beside = (run.seconds - sum(case.seconds for case in run.cases.values()) for run in plain)
    return SessionReport(
        trials=tuple(run.report() for run in runs),
        load_errors={file: error for run in plain for file, error in run.load_errors.items()},
        import_lines={path: lines - {LOADED} for path, lines in loading.items()},
        start_seconds=start,
        further_load_seconds=max([start, *beside]) - start,
    )
