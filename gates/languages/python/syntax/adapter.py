"""Python behind the `Syntax` protocol."""

import base64
import zlib
from collections.abc import Mapping

from gates.contract.language import Definition, Inspection, OutsideUse, RequiredLine, Role
from gates.contract.mutants import Mutant
from gates.languages.python.project import roles
from gates.languages.python.syntax import inspection, mutate, statements
from gates.languages.python.syntax.outside_uses import outside_uses
from gates.languages.python.syntax.required_lines import required_lines
from gates.languages.python.syntax.source import (
    Function,
    definitions,
    first_line,
    last_line,
    read,
    read_for_hints,
)
from gates.repo.change import ChangedFile
from gates.values import TestFile


class PythonSyntax:
    def role(self, path: str) -> Role | None:
        return roles.role(path)

    def decode(self, source: bytes) -> str:
        return read(source).text

    def definitions(self, source: bytes, path: str) -> list[Definition]:
        return [
            Definition(
                name=name,
                first_line=first_line(node),
                last_line=last_line(node),
                is_function=isinstance(node, Function),
            )
            for name, node in definitions(read(source).tree)
        ]

    def changed_statements(self, file: ChangedFile) -> Mapping[int, frozenset[int]]:
        return {found.lines.start: found.runs_on for found in statements.changed(file)}

    def mutants(self, file: ChangedFile) -> list[Mutant]:
        return mutate.mutants(file)

    def rewrite(self, source: bytes, path: str) -> bytes:
        """The same module, unpacked from one line as it loads."""
        packed = base64.b64encode(zlib.compress(source))
        unpack = f"__import__('zlib').decompress(__import__('base64').b64decode({packed!r}))"
        return f"exec(compile({unpack}, __file__, 'exec'))\n".encode()

    def inspect(self, test_file: TestFile) -> Inspection:
        return inspection.inspect(test_file.content)

    def required_lines(self, test_file: TestFile) -> list[RequiredLine]:
        return required_lines(read(test_file.content))

    def outside_uses(self, test_file: TestFile) -> list[OutsideUse]:
        return outside_uses(read_for_hints(test_file.content), test_file.path)
