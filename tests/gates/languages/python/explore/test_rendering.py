import sys

import pytest

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.contrasts import Contrast, ContrastKind, Observation
from gates.languages.python.explore.nodes import snippet
from gates.languages.python.explore.rendering import ObservedTests
from gates.languages.python.explore.runs import CallResult, Raised
from gates.languages.python.writing.habits import Habits

MODULE = "import warnings\nfrom fractions import Fraction\nfrom .data import SIZES"
OLD = (("builtins", "DeprecationWarning"), "too old")
ZERO = Raised(kind=("builtins", "ZeroDivisionError"), message="by zero", at=None, deliberate=True)


def observed(body, after="", kind=ContrastKind.VALUE, module=MODULE, cleanup=(), **head):
    call = Call.of(body, ModuleScope(snippet(module).body, "tests/test_it.py"), cleanup=cleanup)
    contrast = Contrast(kind, "before", after)
    return Observation(call, "base", contrast, CallResult(**head), CallResult(), frozenset())


def written(observation, path="tests/test_new.py", **habits):
    file = ObservedTests(path, "shop", Habits(**habits))
    return file.add(observation, []), file.text()


@pytest.mark.parametrize("in_unittest", [False, True])
@pytest.mark.parametrize(
    ("observation", "in_pytest_words", "in_unittest_words"),
    [
        (observed("abs(-2)", "2"), "assert abs(-2) == 2", "assertEqual(abs(-2), 2)"),
        (observed("{}.get(1)", "None"), "get(1) is None", "assertIsNone({}.get(1))"),
        (observed("abs(1) < 2", "True"), "assert abs(1) < 2\n", "assertIs(abs(1) < 2, True)"),
        (observed("abs(3) < 2", "False"), "(abs(3) < 2) is False", "assertIs(abs(3) < 2, False)"),
        (observed("abs(1 / 3)", repr(1 / 3)), "approx(0.33333333)", "assertAlmostEqual("),
        (observed("float('nan')", "float('nan')"), "assert math.isnan(", "assertTrue(math.isnan("),
        (observed("Fraction(2, 4)", "Fraction(1, 2)"), "== Fraction(1, 2)", ", Fraction(1, 2))"),
        (observed("abs(2)", "Decimal('2')"), "== decimal.Decimal('2')", ", decimal.Decimal('2'))"),
        (observed("str('e\\u0301')", "'e\u0301'"), "== 'e\\u0301'", ", 'e\\u0301')"),
        (
            observed("divmod(1, 0)", kind=ContrastKind.REJECTS, error=ZERO),
            "pytest.raises(ZeroDivisionError, match='by zero')",
            "assertRaisesRegex(ZeroDivisionError, 'by zero')",
        ),
        (
            observed("warnings.warn('too old', DeprecationWarning)", "None", warnings=[OLD]),
            "pytest.warns(DeprecationWarning, match='too old')",
            "assertWarnsRegex(DeprecationWarning, 'too old')",
        ),
        (observed("a = [1]\nlen(a)", "1", cleanup=["a.clear()"]), "finally:", "finally:"),
    ],
)
def test_each_result_becomes_a_passing_test_whose_lines_all_run(
    observation, in_pytest_words, in_unittest_words, in_unittest
):
    name, text = written(observation, test_cases=in_unittest)
    assert (in_unittest_words if in_unittest else in_pytest_words) in text
    assert ("pytest" in text) <= (not in_unittest)
    ran, namespace = set(), {}

    def trace(frame, event, _):
        if frame.f_code.co_filename == "<written>":
            ran.add(frame.f_lineno)
            return trace
        return None

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        exec(compile(text, "<written>", "exec"), namespace)
        eval(name.replace("::", "().") + "()", namespace)
    finally:
        sys.settrace(earlier)
    unrun = {line.strip() for number, line in enumerate(text.split("\n"), 1) if number not in ran}
    assert unrun <= {"", "finally:"}


def test_printed_text_needs_pytest():
    prints = observed("print(1)", kind=ContrastKind.PRINTS, printed="1\n")
    expected = "(capsys):\n    print(1)\n    assert capsys.readouterr().out.endswith('1\\n')\n"
    assert written(prints)[1].endswith(expected)
    assert written(prints, test_cases=True)[0] is None


def test_a_relative_import_follows_the_file_to_its_folder():
    text = written(observed("len(SIZES)", "2"), "tests/unit/test_new.py")[1]
    assert text.startswith("from ..data import SIZES\n")


def test_a_test_that_gives_a_name_another_meaning_is_left_out():
    file = ObservedTests("tests/test_new.py", "shop", Habits())
    first = file.add(observed("f()", "1", module="from a import f"), [])
    assert file.add(observed("f()", "1", module="from b import f"), [first]) is None
    assert file.add(observed("f()", "1", module="from a import f"), [first]) == f"{first}_2"


def test_a_result_that_is_not_python_is_left_out():
    assert written(observed("abs(1)", "<spoiled"))[0] is None
