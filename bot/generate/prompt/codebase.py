"""The head's tracked files as text, and the definitions in them."""

import re
from collections.abc import Iterator
from functools import cached_property

from gates.baseline.package import InstalledPackage
from gates.contract.language import Definition, Role

_MOST_FILES_SEARCHED = 1500
_LARGEST_FILE_SEARCHED = 400_000


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def short_name(definition: Definition) -> str:
    return definition.name.rpartition(".")[2]


def split_lines(text: str) -> list[str]:
    """As git counts them: a form feed or a line separator starts no line."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


class Codebase:
    def __init__(self, package: InstalledPackage) -> None:
        self.package = package
        self._lines: dict[str, list[str]] = {}
        self._definitions: dict[str, list[Definition]] = {}

    def decode(self, content: bytes) -> str:
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError:
            try:
                return self.package.syntax.decode(content)
            except ValueError:
                return content.decode(errors="replace")

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            self._lines[path] = split_lines(self.decode(self.package.workspace.read(path) or b""))
        return self._lines[path]

    def text(self, path: str, first: int = 1, last: int | None = None) -> str:
        return "\n".join(self.lines(path)[first - 1 : last])

    def definitions(self, path: str) -> list[Definition]:
        if path not in self._definitions:
            try:
                found = self.package.syntax.definitions(
                    self.package.workspace.read(path) or b"", path
                )
            except (ValueError, SyntaxError):
                found = []
            self._definitions[path] = sorted(found, key=lambda d: (d.first_line, -d.last_line))
        return self._definitions[path]

    def around(self, path: str, line: int) -> list[Definition]:
        """The definitions that hold a line, outermost first."""
        return [d for d in self.definitions(path) if d.first_line <= line <= d.last_line]

    def function_at(self, path: str, line: int) -> Definition | None:
        return next((d for d in self.around(path, line) if d.is_function), None)

    def files_mentioning(self, names: set[str], *roles: Role) -> Iterator[str]:
        """Nearest to the change first."""
        for path, role in self._searchable:
            if role in roles and names & words(self.text(path)):
                yield path

    @cached_property
    def _searchable(self) -> list[tuple[str, Role]]:
        workspace = self.package.workspace
        folders = {file.path.rpartition("/")[0] for file in self.package.sources}
        code = [
            (path, role)
            for path in sorted(workspace.tracked)
            if (role := self.package.syntax.role(path)) in (Role.SOURCE, Role.TEST) and role
        ]
        code.sort(key=lambda each: not any(each[0].startswith(folder) for folder in folders))
        return [
            (path, role)
            for path, role in code[:_MOST_FILES_SEARCHED]
            if (workspace.pristine / path).stat().st_size <= _LARGEST_FILE_SEARCHED
        ]
