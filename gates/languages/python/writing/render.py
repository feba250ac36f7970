"""The text of a Python test, in the manner of the repository's own: pytest's or unittest's.

Nothing written here branches, so every line runs when the test passes. The formatter wraps lines.
"""

from collections.abc import Collection, Sequence
from textwrap import indent

from gates.languages.python.syntax.names import Imported
from gates.languages.python.writing.habits import Habits
from gates.languages.python.writing.imports import import_block

_LONGEST_NAME = 73
# For each comparison, how pytest and how unittest check an actual value {0} against {1}.
_ASSERTIONS = {
    "equal": ("assert {0} == {1}", "self.assertEqual({0}, {1})"),
    "is": ("assert {0} is {1}", "self.assertIs({0}, {1})"),
    "true": ("assert {0}", "self.assertTrue({0})"),
    "close": ("assert {0} == {1}", "self.assertAlmostEqual({0}, {1})"),
    "contains": ("assert {1} in {0}", "self.assertIn({1}, {0})"),
    "starts_with": ("assert {0}.startswith({1})", "self.assertTrue({0}.startswith({1}))"),
    "ends_with": ("assert {0}.endswith({1})", "self.assertTrue({0}.endswith({1}))"),
    "has_length": ("assert len({0}) == {1}", "self.assertEqual(len({0}), {1})"),
    "less_than": ("assert {0} < {1}", "self.assertLess({0}, {1})"),
    "greater_than": ("assert {0} > {1}", "self.assertGreater({0}, {1})"),
}


class TestRenderer:
    """Writes the parts of one test, and collects the imports that they need."""

    def __init__(self, habits: Habits, usual_imports: Collection[Imported] = ()) -> None:
        self.habits, self._usual_imports = habits, usual_imports
        self.imports: set[Imported] = set()

    def reference(self, module: str, name: str) -> str:
        """`module.name`, or the bare name if that is how the existing tests import it."""
        if module in ("builtins", "__main__"):
            return name
        is_bare = Imported(module, name) in self._usual_imports
        self.imports.add(Imported(module, name if is_bare else ""))
        return name if is_bare else f"{module}.{name}"

    def assertion(self, comparison: str, actual: str, expected: str = "") -> str:
        """For "close", `expected` may go on with the keyword arguments of `pytest.approx`."""
        in_unittest = self.habits.test_cases
        if comparison == "is_nan":
            comparison, actual = "true", f"{self.reference('math', 'isnan')}({actual})"
        elif comparison == "close" and in_unittest:
            expected = expected.replace("abs=", "delta=")
        elif comparison == "close":
            expected = f"{self.reference('pytest', 'approx')}({expected})"
        elif comparison in ("equal", "is") and expected in ("None", "True", "False"):
            if in_unittest and expected == "None":
                return f"self.assertIsNone({actual})"
            comparison = "is"
        return _ASSERTIONS[comparison][in_unittest].format(actual, expected)

    def expecting(self, verb: str, class_name: str, pattern: str, body: str) -> str:
        """A block that checks that `body` "raises" or "warns". `pattern` is source, or empty."""
        if self.habits.test_cases:
            check, keyword = f"self.assert{verb.title()}{pattern and 'Regex'}", ""
        else:
            check, keyword = self.reference("pytest", verb), "match="
        return f"with {check}({class_name}{pattern and f', {keyword}{pattern}'}):\n{indented(body)}"

    def function(self, name: str, parameters: Sequence[str], summary: str, body: str) -> str:
        habits = self.habits
        listed = "self" if habits.test_cases else ", ".join(parameters)
        docstring = f'"""{summary}."""\n' * habits.documented
        return f"def {name}({listed}){' -> None' * habits.annotated}:\n{indented(docstring + body)}"


class TestFileRenderer:
    """Gathers tests into a file, as methods of one class where the habit is unittest."""

    def __init__(self, habits: Habits, subject: str, own_packages: Collection[str]) -> None:
        self.habits, self._own_packages = habits, own_packages
        has_suffix = habits.class_suffix and subject[:1].isalpha()
        self._class_name = subject + habits.class_suffix if has_suffix else f"Test{subject}"
        self.imports: set[Imported] = set()
        self.helpers: list[str] = []
        self.tests: list[str] = []

    def name_in_id(self, function: str) -> str:
        return f"{self._class_name}::{function}" if self.habits.test_cases else function

    def text(self) -> str:
        imports, tests = set(self.imports), self.tests
        if self.habits.future_annotations:
            imports.add(Imported("__future__", "annotations"))
        if self.habits.test_cases:
            imports.add(Imported("unittest"))
            methods = indented("\n\n".join(tests))
            tests = [f"class {self._class_name}(unittest.TestCase):\n{methods}"]
        header = import_block(sorted(imports, key=lambda item: item.line), self._own_packages)
        return "\n\n\n".join([header.strip(), *self.helpers, *tests]).lstrip() + "\n"


def function_name(words: Sequence[str]) -> str:
    """`test_` and as many of the words as fit."""
    while len(words) > 1 and len("_".join(["test", *words])) > _LONGEST_NAME:
        words = words[:-1]
    return "_".join(["test", *(words or ["call"])])[:_LONGEST_NAME]


def indented(block: str) -> str:
    return indent(block, "    ")
