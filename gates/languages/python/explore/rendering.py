"""Turns observations into tests: what to assert, and which imports and helpers to bring."""

import ast
import posixpath
import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from textwrap import indent

from gates.languages.python.explore.calls import ModuleStatement
from gates.languages.python.explore.contrasts import ContrastKind, Observation
from gates.languages.python.explore.naming import name_as_before, name_for
from gates.languages.python.explore.nodes import expression, reads, snippet
from gates.languages.python.explore.runs import ClassName
from gates.languages.python.syntax.names import imported_by, unused_name
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.render import TestFileRenderer, TestRenderer, indented

_LITERAL_IMPORTS = {
    **dict.fromkeys(("date", "time", "datetime", "timedelta"), "datetime"),
    "Decimal": "decimal",
    "Fraction": "fractions",
}
_NEEDS_NO_BRACKETS = ast.Name | ast.Call | ast.Attribute | ast.Subscript | ast.ListComp
_MESSAGE_WORDS = 8


def reproduction(observation: Observation) -> str:
    return _with_marks_escaped(observation.call.setup + _actual(observation))


class ObservedTests:
    """A test file at `path` for the observations of one module."""

    def __init__(self, path: str, module: str, habits: Habits) -> None:
        self._folder = posixpath.dirname(path)
        subject = module.rpartition(".")[2].title().replace("_", "") + "Behavior"
        self._file = TestFileRenderer(habits, subject, {module.partition(".")[0], "tests"})
        self._statements: list[ModuleStatement] = []

    def add(
        self, observation: Observation, taken: Collection[str], *, of_base: bool = False
    ) -> str | None:
        """The test's name as in its id. None if it can't be written, or can't share the file.

        It asserts the head's result, or with `of_base` the base's.
        """
        call, file = observation.call, self._file
        test = TestRenderer(file.habits, call.scope.imports)
        fixtures = call.fixtures + ["capsys"] * (observation.contrast.kind is ContrastKind.PRINTS)
        body = _body(observation, (_check_of_base if of_base else _check)(observation, test))
        own = [ModuleStatement(i.line, frozenset({i.binds}), frozenset()) for i in test.imports]
        needed = [self._moved_here(part, call.scope.folder) for part in (*call.preamble, *own)]
        clashes = any(_clash(new, old) for new in needed for old in self._statements)
        # The code under test can spoil what the sandbox reports, so the result may not parse.
        is_valid = all(snippet(text).body for text in (body, *(part.text for part in own)))
        if clashes or (file.habits.test_cases and fixtures) or not is_valid:
            return None
        self._statements += [part for part in needed if part not in self._statements]
        file.imports.update(*(imported_by(snippet(part.text)) for part in needed))
        file.helpers = [part.text for part in self._statements if not part.is_import]
        wanted = name_as_before(observation) if of_base else name_for(observation)
        name = unused_name(wanted, {other.rpartition("::")[2] for other in taken})
        summary = f"Pin {wanted.removeprefix('test_').replace('_', ' ')}"
        file.tests.append(test.function(name, fixtures, summary, body))
        return file.name_in_id(name)

    def text(self) -> str:
        return _with_marks_escaped(self._file.text())

    def _moved_here(self, statement: ModuleStatement, origin: str) -> ModuleStatement:
        """A relative import from the folder `origin`, rewritten for this file's folder."""
        relative = re.match(r"from (\.+)(\S*) (import .*)", statement.text)
        if not relative or self._folder == origin:
            return statement
        target = posixpath.join(origin, *[".."] * (len(relative[1]) - 1), *relative[2].split("."))
        parts = posixpath.relpath(target or ".", self._folder or ".").split("/")
        module = "." * (1 + parts.count("..")) + ".".join(p for p in parts if p.strip("."))
        return replace(statement, text=f"from {module} {relative[3]}")


def _clash(one: ModuleStatement, other: ModuleStatement) -> bool:
    both_plain = all(re.fullmatch(r"import [\w.]+", part.text) for part in (one, other))
    return one != other and not both_plain and bool(one.names & other.names - {"*"})


def _with_marks_escaped(source: str) -> str:
    """A reader cannot see a combining mark or a format character, so each becomes an escape."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Mn", "Mc", "Cf") else char
        for char in source
    )


def _actual(observation: Observation) -> str:
    observed, view = observation.call.observed, observation.contrast.view
    is_bare = isinstance(expression(observed), _NEEDS_NO_BRACKETS) or view[:2] not in ("@.", "@[")
    return view.replace("@", observed if is_bare else f"({observed})")


def _body(observation: Observation, check: str) -> str:
    before, _, margin = observation.call.setup.rpartition("\n")
    lines = f"{before}\n{indent(check, margin)}".lstrip("\n")
    cleanup = indented("\n".join(observation.call.cleanup))
    return f"try:\n{indented(lines)}\nfinally:\n{cleanup}" if cleanup else lines


def _check(observation: Observation, test: TestRenderer) -> str:
    head, contrast, check = observation.head, observation.contrast, observation.call.observed
    if head.error:
        return _expecting(test, "raises", head.error.kind, head.error.message, check)
    if contrast.kind is ContrastKind.PRINTS:
        printed = test.assertion("ends_with", "capsys.readouterr().out", repr(head.printed))
        return f"{check}\n{printed}"
    is_warning = contrast.kind is ContrastKind.WARNS
    if expected := (head.views or {}).get("@") if is_warning else contrast.after:
        check = _equality(test, _actual(observation), expected)
    for category, message in reversed(dict(reversed(head.warnings)).items()):
        check = _expecting(test, "warns", category, message, check)
    return check


def _check_of_base(observation: Observation, test: TestRenderer) -> str:
    base, contrast, call = observation.other, observation.contrast, observation.call.observed
    if base.error:
        return _expecting(test, "raises", base.error.kind, base.error.message, call)
    if contrast.kind is ContrastKind.PRINTS:
        return f"{call}\n{test.assertion('equal', 'capsys.readouterr().out', repr(base.printed))}"
    if contrast.kind is ContrastKind.WARNS:
        recording = f"with {test.reference('warnings', 'catch_warnings')}(record=True) as seen:"
        always = f"{test.reference('warnings', 'simplefilter')}('always')"
        said = repr([message for _, message in base.warnings])
        check = test.assertion("equal", "[str(each.message) for each in seen]", said)
        return f"{recording}\n{indented(always)}\n{indented(call)}\n{check}"
    views = base.views or {}
    if not (view := contrast.view if contrast.view in views else next(iter(views), "")):
        return call
    seen = replace(observation, contrast=replace(contrast, view=view))
    return _equality(test, _actual(seen), views[view])


def _equality(test: TestRenderer, actual: str, expected: str) -> str:
    for name in sorted(reads(snippet(expected)).intersection(_LITERAL_IMPORTS)):
        reference = test.reference(_LITERAL_IMPORTS[name], name)
        expected = re.sub(rf"(?<![\w.']){name}\(", f"{reference}(", expected)
    if expected == "float('nan')":
        return test.assertion("is_nan", actual)
    if not test.habits.test_cases and not isinstance(expression(actual), _NEEDS_NO_BRACKETS):
        if expected == "True":
            return test.assertion("true", actual)
        actual = f"({actual})"
    if re.fullmatch(r"-?\d+\.\d{7,}", expected):
        digits = 12 if expected.startswith(("0.00", "-0.00")) else 8
        return test.assertion("close", actual, repr(round(float(expected), digits)))
    return test.assertion("equal", actual, expected)


def _expecting(test: TestRenderer, verb: str, kind: ClassName, message: str, body: str) -> str:
    """A few plain words of the message are enough to tell it from others of its class."""
    phrases = re.findall(r"[A-Za-z][\w ,]*\w", message.partition("\n")[0])
    words = max(phrases[:3], key=len, default="").split(" ")
    phrase = " ".join(words[:_MESSAGE_WORDS]).rstrip(",")
    return test.expecting(verb, test.reference(*kind), phrase and repr(phrase), body)
