"""Data rows as a test file. Values become literals, and names are checked against the source."""

import builtins
import re
import unicodedata
from collections.abc import Collection, Sequence

from gates.contract.rows import Equals, Predicate, Raises, RenderedRows, Row
from gates.languages.python.syntax.names import Imported, unused_name, words
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.literals import annotation, decode, holds_nan, is_nan, literal
from gates.languages.python.writing.render import TestFileRenderer, TestRenderer, function_name
from gates.languages.python.writing.targets import Targets, is_plain_name, positional_parameters


def render_rows(
    rows: Sequence[Row], targets: Targets, habits: Habits, own_packages: Collection[str]
) -> RenderedRows:
    groups: dict[tuple[object, ...], list[int]] = {}
    for index, row in enumerate(rows):
        key = (row.path, row.target, _test_name(row), _comparison(row))
        groups.setdefault(key, []).append(index)
    subject = "".join(map(str.capitalize, words(rows[0].target.partition(".")[0]))) if rows else ""
    file = TestFileRenderer(habits, subject, own_packages)
    names: set[str] = set()
    rows_by_test = {}
    for indexes in _joined(groups):
        name = unused_name(_test_name(rows[indexes[0]]), names)
        names.add(name)
        test = _RowsTest([rows[index] for index in indexes], targets, habits)
        file.tests.append(test.text(name))
        file.imports |= test.imports
        rows_by_test[file.name_in_id(name)] = tuple(indexes)
    return RenderedRows(source=file.text() if rows else "", rows=rows_by_test)


def _joined(groups: dict[tuple[object, ...], list[int]]) -> list[list[int]]:
    """None, True and False are compared with `is`, unless they share a table with other values."""
    for key in list(groups):
        plain = (*key[:-1], ("equal", ""))
        if key[-1] == ("is", "") and plain in groups:
            groups[plain] = sorted(groups[plain] + groups.pop(key))
    return sorted(groups.values())


def _comparison(row: Row) -> tuple[str, str]:
    """Its kind, and what else must be the same for two rows to share one assertion."""
    expect = row.expect
    if isinstance(expect, Raises):
        return "raises", expect.error + ("+message" if expect.message else "")
    if isinstance(expect, Predicate):
        return expect.check, ""
    value = decode(expect.value)
    if is_nan(value):
        return "is_nan", ""
    if expect.tolerance or holds_nan(value):
        tolerance = f", abs={expect.tolerance!r}" if expect.tolerance else ""
        return "close", tolerance + ", nan_ok=True" * holds_nan(value)
    return ("is" if value is None or isinstance(value, bool) else "equal"), ""


def _plain_words(text: str) -> list[str]:
    unaccented = unicodedata.normalize("NFKD", text.replace("'", "")).encode("ascii", "ignore")
    return re.findall(r"[a-z0-9]+", unaccented.decode().lower())


def _test_name(row: Row) -> str:
    subject = words(row.target.rpartition(".")[2])
    said = _plain_words(row.behaviour)
    said = said[1:] if said[:1] == ["test"] else said
    return function_name(said if "".join(subject) in "".join(said) else subject + said)


class _RowsTest(TestRenderer):
    """One test function. What varies between its rows becomes a parameter."""

    def __init__(self, rows: Sequence[Row], targets: Targets, habits: Habits) -> None:
        super().__init__(habits)
        self._rows, self._targets = rows, targets
        self._target = targets.target(rows[0])
        self._columns: dict[str, list[object]] = {}
        self.imports.add(self._target.imported)

    def text(self, name: str) -> str:
        # unittest has no table of parameters, so there each row gets its own assertion.
        tables = [[row] for row in self._rows] if self.habits.test_cases else [self._rows]
        body = "\n".join(map(self._check, tables))
        parameters = [self._parameter(column) for column in self._columns]
        summary = " ".join(_plain_words(self._rows[0].behaviour)).capitalize() or self._target.name
        return self._table() + self.function(name, parameters, summary, body)

    def _parameter(self, column: str) -> str:
        if not self.habits.annotated:
            return column
        kind = annotation(self._columns[column])
        if kind == "Any":
            self.imports.add(Imported("typing", "Any"))
        return f"{column}: {kind}"

    def _table(self) -> str:
        if not self._columns:
            return ""
        names: object = tuple(self._columns)
        rows: list[object] = list(zip(*self._columns.values(), strict=True))
        if len(self._columns) == 1:
            [(names, rows)] = self._columns.items()
        elif self.habits.names_in_one_string:
            names = ", ".join(self._columns)
        mark = self.reference("pytest", "mark")
        return f"@{mark}.parametrize({self._literal(names)}, {self._literal(rows)})\n"

    def _literal(self, value: object) -> str:
        return literal(value, self.habits.quote)

    def _cell(self, name: str, values: list[object]) -> str:
        """A literal where every row has the same value, and otherwise a parameter."""
        if len(set(map(self._literal, values))) == 1:
            return self._literal(values[0])
        reserved = {"pytest", "math", "re", "asyncio", "request", "self", *self._columns}
        reserved |= {item.binds for item in self.imports}
        if not is_plain_name(name) or name in reserved or hasattr(builtins, name):
            name = unused_name("value", reserved)
        self._columns[name] = values
        return name

    def _call(self, rows: Sequence[Row]) -> str:
        args = [[decode(value) for value in row.args] for row in rows]
        kwargs = [{key: decode(value) for key, value in row.kwargs.items()} for row in rows]
        names = positional_parameters(self._target.node)
        shared = min(map(len, args))
        parts = [
            self._cell(names[i].strip("_") if i < len(names) else "value", [a[i] for a in args])
            for i in range(shared)
        ]
        if any(len(values) > shared for values in args):
            parts.append("*" + self._cell("args", [tuple(values[shared:]) for values in args]))
        keys = [key for key in kwargs[0] if is_plain_name(key) and all(key in k for k in kwargs)]
        parts += [f"{key}={self._cell(key, [k[key] for k in kwargs])}" for key in keys]
        rest: list[object] = [{key: k[key] for key in k if key not in keys} for k in kwargs]
        if any(rest):
            parts.append("**" + self._cell("options", rest))
        call = f"{self._target.name}({', '.join(parts)})"
        if self._target.is_async:
            return f"{self.reference('asyncio', 'run')}({call})"
        return f"list({call})" if self._target.is_generator else call

    def _check(self, rows: Sequence[Row]) -> str:
        expects = [row.expect for row in rows]
        if isinstance(expects[0], Raises):
            return self._raising(rows, expects[0].error)
        kinds = dict(map(_comparison, rows))
        kind = "equal" if "equal" in kinds else next(iter(kinds))
        values = [
            decode(expect.value if isinstance(expect, Equals) else expect.operand)
            for expect in expects
            if not isinstance(expect, Raises)
        ]
        call = self._call(rows)
        expected = self._cell("expected", values) + kinds[kind] if kind != "is_nan" else ""
        return self.assertion(kind, call, expected)

    def _raising(self, rows: Sequence[Row], error: str) -> str:
        if needed := self._targets.error(rows[0].path, error):
            self.imports.add(needed)
        call = self._call(rows)
        messages = [row.expect.message for row in rows if isinstance(row.expect, Raises)]
        pattern = self._cell("message", [*messages]) if messages[0] else ""
        if re.search(r"[.^$*+?{}\[\]\\|()]", "".join(messages)):
            pattern = f"{self.reference('re', 'escape')}({pattern})"
        return self.expecting("raises", error, pattern, call)
