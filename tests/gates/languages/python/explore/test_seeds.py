import ast

import pytest

from gates.languages.python.explore.examples import from_docstrings, from_pages
from gates.languages.python.explore.existing import TestModule
from gates.languages.python.explore.seeds import public_imports
from tests.repos import source
from tests.workspaces import workspace_of


@pytest.fixture
def calls_of(tmp_path):
    def build(text, conftest=""):
        files = {"tests/test_it.py": text, "tests/conftest.py": conftest}
        return TestModule(workspace_of(tmp_path, files), "tests/test_it.py").calls(None)

    return build


def bodies(calls):
    """Without the comparisons, which the search drops unless an operator changed."""
    return [call.body for call in calls if " == " not in call.observed]


def test_each_check_keeps_only_the_statements_that_lead_to_it(calls_of):
    calls = calls_of("""
        from shop import Cart, price

        def test_both():
            cart = Cart()
            unrelated = price(9)
            cart.add("pen")
            assert cart.total == 3
    """)
    last = [call for call in calls if call.observed == "cart.total"][-1]
    assert last.body == "cart = Cart()\ncart.add('pen')\ncart.total"
    assert [part.text for part in last.preamble] == ["from shop import Cart"]


def test_parameters_are_written_into_the_call(calls_of):
    calls = calls_of("""
        import pytest
        from shop import price

        ROWS = [([1, "a"], {"tax": True}, 2), pytest.param([5], {}, 6, id="five")]

        @pytest.mark.parametrize("args, options, expected", ROWS)
        def test_price(args, options, expected):
            assert price(*args, **options) == expected
    """)
    assert bodies(calls) == ["price(1, 'a', tax=True)", "price(5)"]


def test_fixtures_become_set_up_and_clean_up(calls_of):
    conftest = """
        import pytest
        from shop import Till

        @pytest.fixture(params=["EUR", "USD"])
        def till(request):
            till = Till(request.param)
            yield till
            till.close()
    """
    call = calls_of("def test_empty(till):\n    assert till.total() is None\n", conftest)[-1]
    assert call.body == "till = Till('EUR')\ntill.total()"
    assert call.cleanup == ("till.close()",)
    assert [part.text for part in call.preamble] == ["from shop import Till"]


def test_a_unittest_method_does_without_self(calls_of):
    call = calls_of("""
        import unittest
        import shop

        class CartTest(unittest.TestCase):
            limit = 2

            def setUp(self):
                shop.reset()
                self.cart = shop.Cart(self.limit)

            def test_full(self):
                self.assertRaisesRegex(ValueError, "full", self.cart.add, "pen", count=3)
    """)[-1]
    assert call.setup + call.observed == (
        "shop.reset()\ncart = shop.Cart(2)\ncart.add('pen', count=3)"
    )


def test_loops_and_asserting_helpers_are_unrolled(calls_of):
    calls = calls_of("""
        from shop import price

        def check(count, expected=1):
            assert price(count) == expected

        def test_many():
            for count, expected in [(1, 2), (3, 4)]:
                check(count, expected)
            check(count=7)
    """)
    assert bodies(calls) == ["price(1)", "price(3)", "price(7)"]


def test_a_decorator_that_sets_the_scene_becomes_a_with_block(calls_of):
    calls = calls_of("""
        import pytest
        from freezegun import freeze_time
        from shop import age

        @pytest.mark.slow()
        @freeze_time("2020-02-02")
        def test_age():
            with pytest.raises(ValueError):
                age(2030)
    """)
    assert bodies(calls) == ["with freeze_time('2020-02-02'):\n    age(2030)"]


def test_a_lambda_that_only_names_options_is_applied(calls_of):
    calls = calls_of("""
        def test_it():
            show = lambda text: render(text, wide=True)
            assert show("a") == "b"
    """)
    assert bodies(calls) == ["render('a', wide=True)"]


def test_a_file_that_does_not_parse_gives_nothing(calls_of):
    assert calls_of("def test_it(:\n") == []


def test_doctests_and_readme_examples_import_from_the_outermost_package(tmp_path):
    module = '''
        def price(count):
            """
            >>> print(price(2))
            4
            """
    '''
    files = {
        "src/shop/__init__.py": "from .prices import price\n",
        "src/shop/prices.py": module,
        "README.md": "```python\nimport shop\nshop.price(3)\n```\n",
    }
    workspace = workspace_of(tmp_path, files)
    imports = public_imports(workspace, "src/shop/prices.py", "shop.prices")
    assert list(map(ast.unparse, imports)) == ["import shop", "from shop import price"]
    assert bodies(from_docstrings(source(module).encode(), imports)) == ["price(2)"]
    assert bodies(from_pages(workspace, ".", imports)) == ["shop.price(3)"]
