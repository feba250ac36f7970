"""Data rows as a test file. Values become literals, and names are checked against the source."""

import builtins
import re
import unicodedata
from collections.abc import Collection, Sequence

from gates.contract.rows import Equals, Predicate, Raises, RenderedRows, Row
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.imports import Imported, import_block
from gates.languages.python.writing.literals import annotation, decode, holds_nan, is_nan, literal
from gates.languages.python.writing.names import unused_name, words
from gates.languages.python.writing.targets import Targets, is_plain_name, positional_parameters

_WIDTH = 88
_LONGEST_NAME = 68

# By comparison: how pytest and how unittest say it.
_ASSERTIONS = {
    "equal": ("assert {call} == {value}", "self.assertEqual({call}, {value})"),
    "is": ("assert {call} is {value}", "self.assertIs({call}, {value})"),
    "close": (
        "assert {call} == pytest.approx({value}, {options})",
        "self.assertAlmostEqual({call}, {value}, {options})",
    ),
    "is_nan": ("assert math.isnan({call})", "self.assertTrue(math.isnan({call}))"),
    "contains": ("assert {value} in {call}", "self.assertIn({value}, {call})"),
    "starts_with": (
        "assert {call}.startswith({value})",
        "self.assertTrue({call}.startswith({value}))",
    ),
    "ends_with": ("assert {call}.endswith({value})", "self.assertTrue({call}.endswith({value}))"),
    "has_length": ("assert len({call}) == {value}", "self.assertEqual(len({call}), {value})"),
    "less_than": ("assert {call} < {value}", "self.assertLess({call}, {value})"),
    "greater_than": ("assert {call} > {value}", "self.assertGreater({call}, {value})"),
}


def render(
    rows: Sequence[Row], targets: Targets, habits: Habits, own_packages: Collection[str]
) -> RenderedRows:
    groups: dict[tuple[object, ...], list[int]] = {}
    for index, row in enumerate(rows):
        key = (row.path, row.target, _test_name(row), _comparison(row))
        groups.setdefault(key, []).append(index)
    suite = _suite_name(rows[0].target, habits) if rows and habits.test_cases else ""
    imports = {Imported("__future__", "annotations")} if habits.future_annotations else set()
    names: set[str] = set()
    tests, rows_by_test = [], {}
    for indexes in _joined(groups):
        name = unused_name(_test_name(rows[indexes[0]]), names)
        names.add(name)
        test = _Test([rows[index] for index in indexes], targets, habits)
        tests.append(test.text(name))
        imports |= test.imports
        rows_by_test[f"{suite}::{name}" if suite else name] = tuple(indexes)
    if suite:
        imports.add(Imported("unittest"))
        methods = re.sub(r"(?m)^(?=.)", "    ", "\n".join(tests))
        tests = [f"class {suite}(unittest.TestCase):\n{methods}"]
    header = import_block(sorted(imports, key=lambda item: item.line), own_packages)
    return RenderedRows(source="\n\n".join([header, *tests]) if tests else "", rows=rows_by_test)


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
        options = [f"abs={expect.tolerance!r}"] * bool(expect.tolerance)
        return "close", ", ".join(options + ["nan_ok=True"] * holds_nan(value))
    return ("is" if value is None or isinstance(value, bool) else "equal"), ""


def _plain_words(text: str) -> list[str]:
    unaccented = unicodedata.normalize("NFKD", text.replace("'", "")).encode("ascii", "ignore")
    return re.findall(r"[a-z0-9]+", unaccented.decode().lower())


def _test_name(row: Row) -> str:
    subject = words(row.target.rpartition(".")[2])
    said = _plain_words(row.behaviour)
    said = said[1:] if said[:1] == ["test"] else said
    if "".join(subject) not in "".join(said):
        said = subject + said
    while len(said) > 1 and len("_".join(said)) > _LONGEST_NAME:
        said.pop()
    return "_".join(["test", *(said or ["call"])])[: _LONGEST_NAME + len("test_")]


def _suite_name(target: str, habits: Habits) -> str:
    subject = "".join(map(str.capitalize, words(target.partition(".")[0])))
    if habits.class_suffix and subject[:1].isalpha():
        return subject + habits.class_suffix
    return f"Test{subject}"


class _Test:
    """One test function. What varies between its rows becomes a parameter."""

    def __init__(self, rows: Sequence[Row], targets: Targets, habits: Habits) -> None:
        self._rows, self._targets, self._habits = rows, targets, habits
        self._target = targets.target(rows[0])
        self._columns: dict[str, list[object]] = {}
        self.imports = {self._target.imported}

    def text(self, name: str) -> str:
        habits = self._habits
        if habits.test_cases:
            body = [line for row in self._rows for line in self._statements([row])]
            parameters = ["self"]
        else:
            body = self._statements(self._rows)
            parameters = [self._parameter(column) for column in self._columns]
        if habits.documented:
            sentence = " ".join(_plain_words(self._rows[0].behaviour)).capitalize()
            body.insert(0, f'"""{sentence or self._target.name}."""')
        head = f"def {name}({', '.join(parameters)}){' -> None' * habits.annotated}:\n"
        return self._table() + head + "".join(f"    {line}\n" for line in body)

    def _parameter(self, column: str) -> str:
        if not self._habits.annotated:
            return column
        kind = annotation(self._columns[column])
        if kind == "Any":
            self.imports.add(Imported("typing", "Any"))
        return f"{column}: {kind}"

    def _table(self) -> str:
        if not self._columns:
            return ""
        self.imports.add(Imported("pytest"))
        names: object = tuple(self._columns)
        rows: list[object] = list(zip(*self._columns.values(), strict=True))
        if len(self._columns) == 1:
            [(names, rows)] = self._columns.items()
        elif self._habits.names_in_one_string:
            names = ", ".join(self._columns)
        heading, table = self._literal(names), self._literal(rows)
        if len(line := f"@pytest.mark.parametrize({heading}, {table})") <= _WIDTH:
            return f"{line}\n"
        if len(table) + len("    ,") > _WIDTH:
            table = "[\n" + "".join(f"        {self._literal(row)},\n" for row in rows) + "    ]"
        return f"@pytest.mark.parametrize(\n    {heading},\n    {table},\n)\n"

    def _literal(self, value: object) -> str:
        return literal(value, self._habits.quote)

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
            self.imports.add(Imported("asyncio"))
            return f"asyncio.run({call})"
        return f"list({call})" if self._target.is_generator else call

    def _statements(self, rows: Sequence[Row]) -> list[str]:
        expects = [row.expect for row in rows]
        if isinstance(expects[0], Raises):
            return self._raising(rows, expects[0].error)
        in_unittest = self._habits.test_cases
        kinds = dict(map(_comparison, rows))
        kind = "equal" if "equal" in kinds else next(iter(kinds))
        values = [
            decode(expect.value if isinstance(expect, Equals) else expect.operand)
            for expect in expects
            if not isinstance(expect, Raises)
        ]
        call, options = self._call(rows), kinds[kind]
        value = self._cell("expected", values) if kind != "is_nan" else ""
        if kind == "is_nan":
            self.imports.add(Imported("math"))
        elif kind == "close" and in_unittest:
            options = options.replace("abs=", "delta=")
        elif kind == "close":
            self.imports.add(Imported("pytest"))
        elif (kind, value, in_unittest) == ("is", "None", True):
            return [f"self.assertIsNone({call})"]
        return [_ASSERTIONS[kind][in_unittest].format(call=call, value=value, options=options)]

    def _raising(self, rows: Sequence[Row], error: str) -> list[str]:
        if needed := self._targets.error(rows[0].path, error):
            self.imports.add(needed)
        call = self._call(rows)
        messages = [row.expect.message for row in rows if isinstance(row.expect, Raises)]
        pattern = self._cell("message", [*messages]) if messages[0] else ""
        if re.search(r"[.^$*+?{}\[\]\\|()]", "".join(messages)):
            self.imports.add(Imported("re"))
            pattern = f"re.escape({pattern})"
        if self._habits.test_cases:
            check = (
                f"assertRaisesRegex({error}, {pattern})" if pattern else f"assertRaises({error})"
            )
            return [f"with self.{check}:", f"    {call}"]
        self.imports.add(Imported("pytest"))
        return [f"with pytest.raises({error}{pattern and f', match={pattern}'}):", f"    {call}"]
