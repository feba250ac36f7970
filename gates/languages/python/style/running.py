"""Running the project's tools in the sandbox, and reading what they say."""

import posixpath
import re
import shlex
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from gates.contract.language import LintProblem
from gates.errors import SetupError
from gates.languages.lint_cache import lint_cache
from gates.languages.python.environment import Environment
from gates.languages.python.install import InstalledTool, install_tool
from gates.languages.python.style.lint_tools import LintTool
from gates.sandbox.command import TREE, Completed
from gates.sandbox.output import read_regular, temporary_folder

FORMATTING = "format"

_RUFF = ("--no-cache", "--force-exclude")
# Ruff calls these fixes unsafe for what they might do to comments. The final proof follows them.
_RESPELLINGS = "PT006,PT007,ANN201,C4,RUF005"
_FIXES = {
    "ruff check": (
        ("check", *_RUFF, "--fix-only", "--unsafe-fixes", f"--fixable={_RESPELLINGS}"),
        ("check", *_RUFF, "--fix-only"),
    ),
    "isort": (("--quiet", "--filter-files"),),
    "black": (("--quiet",),),
    "ruff format": (("format", *_RUFF),),
}
_REPORTS = {
    "ruff check": ("check", *_RUFF, "--no-fix", "--output-format=concise"),
    "flake8": ("--format=default", "--jobs=1"),
    "pycodestyle": ("--format=default",),
    "mypy": ("--no-pretty", "--no-color-output", "--follow-imports=silent", "--show-error-codes"),
    "pyright": (),
}
FIXERS, LINTERS = frozenset(_FIXES), frozenset(_REPORTS)

_PROBLEM = re.compile(r"\s*(?P<path>.+?\.py):(?P<line>\d{1,7})(?::\d+)*(?::| -) (?P<message>.+)")
_LAYOUT_RULE = re.compile(r"(E[123]\d\d|E501|W[1235]\d\d|I001|I[12]0\d|BLK100|Q00\d|COM812)\b")
# The project's own CI installs stubs that a test environment lacks.
_NOT_THE_TESTS_FAULT = re.compile(r"^(note|warning|information):|\[import(-untyped|-not-found)?\]$")
_MAX_FILE_BYTES = 2_000_000


class ToolRunner:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._tools: dict[tuple[str, tuple[str, ...]], InstalledTool | None] = {}
        self._reporting = threading.Lock()  # A check waits for the cache that another is filling.
        self.notices: list[str] = []

    def fix(self, tools: Sequence[LintTool], files: Mapping[str, bytes]) -> dict[str, bytes]:
        """What the tools leave in each file. The caller must not trust it."""
        programs = {tool: found for tool in tools if (found := self.install(tool))}
        if not programs:
            return {}
        with temporary_folder() as out:
            steps = [
                _in_folder(tool, [*program.argv, *arguments], files)
                for tool, program in programs.items()
                for arguments in _FIXES[tool.name]
            ]
            copies = [
                shlex.join(["cp", f"{TREE}/{path}", str(out / str(index))])
                for index, path in enumerate(files)
            ]
            self._run("\n".join(steps + copies), list(programs.values()), files, out)
            return {
                path: content
                for index, path in enumerate(files)
                if (content := read_regular(out, str(index), _MAX_FILE_BYTES))
            }

    def report(self, tool: LintTool, files: Mapping[str, bytes]) -> list[LintProblem]:
        program = self.install(tool)
        if program is None:
            return []
        with self._reporting, lint_cache(self._environment.project, tool.name) as cache:
            where = {
                "mypy": [f"--cache-dir={cache}"],
                "pyright": ["--pythonpath", str(self._environment.python)],
            }
            argv = [*program.argv, *_REPORTS[tool.name], *where.get(tool.name, ())]
            done = self._run(_in_folder(tool, argv, files), [program], files, cache)
        lines = done.stdout.decode(errors="replace").splitlines()
        found = [match for line in lines if (match := _PROBLEM.fullmatch(line[:1000]))]
        problems = [problem for match in found if (problem := _problem(tool, match, files))]
        if not done.ok and not problems and (done.status != 1 or not found):
            said = " ".join(done.tail(200).split()).replace("`", "'")
            self._give_notice(tool, "it timed out" if done.timed_out else f"it ended with `{said}`")
        return problems

    def install(self, tool: LintTool) -> InstalledTool | None:
        key = (tool.program, tool.plugins)
        if key not in self._tools:
            try:
                self._tools[key] = install_tool(self._environment, key[0], extra=list(key[1]))
            except SetupError as error:
                self._tools[key] = None
                self._give_notice(tool, error.cause)
        return self._tools[key]

    def _give_notice(self, tool: LintTool, cause: str) -> None:
        notice = f"`{tool.program}` could not run, so the tests were not checked with it: {cause}"
        if notice not in self.notices:
            self.notices.append(notice)

    def _run(
        self,
        script: str,
        programs: Sequence[InstalledTool],
        files: Mapping[str, bytes],
        writable: Path,
    ) -> Completed:
        return self._environment.run(
            ["sh", "-c", script],
            overlay=files,
            read_only=list(dict.fromkeys(path for each in programs for path in each.read_only)),
            writable=[writable],
            env={"NO_COLOR": "1", "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
            timeout=300,
            services=False,
        )


def _in_folder(tool: LintTool, argv: Sequence[str], files: Mapping[str, bytes]) -> str:
    paths = [f"./{posixpath.relpath(path, tool.folder)}" for path in files]
    command = shlex.join([*argv, *tool.options, *paths])
    return f"cd {shlex.quote(f'{TREE}/{tool.folder}')} && {command}"


def _problem(
    tool: LintTool, match: re.Match[str], files: Mapping[str, bytes]
) -> LintProblem | None:
    named = posixpath.normpath(posixpath.join(tool.folder, match["path"]))
    paths = [path for path in files if f"/{named}".endswith(f"/{path}")]
    if not paths or _NOT_THE_TESTS_FAULT.search(match["message"]):
        return None
    message = match["message"].removeprefix("error: ").replace(" [*]", "")[:300]
    is_layout = _LAYOUT_RULE.match(message)
    return LintProblem(
        tool=FORMATTING if is_layout else tool.program,
        path=max(paths, key=len),
        line=int(match["line"]),
        message=f"{message} ({tool.program})" if is_layout else message,
    )
