"""Rows as tests. A row's data only ever becomes literals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gates.contract.rows import Equals, Raises, RenderedRows, Row
from gates.languages.javascript.suites import tests_by_name
from gates.languages.javascript.tree import Source, is_typescript, parse
from gates.languages.javascript.writing.habits import Habits
from gates.languages.javascript.writing.targets import (
    BUILT_IN_ERRORS,
    IDENTIFIER,
    Target,
    expected_value,
    find_target,
    literal,
)

# By check: with `assert`, with Jest's or Vitest's `expect`, and with chai's.
_CHECKS = {
    "equals": (
        "{assert}.deepStrictEqual({a}, {e})",
        "expect({a}).toEqual({e})",
        "expect({a}).to.deep.equal({e})",
    ),
    "near": (
        "{assert}.ok(Math.abs({a} - {e}) <= {t})",
        "expect(Math.abs({a} - {e})).toBeLessThanOrEqual({t})",
        "expect({a}).to.be.closeTo({e}, {t})",
    ),
    "is_nan": (
        "{assert}.strictEqual({a}, NaN)",
        "expect({a}).toBeNaN()",
        "expect({a}).to.deep.equal(NaN)",
    ),
    "contains": (
        "{assert}.ok({r}.includes({e}))",
        "expect({a}).toContain({e})",
        "expect({a}).to.include({e})",
    ),
    "starts_with": (
        "{assert}.ok({r}.startsWith({e}))",
        "expect({r}.startsWith({e})).toBe(true)",
        "expect({r}.startsWith({e})).to.equal(true)",
    ),
    "ends_with": (
        "{assert}.ok({r}.endsWith({e}))",
        "expect({r}.endsWith({e})).toBe(true)",
        "expect({r}.endsWith({e})).to.equal(true)",
    ),
    "has_length": (
        "{assert}.strictEqual({r}.length, {e})",
        "expect({a}).toHaveLength({e})",
        "expect({a}).to.have.lengthOf({e})",
    ),
    "less_than": (
        "{assert}.ok({a} < {e})",
        "expect({a}).toBeLessThan({e})",
        "expect({a}).to.be.below({e})",
    ),
    "greater_than": (
        "{assert}.ok({a} > {e})",
        "expect({a}).toBeGreaterThan({e})",
        "expect({a}).to.be.above({e})",
    ),
}
_TAKEN = frozenset({"expected", "expect", "assert", "t", "it", "test", "error"})


@dataclass(frozen=True)
class Renderer:
    source: Source
    path: str  # of the test file
    specifier: str
    habits: Habits

    def render(self, rows: Sequence[Row]) -> RenderedRows:
        groups: dict[tuple[object, ...], list[int]] = {}
        for number, row in enumerate(rows):
            groups.setdefault(_group(row), []).append(number)
        titles: list[str] = []
        tests = []
        for numbers in groups.values():
            titles.append(_title(rows[numbers[0]], titles))
            tests.append(self._test([rows[number] for number in numbers], titles[-1]))
        body = "\n\n".join(tests)
        habits = self.habits
        if habits.suite:
            name = habits.string(find_target(self.source, rows[0]).name)
            body = self._call(habits.suite, name, self._function(""), body)
        text = f"{self._imports(rows, body)}\n\n{body}\n"
        names = tests_by_name(parse(text.encode(), self.path))
        numbers_of = dict(zip(names, map(tuple, groups.values()), strict=True))
        return RenderedRows(source=text, rows=numbers_of)

    def _imports(self, rows: Sequence[Row], body: str) -> str:
        habits = self.habits
        lines = [f"{habits.string('use strict')}{habits.semicolon}\n"] if habits.strict else []
        if re.search(r"(?m)^\s*(await )?assert\.", body):
            lines.append(habits.importing(habits.assert_module, "assert"))
        expects = bool(re.search(r"(?m)^\s*(await )?expect\(", body))
        if habits.imported_from:
            expect = "expect" if expects and habits.library == "expect" else ""
            names = (habits.suite, expect, habits.test)
            lines.append(habits.importing(habits.imported_from, names=tuple(filter(None, names))))
        if expects and habits.library == "chai":
            lines.append(habits.importing("chai", names=("expect",)))
        targets = {find_target(self.source, row) for row in rows}
        errors = {row.expect.error for row in rows if isinstance(row.expect, Raises)}
        named = {t.name for t in targets if not t.is_default} | (errors - BUILT_IN_ERRORS)
        lines += [habits.importing(self.specifier, t.name) for t in targets if t.is_default]
        if named:
            lines.append(habits.importing(self.specifier, names=tuple(sorted(named))))
        return "\n".join(lines)

    def _test(self, rows: list[Row], title: str) -> str:
        habits, first = self.habits, rows[0]
        target = find_target(self.source, first)
        function = self._function("t" if habits.library == "t.assert" else "", target)
        cells = [[literal(v, habits) for v in (*row.args, expected_value(row))] for row in rows]
        if len(rows) == 1:
            body = self._checks(first, target, cells[0][:-1], cells[0][-1])
            return self._call(habits.test, habits.string(title), function, body)
        inputs = _input_names(target, len(first.args))
        body = self._checks(first, target, inputs, "expected")
        columns = [*inputs, "expected"] if re.search(r"\bexpected\b", body) else inputs
        lines = (f"{habits.indent}[{', '.join(line[: len(columns)])}]" for line in cells)
        table = "[\n" + ",\n".join(lines) + "\n]"
        if habits.library == "expect":
            name = habits.string(f"{title}: {', '.join(['%j'] * len(inputs))}".removesuffix(": "))
            function = self._function(", ".join(columns), target)
            return self._call(f"{habits.test}.each({table})", name, function, body)
        # Without `as const`, TypeScript forgets which column has which type.
        table += " as const" if is_typescript(self.path) else ""
        name = f"`{title}: ${{JSON.stringify([{', '.join(inputs)}])}}`"
        test = self._call(habits.test, name, function, body)
        return f"for (const [{', '.join(columns)}] of {table}) {{\n{self._indented(test)}\n}}"

    def _checks(self, row: Row, target: Target, arguments: list[str], expected: str) -> str:
        call = f"{target.name}({', '.join(arguments)})"
        expect, library = row.expect, self.habits.library
        if isinstance(expect, Raises):
            lines = self._raises(call, expect, expected, target)
        else:
            tolerance = expect.tolerance if isinstance(expect, Equals) else 0
            check = "equals" if isinstance(expect, Equals) else expect.check
            column = {"expect": 1, "chai": 2}.get(library, 0)
            template = _CHECKS["near" if tolerance else check][column]
            actual = f"await {call}" if target.is_async else call
            receiver = f"({actual})" if target.is_async else actual
            values = {"assert": library, "a": actual, "r": receiver, "e": expected, "t": tolerance}
            lines = [template.format_map(values)]
        return "\n".join(line + self.habits.semicolon for line in lines)

    def _raises(self, call: str, raises: Raises, message: str, target: Target) -> list[str]:
        library = self.habits.library
        wanted = [raises.error, *([message] if raises.message else [])]
        if library == "expect" and target.is_async:
            return [f"await expect({call}).rejects.toThrow({each})" for each in wanted]
        if library == "expect":
            return [f"expect(() => {call}).toThrow({each})" for each in wanted]
        if library == "chai" and not target.is_async:
            return [f"expect(() => {call}).to.throw({', '.join(wanted)})"]
        module = "assert" if library == "chai" else library
        method = f"await {module}.rejects" if target.is_async else f"{module}.throws"
        fits = f"(error) => error instanceof {raises.error} && error.message.includes({message})"
        return [f"{method}(() => {call}, {fits if raises.message else raises.error})"]

    def _function(self, parameters: str, target: Target | None = None) -> str:
        start = "async " if target and target.is_async else ""
        return start + (f"({parameters}) =>" if self.habits.arrows else f"function ({parameters})")

    def _call(self, callee: str, title: str, function: str, body: str) -> str:
        return (
            f"{callee}({title}, {function} {{\n{self._indented(body)}\n}}){self.habits.semicolon}"
        )

    def _indented(self, text: str) -> str:
        return "\n".join(line and self.habits.indent + line for line in text.split("\n"))


def _group(row: Row) -> tuple[object, ...]:
    shared = row.expect.model_dump(exclude={"value", "operand", "message"})
    has_message = isinstance(row.expect, Raises) and bool(row.expect.message)
    return row.behaviour, row.target, len(row.args), has_message, *shared.values()


def _title(row: Row, taken: list[str]) -> str:
    """Safe in a template, and free of what `each` would take for a placeholder."""
    text = "".join(c if c.isprintable() and c not in "`$\\" else " " for c in row.behaviour)
    title = " ".join(text.replace("%", " percent ").split()) or row.target
    return title if title not in taken else f"{title} ({len(taken) + 1})"


def _input_names(target: Target, count: int) -> list[str]:
    own = [*target.parameters, *[""] * count][:count]
    return [
        name if IDENTIFIER.fullmatch(name) and name not in _TAKEN | {target.name} else f"input{n}"
        for n, name in enumerate(own, 1)
    ]
