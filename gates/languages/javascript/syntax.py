"""Reading JavaScript and TypeScript without running it."""

from collections.abc import Mapping

from gates.contract.language import Definition, Inspection, OutsideUse, RequiredLine, Role
from gates.contract.mutants import Mutant
from gates.languages.javascript import inspection, mutate, rewrite, roles, statements
from gates.languages.javascript.outside_uses import outside_uses
from gates.languages.javascript.required_lines import required_lines
from gates.languages.javascript.tree import parse
from gates.repo.change import ChangedFile
from gates.values import TestFile


class JavaScriptSyntax:
    def role(self, path: str) -> Role | None:
        return roles.role(path)

    def decode(self, source: bytes) -> str:
        # Without the file's name, any of the three grammars may be the right one.
        readings = (parse(source, name) for name in ("file.ts", "file.js", "file.tsx"))
        if parsed := next((reading for reading in readings if not reading.error), None):
            return parsed.text.removeprefix("\ufeff")
        raise ValueError(parse(source, "file.ts").error)

    def definitions(self, source: bytes, path: str) -> list[Definition]:
        return statements.definitions(parse(source, path))

    def changed_statements(self, file: ChangedFile) -> Mapping[int, frozenset[int]]:
        lines = {step.line for steps in statements.changed_steps(file).values() for step in steps}
        return {line: frozenset({line}) for line in sorted(lines)}

    def mutants(self, file: ChangedFile) -> list[Mutant]:
        return mutate.mutants(file)

    def rewrite(self, source: bytes, path: str) -> bytes:
        return rewrite.rewrite(parse(source, path))

    def inspect(self, test_file: TestFile) -> Inspection:
        return inspection.inspect(test_file)

    def required_lines(self, test_file: TestFile) -> list[RequiredLine]:
        return required_lines(parse(test_file.content, test_file.path).checked())

    def outside_uses(self, test_file: TestFile) -> list[OutsideUse]:
        source = parse(test_file.content, test_file.path)
        return [] if source.error else outside_uses(source)
