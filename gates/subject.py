"""One package's share of a change, set up and ready to be tested."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gates.change import ChangedFile
from gates.languages.protocols import Language, Syntax, TestWriter, Toolchain, Tools
from gates.values import Overlay
from gates.workspace import Workspace


@dataclass(frozen=True)
class Subject:
    workspace: Workspace
    language: Language
    tools: Tools
    sources: tuple[ChangedFile, ...]  # each exists on the head and has a changed statement
    base: Overlay  # turns the head's tree into the base's code under the head's tests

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
        return {file.path: self.syntax.changed_statements(file) for file in self.sources}
