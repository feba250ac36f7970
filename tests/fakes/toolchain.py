"""A toolchain that runs no code: a script says what each test does, and this writes the reports.

It keeps to the contract in gates/contract/trials.py. For example, lines are reported only for a
trial that asks for coverage, so a gate that forgets to ask is found out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gates.contract.language import LintProblem, Syntax
from gates.contract.trials import (
    CaseResult,
    Session,
    SessionReport,
    Status,
    Trial,
    TrialReport,
    file_of,
    id_of_test,
    name_of,
)
from gates.repo.workspace import Workspace
from gates.values import TestFile


def case(status=Status.PASSED, message="", **fields):
    """What a script returns. The toolchain fills in the id."""
    return CaseResult("", status, message, **fields)


@dataclass(frozen=True)
class Turn:
    """One test's turn to run, and all that its result may depend on."""

    test: str
    session: Session
    trial: Trial
    earlier: tuple[str, ...]  # the names of the tests that ran before it in its process
    workspace: Workspace

    @property
    def name(self):
        return name_of(self.test)

    def read(self, path):
        """A file as the test would find it, with the planted bug in place."""
        content, mutant = _read(self.workspace, self.session, path), self.trial.mutant
        return mutant.apply(content) if mutant and mutant.path == path else content


@dataclass
class ScriptedToolchain:
    workspace: Workspace
    syntax: Syntax  # finds the tests in a file
    existing_files: Sequence[str]
    # Returns a case, a list of them for a parametrized test, or None if the test does not run.
    script: Callable[[Turn], CaseResult | list[CaseResult] | None]
    # Each of these three returns why something could not run, or nothing if it could.
    session_problem: Callable[[Session], str] = lambda session: ""
    trial_problem: Callable[[Trial], str] = lambda trial: ""
    load_error: Callable[[str, Session], str] = lambda path, session: ""
    import_lines: Mapping[str, frozenset[int]] = field(default_factory=dict)
    lint_problems: Sequence[LintProblem] = ()
    mutant_budget: int = 80
    own_command: str = "pytest"
    versions: Mapping[str, str] = field(default_factory=dict)
    notices: Sequence[str] = ()
    turns: list[Turn] = field(default_factory=list)  # all that were taken

    failed_steps = ()

    def mend(self, errors):
        return False

    def test_files(self):
        return list(self.existing_files)

    def format(self, files):
        return list(files)

    def warm_up_linters(self, test_path):
        pass

    def lint(self, files):
        paths = {file.path for file in files}
        return [problem for problem in self.lint_problems if problem.path in paths]

    def run(self, sessions):
        return [self._run_session(session) for session in sessions]

    def _run_session(self, session):
        if problem := self.session_problem(session):
            return SessionReport(tuple(TrialReport() for _ in session.trials), problem=problem)
        errors = {
            path: why for path in session.test_files if (why := self.load_error(path, session))
        }
        found = [
            f"{path}::{shape.name}"
            for path in session.test_files
            if path not in errors
            for shape in self.syntax.inspect(self._file(session, path)).tests
        ]
        trials = tuple(self._run_trial(session, trial, found) for trial in session.trials)
        return SessionReport(trials, errors, _watched(session, self.import_lines))

    def _run_trial(self, session, trial, found):
        if problem := self.trial_problem(trial):
            return TrialReport(problem=problem)
        asked = found if trial.tests is None else trial.tests
        cases, earlier = [], ()
        for test in dict.fromkeys(test for test in map(id_of_test, asked) if test in found):
            turn = Turn(test, session, trial, () if trial.apart else earlier, self.workspace)
            earlier += (turn.name,)
            for result in self._take(turn):
                if result.id not in asked and test not in asked:
                    continue
                spent = sum(each.seconds for each in (*cases, result))
                if trial.budget_seconds is not None and spent > trial.budget_seconds:
                    return TrialReport(tuple(cases), cut_short=True)
                cases.append(result)
                if trial.stop_at_failure and result.status.is_failure:
                    return TrialReport(tuple(cases))
        return TrialReport(tuple(cases))

    def _take(self, turn):
        self.turns.append(turn)
        results = self.script(turn)
        if isinstance(results, list):
            return [self._reported(turn, f"{turn.test}#{n}", one) for n, one in enumerate(results)]
        return [self._reported(turn, turn.test, results)] if results else []

    def _reported(self, turn, case_id, result):
        """Unless the script says otherwise, every line of the test's own file ran."""
        own = file_of(turn.test)
        file = TestFile(path=own, content=turn.read(own))
        marks = (mark for line in self.syntax.required_lines(file) for mark in line.evidence)
        lines = {own: {*range(1, file.content.count(b"\n") + 2), *marks}, **result.lines}
        result = replace(result, id=case_id, lines=_watched(turn.session, lines))
        if not turn.trial.cover:
            result = replace(result, lines={}, spawns=False)
        if not turn.trial.observe:
            result = replace(
                result, random=False, draws_ids=False, reads_source=False, leaks=(), litter=()
            )
        return result

    def _file(self, session, path):
        return TestFile(path=path, content=_read(self.workspace, session, path))


def _read(workspace, session, path):
    return session.overlay[path] if path in session.overlay else workspace.read(path)


def _watched(session, lines):
    return {path: frozenset(ran) for path, ran in lines.items() if path in session.watch}
