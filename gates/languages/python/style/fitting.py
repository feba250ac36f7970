"""Formatting and linting a test file without touching, or being blamed for, what it held."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest

from gates.contract.language import LintProblem
from gates.languages.python.environment import Environment
from gates.languages.python.project.files import Files
from gates.languages.python.style.lint_tools import LintTool, tools_for
from gates.languages.python.style.running import FIXERS, FORMATTING, LINTERS, ToolRunner
from gates.languages.python.style.splice import accepted_lines
from gates.languages.python.style.whitespace import default_formatter, newline_for
from gates.languages.python.syntax.source import (
    Source,
    read,
    read_file,
    read_for_hints,
)
from gates.values import TestFile

_FORMATTERS = ("black", "ruff format")


class Style:
    def __init__(self, environment: Environment) -> None:
        self._workspace = environment.project.workspace
        self._files = Files(self._workspace)
        self._runner = ToolRunner(environment)
        self._tools: dict[str, list[LintTool]] = {}

    @property
    def notices(self) -> Sequence[str]:
        """The tools that could not run. It grows as files are checked."""
        return self._runner.notices

    def format(self, files: Sequence[TestFile]) -> list[TestFile]:
        formatted = self._fix(files, self._fixers)
        return [self._with_lines(file, formatted.get(file.path)) for file in files]

    def warm_up(self, path: str) -> None:
        """Installs the linters, and lets mypy fill its cache with what the tests import."""
        file = TestFile(path=path, content=self._workspace.read(path) or b"")
        for tool in self._configured(file, LINTERS):
            if self._runner.install(tool) and tool.name == "mypy":
                self._runner.report(tool, _contents([file]))

    def lint(self, files: Sequence[TestFile]) -> list[LintProblem]:
        problems = self._unformatted(files)
        by_tool: defaultdict[LintTool, list[TestFile]] = defaultdict(list)
        for file in files:
            for tool in self._configured(file, LINTERS):
                by_tool[tool].append(file)
        for tool, batch in by_tool.items():
            problems += self._new_problems(tool, batch)
        return list(dict.fromkeys(problems))

    def _configured(self, file: TestFile, names: Iterable[str]) -> list[LintTool]:
        if file.path not in self._tools:
            self._tools[file.path] = tools_for(self._files, file.path)
        return [tool for tool in self._tools[file.path] if tool.name in names]

    def _fixers(self, file: TestFile) -> list[LintTool]:
        fixers = self._configured(file, FIXERS)
        if self._configured(file, _FORMATTERS):
            return fixers
        linters = self._configured(file, LINTERS)
        return [*fixers, default_formatter(self._files, file.path, linters, self._original(file))]

    def _before(self, file: TestFile) -> bytes | None:
        """The file before our additions. If the change itself wrote it, its base version."""
        on_head = self._workspace.read(file.path)
        return self._workspace.read_trusted(file.path) if on_head == file.content else on_head

    def _original(self, file: TestFile) -> Source | None:
        """None for a new file, and for one whose earlier version did not parse."""
        before = read_for_hints(self._before(file))
        return before if before.content else None

    def _fix(
        self, files: Sequence[TestFile], tools_of: Callable[[TestFile], Sequence[LintTool]]
    ) -> dict[str, list[str]]:
        """By path, the formatted lines of each file that the tools did not break."""
        batches: defaultdict[tuple[LintTool, ...], list[TestFile]] = defaultdict(list)
        drafts = {file.path: read_file(file.path, file.content) for file in files}
        for file in files:
            batches[tuple(tools_of(file))].append(file)
        fixed = {}
        for tools, batch in batches.items():
            outputs = self._runner.fix(tools, _contents(batch))
            for file in batch:
                output = read_for_hints(outputs.get(file.path))
                lines = accepted_lines(self._original(file), drafts[file.path], output)
                if output.content and lines:
                    fixed[file.path] = lines
        return fixed

    def _with_lines(self, file: TestFile, lines: list[str] | None) -> TestFile:
        draft = read(file.content)
        lines = lines or draft.bare_lines
        is_new = file.path not in self._workspace.tracked
        newline = newline_for(self._files, file.path) if is_new else draft.newline
        # An existing line keeps its own ending, even where the file mixes them or has none.
        waiting = read_for_hints(self._workspace.read(file.path)).lines[::-1]
        text = ""
        for number, line in enumerate(lines, start=1):
            is_old = waiting and waiting[-1].rstrip("\r\n") == line
            is_old = is_old and (waiting[-1] != line or number == len(lines))
            text += waiting.pop() if is_old else line + newline
        return file if waiting else TestFile(path=file.path, content=draft.encode(text))

    def _unformatted(self, files: Sequence[TestFile]) -> list[LintProblem]:
        formatters = ("isort", *_FORMATTERS)
        formatted = self._fix(files, lambda file: self._configured(file, formatters))
        problems = []
        for file in files:
            if file.path not in formatted:
                continue
            pairs = enumerate(zip_longest(read(file.content).bare_lines, formatted[file.path]), 1)
            if line := next((number for number, (old, new) in pairs if old != new), None):
                names = " and ".join(tool.name for tool in self._configured(file, formatters))
                message = f"{names} would change this file; run it before you commit"
                problems.append(
                    LintProblem(tool=FORMATTING, path=file.path, line=line, message=message)
                )
        return problems

    def _new_problems(self, tool: LintTool, files: Sequence[TestFile]) -> list[LintProblem]:
        problems = self._runner.report(tool, _contents(files))
        faulted = {problem.path for problem in problems}
        originals = {
            file.path: before
            for file in files
            if file.path in faulted and (before := self._before(file))
        }
        if not originals:
            return problems
        # A rule that the file breaks already is evidently not enforced there.
        known = set(map(_kind, self._runner.report(tool, originals)))
        return [problem for problem in problems if _kind(problem) not in known]


def _contents(files: Sequence[TestFile]) -> Mapping[str, bytes]:
    return {file.path: file.content for file in files}


def _kind(problem: LintProblem) -> tuple[str, str]:
    """The message without its numbers, which shift when lines are added."""
    return problem.path, re.sub(r"\b\d+\b", "", problem.message)
