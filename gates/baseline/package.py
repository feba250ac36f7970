"""One package that a change touches, set up and ready to be tested."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gates.baseline.loaded_files import undone
from gates.baseline.memory import Memory, digest
from gates.contract.language import Definition, Language, Syntax, TestWriter, Toolchain, Tools
from gates.contract.mutants import Mutant
from gates.deadline import Deadline
from gates.repo.change import ChangedFile
from gates.repo.workspace import Workspace
from gates.values import Overlay, Place


@dataclass(frozen=True)
class Limits:
    deadline: Deadline = field(default_factory=Deadline)  # for the whole run
    test_seconds: float | None = None  # for one test; None scales it from the existing ones
    most_test_seconds: float = 300

    def for_a_test(self, scaled: float) -> float:
        return min(self.test_seconds or scaled, self.most_test_seconds)


@dataclass(frozen=True)
class InstalledPackage:
    workspace: Workspace
    language: Language
    tools: Tools
    # Each exists on the head, and has a changed statement or loads one of the `data` files.
    sources: tuple[ChangedFile, ...]
    base: Overlay  # turns the head's tree into the base's code under the head's tests
    data: tuple[ChangedFile, ...] = ()  # changed templates and the like
    limits: Limits = field(default_factory=Limits)
    memory: Memory = field(default_factory=Memory)
    test_edits: tuple[str, ...] = ()  # the change's test files, fixtures and test data

    @property
    def folder(self) -> str:
        return self.language.package_of(self.workspace, self.sources[0].path)

    @property
    def syntax(self) -> Syntax:
        return self.language.syntax

    @property
    def toolchain(self) -> Toolchain:
        return self.tools.toolchain

    @property
    def writer(self) -> TestWriter:
        return self.tools.writer

    @cached_property
    def statements(self) -> Mapping[str, Mapping[int, frozenset[int]]]:
        """A data file counts as one statement, on its first line."""
        code = {file.path: self.syntax.changed_statements(file) for file in self.sources}
        return code | {file.path: {1: frozenset([1])} for file in self.data}

    @cached_property
    def watch(self) -> Mapping[str, frozenset[int]]:
        return {path: frozenset().union(*lines.values()) for path, lines in self.statements.items()}

    def reached(self, lines: Mapping[str, frozenset[int]]) -> frozenset[Place]:
        """The changed statements among some executed lines."""
        starts = self._statements_by_line
        return frozenset(
            (path, first)
            for path, executed in lines.items()
            for line in executed
            for first in starts.get((path, line), ())
        )

    @cached_property
    def _statements_by_line(self) -> Mapping[Place, list[int]]:
        starts: dict[Place, list[int]] = {}
        for path, statements in self.statements.items():
            for first, runs_on in statements.items():
                for line in runs_on:
                    starts.setdefault((path, line), []).append(first)
        return starts

    @cached_property
    def all_mutants(self) -> list[Mutant]:
        in_code = [mutant for file in self.sources for mutant in self.syntax.mutants(file)]
        return [*in_code, *(undone(file) for file in self.data if file.before is not None)]

    @cached_property
    def definitions(self) -> Mapping[str, list[Definition]]:
        return {f.path: self.syntax.definitions(f.after or b"", f.path) for f in self.sources}

    def name_of(self, mutant: Mutant) -> str:
        """The same wherever edits elsewhere have moved its function."""
        source = self.workspace.read(mutant.path) or b""
        around = (d for d in self.definitions.get(mutant.path, ()) if d.is_function)
        first = next(
            (d.first_line for d in around if d.first_line <= mutant.line <= d.last_line), 1
        )
        before = source[: mutant.start].split(b"\n")[first - 1 :]
        return digest([mutant.path, before, mutant.end - mutant.start, mutant.replacement])

    def function_at(self, path: str, line: int) -> str:
        """The name of the outermost function around a line. Empty outside any."""
        return self._functions_by_line.get((path, line), "")

    @cached_property
    def _functions_by_line(self) -> Mapping[Place, str]:
        return {
            (path, line): found.name
            for path, definitions in self.definitions.items()
            for found in reversed(definitions)
            if found.is_function
            for line in range(found.first_line, found.last_line + 1)
        }
