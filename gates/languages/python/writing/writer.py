"""The `TestWriter` for Python."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property

from gates.contract.language import Placement
from gates.contract.rows import RenderedRows, Row
from gates.languages.python.environment import Environment
from gates.languages.python.project.own_command import Framework, uses_pytest
from gates.languages.python.project.roles import is_test
from gates.languages.python.style.lint_tools import sorts_imports
from gates.languages.python.syntax.names import imported_by
from gates.languages.python.syntax.source import Source, read, read_file, read_for_hints
from gates.languages.python.writing.edits import CannotShare
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.imports import ImportRules
from gates.languages.python.writing.layout import Layout
from gates.languages.python.writing.merge import merge
from gates.languages.python.writing.nearest import NearestTests
from gates.languages.python.writing.prune import prune
from gates.languages.python.writing.rows import render_rows
from gates.languages.python.writing.targets import Targets
from gates.values import TestFile

_NEAREST = 4


class PythonWriter:
    def __init__(self, environment: Environment, test_files: Sequence[str]) -> None:
        self._environment = environment
        self._workspace = environment.project.workspace
        self._layout = Layout(environment, test_files)
        self._nearest = NearestTests(self._layout)
        self._targets = Targets(self._layout)
        self._covering: dict[str, list[str]] = {}
        self._habits: dict[str, Habits] = {}

    def guided_by(self, tests: Mapping[str, Sequence[str]]) -> "PythonWriter":
        writer = copy(self)
        writer._covering, writer._habits = {path: [*own] for path, own in tests.items()}, {}
        return writer

    def conventions(self, source_path: str) -> str:
        module, path = self._layout.module_of(source_path), self.new_path(source_path)
        lines = [
            f"Python {self._environment.versions.get('python', '3')}.",
            *self.habits_for(source_path).describe(),
            f"Your file stands alone at {path}; {source_path} is the module `{module}`.",
        ]
        if imports := self._own_imports(source_path):
            lines.append(f"The existing tests import the project like this: {'; '.join(imports)}")
        if self.tests_for(source_path):
            lines.append(
                f"Accepted tests are moved into {self.tests_for(source_path)[0]}. To use a helper "
                "or a test class of that file, repeat it unchanged under the same name; avoid "
                "module-level side effects."
            )
        lines.append("Name each test for the behaviour that it checks. No banner comments.")
        return "\n".join(lines)

    def nearest_tests(self, source_path: str) -> list[str]:
        tests = self.tests_for(source_path)[:_NEAREST]
        fixtures = [
            path
            for test in tests or [self.new_path(source_path)]
            for path in (*self._layout.fixture_files(test), *self._helpers_of(test))
        ]
        return list(dict.fromkeys([*tests, *fixtures]))

    def new_path(self, source_path: str, taken: Collection[str] = ()) -> str:
        beside = next(iter(self.tests_for(source_path)), None)
        return self._layout.new_path(source_path, beside, taken)

    def check_row(self, row: Row) -> str:
        try:
            self._targets.check(row, not self.habits_for(row.path).test_cases)
        except ValueError as error:
            return str(error)
        return ""

    def render(self, rows: Sequence[Row]) -> RenderedRows:
        for row in rows:
            if problem := self.check_row(row):
                raise ValueError(problem)
        habits = self.habits_for(rows[0].path) if rows else Habits()
        return render_rows(rows, self._targets, habits, self._own_packages)

    def prune(self, file: TestFile, keep: Collection[str]) -> TestFile:
        source = read_file(file.path, file.content)
        return TestFile(path=file.path, content=prune(source, keep, self._layout.naming))

    def merge(self, addition: TestFile, into: TestFile, at_end: bool = False) -> Placement | None:
        added = read_file(addition.path, addition.content)
        try:
            existing = read(into.content)
        except ValueError:
            return None  # The tests can still go into a file of their own.
        moves = posixpath.dirname(addition.path) != posixpath.dirname(into.path)
        if moves and re.search(rb"(?m)^\s*from \.|__file__", addition.content):
            return None
        rules = ImportRules(
            own_packages=self._own_packages,
            own_modules=self._layout.modules,
            is_hidden=self._layout.is_hidden,
            sorted_by_tool=sorts_imports(self._layout.files, into.path),
        )
        fixed = set(self._layout.files.text(into.path).splitlines())
        try:
            content, names = merge(added, existing, self._layout.naming, rules, fixed, at_end)
        except CannotShare:
            return None
        return Placement(file=TestFile(path=into.path, content=content), names=names)

    def tests_for(self, source_path: str) -> list[str]:
        if source_path not in self._covering:
            sources = self._environment.project.sources
            lines = next((file.lines for file in sources if file.path == source_path), frozenset())
            self._covering[source_path] = self._nearest.covering(source_path, lines)
        return self._covering[source_path]

    def _samples(self, source_path: str) -> list[Source]:
        paths = self.tests_for(source_path)[:1] or self._layout.tests[:_NEAREST]
        sources = (read_for_hints(self._workspace.read(path)) for path in paths)
        return [source for source in sources if source.content]

    def habits_for(self, source_path: str) -> Habits:
        if source_path not in self._habits:
            samples = self._samples(source_path)
            by_pytest = self._environment.own_command.framework is Framework.PYTEST
            has_pytest = by_pytest and uses_pytest(self._workspace)
            self._habits[source_path] = Habits.of(samples, self._layout.naming, has_pytest)
        return self._habits[source_path]

    def _own_imports(self, source_path: str) -> list[str]:
        lines = [
            f"`{item.line}`"
            for sample in self._samples(source_path)
            for item in imported_by(sample.tree)
            if item.module.partition(".")[0] in (*self._own_packages, "")
        ]
        return list(dict.fromkeys(lines))[:8]

    def _helpers_of(self, test_path: str) -> list[str]:
        """The modules beside a test file, or above it among the tests, that it imports from."""
        folder = posixpath.dirname(test_path)
        paths = []
        for item in imported_by(read_for_hints(self._workspace.read(test_path)).tree):
            stem = item.module.lstrip(".").replace(".", "/") or "__init__"
            paths += [f"{folder}/{stem}.py", self._layout.modules.get(item.module, "")]
        return [
            path
            for path in paths
            if is_test(path) and path not in self._layout.tests and self._workspace.read(path)
        ]

    @cached_property
    def _own_packages(self) -> frozenset[str]:
        return frozenset(name.partition(".")[0] for name in self._layout.modules)
