"""The `TestWriter` for JavaScript and TypeScript."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy

from gates.contract.language import Placement, Role
from gates.contract.rows import RenderedRows, Row
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.modules import bindings, is_es_module
from gates.languages.javascript.roles import role
from gates.languages.javascript.script import TestScript
from gates.languages.javascript.tree import Source, is_typescript, parse
from gates.languages.javascript.writing.habits import (
    Habits,
    default_habits,
    habits_of,
    layout_habits,
)
from gates.languages.javascript.writing.layout import Layout
from gates.languages.javascript.writing.merge import merge
from gates.languages.javascript.writing.prune import prune
from gates.languages.javascript.writing.render import Renderer
from gates.languages.javascript.writing.targets import find_target
from gates.values import TestFile

_NEAREST = 4
_HELPING_LIBRARIES = ("chai", "sinon", "proxyquire", "supertest", "nock", "@testing-library/react")


class JavaScriptWriter:
    def __init__(
        self, environment: Environment, script: TestScript, test_files: Sequence[str]
    ) -> None:
        self._environment, self._script = environment, script
        self._workspace = environment.project.workspace
        self.layout = Layout(environment, test_files)

    def guided_by(self, tests: Mapping[str, Sequence[str]]) -> "JavaScriptWriter":
        writer = copy(self)
        writer.layout = copy(self.layout)
        writer.layout.measured = tests
        return writer

    def conventions(self, source_path: str) -> str:
        path, habits = self.new_path(source_path), self._habits(source_path)
        specifier = self.layout.specifier(source_path, path, is_es_module=habits.es_module)
        language = (
            "TypeScript, which must pass the type checker" if is_typescript(path) else "JavaScript"
        )
        lines = [
            f"{language}, tested with {self._script.runner}.",
            habits.describe(),
            f"Your file stands alone at {path}, from where {source_path} is `{specifier}`.",
        ]
        if libraries := [name for name in _HELPING_LIBRARIES if self._environment.declares(name)]:
            lines.append(f"Also installed: {', '.join(libraries)}.")
        for nearest in self.layout.covering(source_path)[:1]:
            statements = dict.fromkeys(b.statement.text for b in bindings(self._read(nearest)))
            imports = "; ".join(f"`{' '.join(text.split())}`" for text in list(statements)[:8])
            lines.append(
                f"Accepted tests are moved into {nearest}, whose imports are: {imports or 'none'}. "
                "Import things under the same names, repeat any helper of that file unchanged, and "
                "keep hooks inside a suite."
            )
        lines.append(
            "Give each test its own title, which says the behaviour that it checks. Await every "
            "promise, restore every mock, and use no snapshots, subtests or banner comments."
        )
        return "\n".join(lines)

    def nearest_tests(self, source_path: str) -> list[str]:
        tests = self.layout.covering(source_path)[:_NEAREST]
        imported = (file for test in tests for file in self.layout.imports(test).values())
        helpers = [file for file in imported if file and role(file) is Role.TEST]
        return list(dict.fromkeys([*tests, *helpers]))

    def new_path(self, source_path: str, taken: Collection[str] = ()) -> str:
        return self.layout.new_path(source_path, taken)

    def check_row(self, row: Row) -> str:
        if row.path not in self._workspace.tracked or role(row.path) is not Role.SOURCE:
            return f"{row.path} is not a source file of this repository."
        try:
            find_target(self._read(row.path), row)
        except ValueError as error:
            return str(error)
        return ""

    def render(self, rows: Sequence[Row]) -> RenderedRows:
        if not rows:
            return RenderedRows(source="", rows={})
        source = rows[0].path
        path, habits = self.new_path(source), self._habits(source)
        specifier = self.layout.specifier(source, path, is_es_module=habits.es_module)
        return Renderer(self._read(source), path, specifier, habits).render(rows)

    def prune(self, file: TestFile, keep: Collection[str]) -> TestFile:
        return TestFile(path=file.path, content=prune(parse(file.content, file.path), keep))

    def merge(self, addition: TestFile, into: TestFile, at_end: bool = False) -> Placement | None:
        added, existing = parse(addition.content, addition.path), parse(into.content, into.path)
        return merge(added, existing, self.layout.locate, at_end)

    def _read(self, path: str) -> Source:
        return parse(self._workspace.read(path) or b"", path)

    def _habits(self, source_path: str) -> Habits:
        source = self._read(source_path)
        defaults = default_habits(self._script, is_es_module(source))
        for sample in (self.layout.covering(source_path) or self.layout.tests)[:1]:
            return habits_of(self._read(sample), self._script, defaults)
        return layout_habits(source, defaults)
