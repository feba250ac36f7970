"""Python, put together from its parts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from gates.contract.language import MOST_MENDS, Language, LintProblem, Project, Tools
from gates.contract.trials import Session, SessionReport
from gates.errors import SetupError
from gates.languages.python.environment import Environment
from gates.languages.python.explore import PythonExplorer
from gates.languages.python.install import build_environment, package_of
from gates.languages.python.runner import Message, Runner
from gates.languages.python.style import Style
from gates.languages.python.syntax.adapter import PythonSyntax
from gates.languages.python.writing import PythonWriter
from gates.languages.setup_errors import PROVIDED_BY, setup_error
from gates.repo.generated import without_generated
from gates.values import TestFile

# unittest and Django find these; pytest does only when they are named.
UNITTEST_FILES = ("test.py", "tests.py")


class PythonToolchain:
    mutant_budget = 80

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._runner = Runner(environment)
        self._style = Style(environment)
        survey = self._runner.survey()
        for _ in range(MOST_MENDS):
            if not self.mend("\n".join([survey.problem, *(survey.load_errors or {}).values()])):
                break
            survey = self._runner.survey()
        if survey.problem:
            workspace = environment.project.workspace
            raise setup_error("Loading the tests", survey.problem, workspace, self.failed_steps)
        _require_own_copy(survey)
        self._not_installed = [n for n in self._runner.imported if n in survey.not_installed]
        tracked = environment.project.workspace.tracked
        found = [*survey.test_files, *(survey.load_errors or {}), *self._unittest_files()]
        self._test_files = [path for path in dict.fromkeys(found) if path in tracked]

    def _unittest_files(self) -> list[str]:
        workspace, package = self._environment.project.workspace, self._environment.package
        return [
            path
            for path in sorted(workspace.tracked)
            if PurePosixPath(path).name in UNITTEST_FILES
            and package_of(workspace, path) == package
            and re.search(rb"def test", workspace.read(path) or b"")
        ]

    @property
    def versions(self) -> Mapping[str, str]:
        return self._environment.versions

    @property
    def notices(self) -> Sequence[str]:
        # Not installed on our own account: tests that need it would be red in a CI that lacks it.
        lacking = (
            f"This change imports `{name}`, which the tests' environment lacks, so no test can run "
            "that code. If your CI installs it, add this to `.testwright.toml`: "
            f'`dependencies = ["{PROVIDED_BY.get(name, name)}"]`'
            for name in self._not_installed
        )
        return [*self._environment.notices, *lacking, *self._style.notices]

    @property
    def own_command(self) -> str:
        return str(self._environment.own_command)

    @property
    def failed_steps(self) -> Sequence[str]:
        return list(self._environment.servers.failed_steps)

    def mend(self, errors: str) -> bool:
        return self._environment.servers.mend(errors)

    def test_files(self) -> list[str]:
        return self._test_files

    def run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        return self._runner.run(sessions)

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        return self._style.format(files)

    def warm_up_linters(self, test_path: str) -> None:
        self._style.warm_up(test_path)

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        return self._style.lint(files)


def _require_own_copy(survey: Message) -> None:
    for path, origin in survey.origins.items():
        if origin.startswith("/") and "-packages/" in origin:
            raise SetupError(
                "Importing the changed code",
                f"another installed copy shadows `{path}`, so the change would never run. "
                "Remove that copy from the test dependencies, or install the project as editable",
                config_line='setup = "uv pip install --editable ."',
            )


def set_up(project: Project) -> Tools:
    environment = build_environment(project)
    toolchain = PythonToolchain(environment)
    writer = PythonWriter(environment, without_generated(toolchain.test_files(), project.workspace))
    return Tools(toolchain, writer, PythonExplorer(environment, writer))


PYTHON = Language("Python", PythonSyntax(), package_of, set_up)
