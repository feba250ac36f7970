"""The `TestEditor` for Python."""

import ast
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent

from pydantic import JsonValue

from gates.contract.probes import LONGEST_REPORT, MARK, Result, Site, as_pattern
from gates.languages.python.syntax.names import Imported, bound, imported_by, is_test_case
from gates.languages.python.syntax.source import Function, Source, dotted, last_line, read
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.render import TestRenderer
from gates.values import TestFile

_OBSERVING = """\
_results = []
for _input in {inputs}:
    try:
        _results.append(_testwright_value(CALL))
    except (Exception, SystemExit) as _error:
        _results.append(_testwright_error(_error))
_testwright_report(_results, {is_varied})"""

# This runs on the repository's Python.
_HELPERS = f"""

def _testwright_value(value):
    import ast, re
    text = repr(value)
    try:
        if ast.literal_eval(text) == value:
            if isinstance(value, set) and value:
                text = "{{" + ", ".join(sorted(map(repr, value))) + "}}"
            return {{"value": text}}
    except Exception:
        pass
    steady = re.sub(r" at 0x[0-9a-fA-F]+", "", text)
    return {{"value": repr(steady), "view": "repr(@)", "is_opaque": steady != text}}


def _testwright_error(error):
    import re
    message = re.sub(r" at 0x[0-9a-fA-F]+", "", str(error)).strip().partition("\\n")[0][:200]
    return {{"error": type(error).__name__, "module": type(error).__module__, "message": message}}


def _testwright_report(results, is_varied):
    import json, zlib
    hashes = ["%08x" % zlib.crc32(json.dumps(each).encode()) for each in results]
    said = results[0]
    if is_varied:
        said = "".join(("e" if "error" in r else "v") + h[:3] for r, h in zip(results, hashes))
    elif len(json.dumps(said, ensure_ascii=False)) > {LONGEST_REPORT}:
        said = {{"value": said.get("value", "")[:250] + "... #" + hashes[0], "is_opaque": True}}
    text = json.dumps(said, ensure_ascii=False).encode(errors="replace").decode()
    raise AssertionError("{MARK}" + text + "{MARK}")
"""

_Edit = tuple[int, int, str]


@dataclass(frozen=True)
class _Found:
    source: Source
    statement: ast.Expr
    call: ast.expr
    vary: ast.Call | None

    def text(self, instead_of_vary: str = "") -> str:
        start, end = self.source.span(self.call)
        if not (self.vary and instead_of_vary):
            return self.source.between(start, end)
        first, last = self.source.span(self.vary)
        return self.source.between(start, first) + instead_of_vary + self.source.between(last, end)

    def replaced_by(self, template: str, call: str) -> _Edit:
        """The call is put in last, since indenting it would change a string of several lines."""
        margin = self.source.margin(self.statement.lineno)
        before, _, after = indent(template, margin).removeprefix(margin).rpartition("CALL")
        return *self.source.span(self.statement), before + call + after


class PythonEditor:
    def sites(self, file: TestFile) -> list[Site]:
        return [
            Site(each.statement.lineno, each.text(), _examples(each.vary) if each.vary else ())
            for each in _find(read(file.content))
        ]

    def observing(self, file: TestFile, inputs: Mapping[int, Sequence[JsonValue]]) -> TestFile:
        edits = []
        for each in _find(read(file.content)):
            given = inputs.get(each.statement.lineno)
            template = _OBSERVING.format(inputs=ascii([*(given or [0])]), is_varied=bool(given))
            edits.append(each.replaced_by(template, f"({each.text('_input')})"))
        return _edited(file, [*edits, (len(file.content), len(file.content), _HELPERS)])

    def with_inputs(self, file: TestFile, inputs: Mapping[int, JsonValue]) -> TestFile:
        edits = (
            (*each.source.span(each.vary), repr(inputs[each.statement.lineno]))
            for each in _find(read(file.content))
            if each.vary and each.statement.lineno in inputs
        )
        return _edited(file, edits)

    def asserting(self, file: TestFile, result: Result, unlike: Result) -> TestFile:
        source = read(file.content)
        (found,) = _find(source)
        suites = (node for node in source.tree.body if isinstance(node, ast.ClassDef))
        in_test_case = any(
            is_test_case(suite) and suite.lineno < found.statement.lineno <= last_line(suite)
            for suite in suites
        )
        test, call = TestRenderer(Habits(test_cases=in_test_case)), found.text()
        is_bare = isinstance(found.call, ast.Call | ast.Name | ast.Attribute | ast.Subscript)
        if not is_bare or ("\n" in call and not _parses(call)):
            call = f"({call})"
        if result.error:
            if not all(map(str.isidentifier, [result.error, *result.module.split(".")])):
                raise ValueError("the error has no name that a test could import")
            if result.module != "builtins":
                test.imports.add(Imported(result.module, result.error))
            pattern = repr(as_pattern(result.message)) if unlike.error else ""
            check = test.expecting("raises", result.error, pattern, "\0")
        else:
            view, value = _distinct(result, unlike)
            check = test.assertion("equal", view.replace("@", "\0"), value)
        before, _, after = check.partition("\0")
        margin = source.margin(found.statement.lineno)
        text = before.replace("\n", f"\n{margin}") + call + after
        return _edited(
            file, [*_importing(source, test.imports), (*source.span(found.statement), text)]
        )

    def with_rows(
        self, file: TestFile, lines: range, count: int, keep: Collection[int]
    ) -> TestFile | None:
        source = read(file.content)
        tests = (node for node in ast.walk(source.tree) if isinstance(node, Function))
        match [mark for test in tests if test.lineno in lines for mark in test.decorator_list]:
            case [ast.Call(func, [_, ast.List(rows) | ast.Tuple(rows)], [])] if len(rows) == count:
                if not dotted(func).endswith("parametrize"):
                    return None
            case _:
                return None
        edits = []
        for row in (row for number, row in enumerate(rows) if number not in keep):
            start, end = source.starts[row.lineno - 1], source.starts[last_line(row)]
            if source.between(start, end).strip() != source.segment(row) + ",":
                return None
            edits.append((start, end, ""))
        return _edited(file, edits)


def _calls(node: ast.AST, name: str) -> list[ast.Call]:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == name]


def _find(source: Source) -> list[_Found]:
    statements = {node.value: node for node in ast.walk(source.tree) if isinstance(node, ast.Expr)}
    found = []
    for call in _calls(source.tree, "observe"):
        varies = _calls(call, "vary")
        if call not in statements or len(call.args) != 1 or len(varies) > 1:
            raise ValueError(
                f"line {call.lineno}: `observe` is a statement with one argument, and at most one "
                "`vary` in it"
            )
        found.append(_Found(source, statements[call], call.args[0], next(iter(varies), None)))
    return found


def _examples(vary: ast.Call) -> tuple[JsonValue, ...]:
    try:
        if vary.args:
            return tuple(json.loads(json.dumps(ast.literal_eval(each))) for each in vary.args)
    except (ValueError, TypeError):
        pass
    raise ValueError(f"line {vary.lineno}: `vary` takes literal texts, numbers, lists and dicts")


def _parses(expression: str) -> bool:
    try:
        return bool(read(expression.encode()))
    except ValueError:
        return False


def _distinct(result: Result, unlike: Result) -> tuple[str, str]:
    """The view and its value. `1 == 1.0`, and dicts in another order are equal too."""
    try:
        value = ast.literal_eval(result.value)
    except (ValueError, SyntaxError, TypeError):
        raise ValueError("its value is no literal") from None
    if result.view != "@":
        return "repr(@)", repr(value)
    try:
        is_equal = unlike.view == "@" and value == ast.literal_eval(unlike.value)
    except (ValueError, SyntaxError, TypeError):
        is_equal = False
    return ("repr(@)", repr(result.value)) if is_equal else ("@", result.value)


def _importing(source: Source, needed: Collection[Imported]) -> list[_Edit]:
    known = {name for node in source.tree.body for name in bound(node)}
    lines = "".join(sorted(f"{item.line}\n" for item in needed if item.binds not in known))
    imports = (node for node in source.tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    future = [n for n in imports if any(i.module == "__future__" for i in imported_by(n))]
    place = source.starts[last_line(future[-1]) if future else source.header_end]
    return [(place, place, lines)]


def _edited(file: TestFile, edits: Iterable[_Edit]) -> TestFile:
    content = file.content
    for start, end, text in sorted(edits, reverse=True):
        content = content[:start] + text.encode(errors="backslashreplace") + content[end:]
    return TestFile(path=file.path, content=content)
