"""Writes observations as a test file."""

import ast
import io
import posixpath
import re
import tokenize
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import indent

from gates.languages.python.explore.calls import Call, ModuleStatement
from gates.languages.python.explore.contrasts import ContrastKind, Observation
from gates.languages.python.explore.layout import wrapped
from gates.languages.python.explore.naming import name_for
from gates.languages.python.explore.runs import ClassName
from gates.languages.python.explore.trees import first_name, parse, reads
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.imports import import_block, imported_by

_LITERAL_IMPORTS = {
    **dict.fromkeys(("date", "time", "datetime", "timedelta"), "datetime"),
    "Decimal": "decimal",
    "Fraction": "fractions",
}
_SIMPLE = ast.Name | ast.Call | ast.Attribute | ast.Subscript
_SINGLETONS = ("None", "True", "False")
_MESSAGE_WORDS = 8


def viewed(observation: Observation) -> str:
    observed, view = observation.call.observed, observation.contrast.view
    if view.startswith(("@.", "@[")) and not isinstance(
        ast.parse(observed, mode="eval").body, _SIMPLE
    ):
        observed = f"({observed})"
    return view.replace("@", observed)


def reproduction(observation: Observation) -> str:
    return legible(observation.call.setup + viewed(observation), double_quotes=False)


def legible(source: str, *, double_quotes: bool) -> str:
    """Escapes what would be invisible or would merge with its neighbour, and picks the quotes."""
    escaped = "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Mn", "Mc", "Cf") else char
        for char in source
    )
    lines = escaped.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(escaped).readline) if double_quotes else ():
        plain = re.fullmatch(r"(b?)'([^'\"\n]*)'", token.string)
        (row, start), (_, end) = token.start, token.end
        line = lines[row - 1] if plain else ""
        if plain and token.type == tokenize.STRING and not re.search(r"\bf['\"]", line):
            lines[row - 1] = f'{line[:start]}{plain[1]}"{plain[2]}"{line[end:]}'
    return "\n".join(lines)


@dataclass
class TestFileDraft:
    path: str  # where such a file would go
    module: str  # the one under test
    habits: Habits
    _bindings: list[ModuleStatement] = field(default_factory=list)
    _tests: dict[str, str] = field(default_factory=dict)

    @property
    def case_class(self) -> str:
        """The unittest class to write, or empty for plain functions."""
        subject = self.module.rpartition(".")[2].title().replace("_", "") + "Behavior"
        suffix = self.habits.class_suffix
        return (subject + suffix if suffix else f"Test{subject}") if self.habits.test_cases else ""

    def add(self, observation: Observation, taken: Sequence[str]) -> str | None:
        """The test's name as in its id. None if it can't be written, or can't share the file."""
        test = _Test(observation, bool(self.case_class))
        try:
            ast.parse(body := test.body())
        except (SyntaxError, ValueError):  # the code under test can spoil what the sandbox reports
            return None
        needed = [self._from_here(part, observation.call) for part in test.bindings]
        clash = any(_clash(new, old) for new in needed for old in self._bindings)
        if clash or (self.case_class and test.fixtures):
            return None
        self._bindings += [part for part in needed if part not in self._bindings]
        stem = name = name_for(observation)
        prefix = f"{self.case_class}::" if self.case_class else ""
        number = 1
        while prefix + name in taken:
            number += 1
            name = f"{stem}_{number}"
        arguments = "self" if self.case_class else ", ".join(test.fixtures)
        returns = " -> None" if self.habits.annotated else ""
        if self.habits.documented:
            body = f'"""Pin {stem.removeprefix("test_").replace("_", " ")}."""\n{body}'
        self._tests[name] = f"def {name}({arguments}){returns}:\n{_indented(body)}"
        return prefix + name

    def source(self) -> str:
        imports = [part.text for part in self._bindings if part.is_import]
        helpers = [part.text for part in self._bindings if not part.is_import]
        tests = list(self._tests.values())
        if self.case_class:
            imports.append("import unittest")
            methods = _indented("\n\n".join(tests))
            tests = [f"class {self.case_class}(unittest.TestCase):\n{methods}"]
        code = wrapped("\n\n\n".join([*helpers, *tests]))
        imports += ["from __future__ import annotations"] * self.habits.future_annotations
        items = [item for node in parse("\n".join(imports)).body for item in imported_by(node)]
        block = import_block(items, {self.module.partition(".")[0], "tests"})
        whole = f"{block.strip()}\n\n\n{code}\n".lstrip()
        return legible(whole, double_quotes=self.habits.quote == '"')

    def _from_here(self, binding: ModuleStatement, call: Call) -> ModuleStatement:
        relative = re.match(r"from (\.+)(\S*) (import .*)", binding.text)
        if not relative or posixpath.dirname(self.path) == call.scope.folder:
            return binding
        folder = posixpath.join(call.scope.folder, *[".."] * (len(relative[1]) - 1))
        target = posixpath.join(folder, relative[2].replace(".", "/"))
        parts = posixpath.relpath(target, posixpath.dirname(self.path) or ".").split("/")
        module = "." * (1 + parts.count("..")) + ".".join(p for p in parts if p.strip("."))
        return ModuleStatement(f"from {module} {relative[3]}", binding.names, binding.needs)


def _indented(block: str) -> str:
    return indent(block, "    ")


def _clash(one: ModuleStatement, other: ModuleStatement) -> bool:
    both_plain = all(re.fullmatch(r"import [\w.]+", part.text) for part in (one, other))
    return one != other and not both_plain and bool(one.names & other.names - {"*"})


class _Test:
    def __init__(self, observation: Observation, unittest: bool) -> None:
        self._observation, self._unittest = observation, unittest
        self.bindings = list(observation.call.preamble)
        self.fixtures = observation.call.fixtures

    def body(self) -> str:
        call = self._observation.call
        before, _, margin = call.setup.rpartition("\n")
        lines = f"{before}\n{indent(self._check(), margin)}".lstrip("\n")
        cleanup = _indented("\n".join(call.cleanup))
        return f"try:\n{_indented(lines)}\nfinally:\n{cleanup}" if cleanup else lines

    def _check(self) -> str:
        observation, head = self._observation, self._observation.head
        kind, observed = observation.contrast.kind, observation.call.observed
        if error := head.error:
            return f"{self._expecting('raises', error.kind, error.message)}\n    {observed}"
        if kind is ContrastKind.PRINTS:
            self.fixtures.append("capsys")
            return f"{observed}\nassert capsys.readouterr().out.endswith({head.printed!r})"
        expected = (
            (head.views or {}).get("@")
            if kind is ContrastKind.WARNS
            else observation.contrast.after
        )
        check = observed if expected is None else self._equals(viewed(observation), expected)
        for category, message in reversed(dict(reversed(head.warnings)).items()):
            check = f"{self._expecting('warns', category, message)}\n{_indented(check)}"
        return check

    def _equals(self, actual: str, expected: str) -> str:
        for name in sorted(reads(parse(expected)).intersection(_LITERAL_IMPORTS)):
            spelled = self._spelled((_LITERAL_IMPORTS[name], name))
            expected = re.sub(rf"(?<![\w.']){name}\(", f"{spelled}(", expected)
        if expected == "float('nan')":
            actual, expected = f"{self._spelled(('math', 'isnan'))}({actual})", "True"
        is_inexact = bool(re.fullmatch(r"-?\d+\.\d{7,}", expected))
        if is_inexact:
            expected = repr(round(float(expected), 8 + 4 * expected.startswith(("0.00", "-0.00"))))
        write = self._unittest_assertion if self._unittest else self._plain_assertion
        return write(actual, expected, is_inexact)

    def _unittest_assertion(self, actual: str, expected: str, is_inexact: bool) -> str:
        if expected == "None":
            return f"self.assertIsNone({actual})"
        method = "Is" if expected in _SINGLETONS else "AlmostEqual" if is_inexact else "Equal"
        return f"self.assert{method}({actual}, {expected})"

    def _plain_assertion(self, actual: str, expected: str, is_inexact: bool) -> str:
        if not isinstance(ast.parse(actual, mode="eval").body, _SIMPLE | ast.ListComp):
            if expected == "True":
                return f"assert {actual}"
            actual = f"({actual})"
        if is_inexact:
            expected = f"{self._spelled(('pytest', 'approx'))}({expected})"
        return f"assert {actual} {'is' if expected in _SINGLETONS else '=='} {expected}"

    def _expecting(self, what: str, kind: ClassName, message: str) -> str:
        """The start of the message is enough to tell this error from others of its class."""
        runs = re.findall(r"[A-Za-z][\w ,]*\w", message.partition("\n")[0])
        words = max(runs[:3], key=len, default="").split(" ")
        phrase = " ".join(words[:_MESSAGE_WORDS]).rstrip(",")
        name = self._spelled(kind)
        if self._unittest:
            regex, pattern = ("Regex", f", {phrase!r}") if phrase else ("", "")
            return f"with self.assert{what.title()}{regex}({name}{pattern}):"
        pattern = f", match={phrase!r}" if phrase else ""
        return f"with {self._spelled(('pytest', what))}({name}{pattern}):"

    def _spelled(self, home: ClassName) -> str:
        """How this test can refer to a name of some module, importing it if need be."""
        module, name = home
        if module in ("builtins", "__main__"):
            return name
        scope = self._observation.call.scope
        for statement, spelling in (
            (f"from {module} import {name}", name),
            (f"import {module}", f"{module}.{name}"),
        ):
            known = scope.providing([first_name(ast.parse(spelling, mode="eval").body)])
            if statement in [part.text for part in known]:
                break
        self.bindings.append(
            ModuleStatement(statement, frozenset({spelling.partition(".")[0]}), frozenset())
        )
        return spelling
