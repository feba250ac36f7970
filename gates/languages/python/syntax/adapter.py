"""Python behind the `Syntax` protocol."""

import base64
import re
import zlib
from collections.abc import Mapping

from gates.contract.language import Definition, Inspection, Role
from gates.contract.mutants import Mutant
from gates.languages.python.syntax import inspection, mutate, statements
from gates.languages.python.syntax.source import Function, definitions, first_line, last_line, read
from gates.repo.change import ChangedFile
from gates.values import TestFile

# A `testing` package below the top is often part of a library's public interface.
TEST_PATH = (
    r"(^|/)(tests?|unit_?tests?|integration_tests)/|^testing/"
    r"|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$"
)
_PROJECT_CODE = re.compile(
    r"(^|/)(setup|noxfile|fabfile|versioneer|hatch_build)\.py$|\.pyi$"
    r"|^(docs?|examples?|benchmarks?|\.github)/|(^|/)docs?/conf\.py$|(^|/)migrations/\d"
)
_PROJECT_FILES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|pytest\.ini|(uv|poetry|pdm)\.lock|Pipfile(\.lock)?"
    r"|MANIFEST\.in|py\.typed|[^/]*requirements[^/]*(/[^/]*)?\.(txt|in))$"
)


class PythonSyntax:
    def role(self, path: str) -> Role | None:
        if not path.endswith((".py", ".pyi")):
            return Role.PROJECT if _PROJECT_FILES.search(path) else None
        if re.search(TEST_PATH, path):
            return Role.TEST
        return Role.PROJECT if _PROJECT_CODE.search(path) else Role.SOURCE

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
