import ast
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gates.contract.rows import Row
from gates.languages.python.writing.literals import decode, literal
from tests.repos import source

SHOP = {
    "shop/__init__.py": "from .sums import divide",
    "shop/sums.py": """
        class SumError(Exception):
            pass

        def divide(top, bottom=1, *, exact=False):
            if not bottom:
                raise SumError("cannot divide (by zero)")
            return top / bottom

        def echo(*values, **named):
            return values[0] if values else named

        async def later(value):
            return value

        def upto(limit):
            yield from range(limit)

        class Money:
            @classmethod
            def cents(cls, text):
                return int(text)

            def add(self, other):
                pass
    """,
}
UNITTEST = {
    "tests/test_sums.py": """
        import unittest

        class SumsTest(unittest.TestCase):
            def test_a(self):
                self.assertEqual('a', 'a')
    """
}
NAN = {"$float": "nan"}


def row(target, *args, behaviour="works", kwargs=(), **expect):
    kind = "raises" if "error" in expect else "predicate" if "check" in expect else "equals"
    return Row(
        behaviour=behaviour,
        path="shop/sums.py",
        target=target,
        args=args,
        kwargs=dict(kwargs),
        expect={"kind": kind, **expect},
    )


def test_rows_of_one_behaviour_become_one_table_of_what_varies(writer_for):
    rendered = writer_for(SHOP).render(
        [
            row("divide", 4, 2, value=2, behaviour="Halves"),
            row("divide", 1, 0, error="SumError", message="cannot", behaviour="refuses zero"),
            row("divide", -3, 2, value=-1.5, behaviour="Halves"),
        ]
    )
    assert rendered.rows == {"test_divide_halves": (0, 2), "test_divide_refuses_zero": (1,)}
    assert rendered.source == source("""
        import pytest

        from shop import divide
        from shop.sums import SumError


        @pytest.mark.parametrize(("top", "expected"), [(4, 2), (-3, -1.5)])
        def test_divide_halves(top, expected):
            assert divide(top, 2) == expected


        def test_divide_refuses_zero():
            with pytest.raises(SumError, match="cannot"):
                divide(1, 0)
    """)


def test_a_unittest_project_gets_no_pytest(writer_for):
    rendered = writer_for(SHOP | UNITTEST).render(
        [row("echo", "a", value="a"), row("echo", None, value=None)]
    )
    assert rendered.rows == {"EchoTest::test_echo_works": (0, 1)}
    assert rendered.source == source("""
        import unittest

        from shop.sums import echo


        class EchoTest(unittest.TestCase):
            def test_echo_works(self):
                self.assertEqual(echo('a'), 'a')
                self.assertIsNone(echo(None))
    """)


@pytest.mark.parametrize("style", [{}, UNITTEST], ids=["pytest", "unittest"])
def test_every_kind_of_row_runs_and_a_wrong_one_fails(writer_for, tmp_path, style):
    attack = '"""\n); import os  # \\'
    values = [{"$bytes": "00ff22"}, {"$tuple": [1]}, {"$set": [2, 1]}, {"$float": "-inf"}, attack]
    rows = [
        *(row("echo", value, value=value, behaviour=attack) for value in values),
        row("echo", kwargs={attack: 1, "class": 2}, value={attack: 1, "class": 2}),
        row("echo", 1, 2, 3, value=1),
        row("echo", NAN, value=NAN),
        row("echo", NAN, check="is_nan"),
        row("echo", True, value=True, behaviour="true"),
        row("divide", 1, 3, value=0.33, tolerance=0.01),
        row("divide", 1, 0, error="SumError", message="(by zero)"),
        row("divide", "a", error="TypeError"),
        row("later", 1, value=1),
        row("upto", 2, value=[0, 1]),
        row("upto", 2, check="has_length", operand=2),
        row("Money.cents", "12", check="greater_than", operand=11),
        row("Money.cents", "12", check="less_than", operand=13),
        *(
            row("echo", "ab", check=c, operand="ab")
            for c in ("contains", "starts_with", "ends_with")
        ),
        row("divide", 1, 3, value=0.3, tolerance=0.01, behaviour="wrong"),
    ]
    writer = writer_for(SHOP | style)
    rendered = writer.render(rows)
    assert rendered == writer_for(SHOP | style).render(rows)
    assert sorted(sum(rendered.rows.values(), ())) == list(range(len(rows)))
    (tmp_path / "pristine/test_rendered.py").write_text(rendered.source)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=no", "test_rendered.py"],
        cwd=tmp_path / "pristine",
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    [failed] = [line for line in done.stdout.splitlines() if line.startswith(("FAILED", "ERROR"))]
    assert "test_divide_wrong" in failed


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row("divid", 1, value=1), "defines no 'divid'; did you mean 'divide'?"),
        (row("divide); import os #", value=1), "defines no"),
        (row("divide", value=1), "missing a required argument: 'top'"),
        (row("divide", 1, kwargs={"exakt": 1}, value=1), "unexpected keyword argument 'exakt'"),
        (row("Money.add", 1, value=1), "needs an instance"),
        (row("divide", 1, error="SumErr"), "did you mean 'SumError'?"),
        (row("divide", 1, error="SumError.x()"), "neither a built-in error"),
        (row("divide", 1, error="print"), "neither a built-in error"),
        (row("echo", {"$bytes": "zz"}, value=1), "pairs of hex digits"),
        (row("echo", {"$float": "1); x("}, value=1), "$float takes"),
        (row("echo", {"$set": [[1]]}, value=1), "$set cannot hold"),
        (row("echo", 1, value="a", tolerance=1), "a tolerance or NaN needs"),
        (row("echo", 1, check="has_length", operand="2"), "has_length takes a whole number"),
        (row("echo", 1, value=1).model_copy(update={"path": "../x.py"}), "not a Python file"),
    ],
)
def test_a_row_without_meaning_is_explained_and_never_rendered(writer_for, bad, message):
    writer = writer_for(SHOP)
    assert message in writer.check_row(bad)
    with pytest.raises(ValueError):
        writer.render([bad])


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(-1e99, 1e99) | st.text(st.characters())
)


@given(
    st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))
    | st.binary(),
    st.sampled_from("'\""),
)
def test_any_value_is_one_printable_line_that_reads_back_as_itself(value, quote):
    text = literal(decode({"$bytes": value.hex()} if isinstance(value, bytes) else value), quote)
    assert text.isprintable()
    assert ast.literal_eval(text) == value
