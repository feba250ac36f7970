import pytest

from gates.languages.python.syntax.names import Naming
from gates.languages.python.syntax.source import read
from gates.languages.python.writing.prune import prune
from gates.values import TestFile
from tests.repos import source


def pruned(text, *keep):
    return prune(read(source(text).encode()), keep, Naming()).decode()


def test_other_tests_go_with_their_imports_helpers_fixtures_and_banners():
    text = '''
        """Shipping."""

        import json
        import math

        import pytest
        from shop import cost, label

        LIMIT = 50
        NAMES = ["a"]
        NAMES.append("b")

        # ---------- fixtures ----------
        @pytest.fixture
        def names():
            return NAMES

        def near(value):
            return math.floor(value)

        # Boundaries

        # ==== the limit ====
        def test_free():
            assert near(cost(LIMIT)) == 0

        class TestLabel:
            def test_title(self, names):
                assert json.dumps(label(names[0])) == "A"

        if __name__ == "__main__":
            pytest.main()
    '''
    assert pruned(text, "test_free") == source('''
        """Shipping."""

        import math

        from shop import cost

        LIMIT = 50


        def near(value):
            return math.floor(value)


        def test_free():
            assert near(cost(LIMIT)) == 0
    ''')
    other = pruned(text, "TestLabel::test_title")
    assert 'NAMES.append("b")' in other
    assert "def names" in other
    assert "near" not in other


def test_what_acts_without_being_named_stays():
    text = source("""
        import os
        import sys

        import pytest
        import shop.plugins  # noqa: F401

        pytestmark = pytest.mark.slow
        sys.setrecursionlimit(2000)


        @pytest.fixture(autouse=True)
        def quiet(home):
            os.chdir(home)


        @pytest.fixture(name="home")
        def home_fixture(tmp_path):
            return tmp_path


        @pytest.fixture
        def clock():
            pass


        # The clock must stand still.
        @pytest.mark.usefixtures("clock")
        def test_kept():
            assert 1
    """)
    assert pruned(text + "\n\ndef test_dropped():\n    assert 2\n", "test_kept") == text


def test_a_class_keeps_its_set_up_and_the_helpers_in_use():
    text = """
        import unittest
        from unittest import mock

        class CostTest(unittest.TestCase):
            def setUp(self):
                self.total = 1

            def check(self, value):
                self.assertEqual(value, 1)

            def spy(self):
                return mock.Mock()

            def test_one(self):
                self.check(self.total)

            # --- spies ---
            def test_two(self):
                self.spy()
    """
    assert pruned(text, "CostTest::test_one") == source("""
        import unittest


        class CostTest(unittest.TestCase):
            def setUp(self):
                self.total = 1

            def check(self, value):
                self.assertEqual(value, 1)

            def test_one(self):
                self.check(self.total)
    """)


def test_an_inherited_test_keeps_its_mixin():
    text = """
        class Checks:
            def test_size(self):
                assert self.make() == 1

            def test_other(self):
                assert 0

        class TestBox(Checks):
            def make(self):
                return 1

            def test_own(self):
                assert 0
    """
    result = pruned(text, "TestBox::test_size")
    assert [word in result for word in ("test_size", "def make", "test_other", "test_own")] == [
        *(True, True, False, False)
    ]


def test_nested_classes_and_case_ids_are_understood():
    text = """
        class TestOuter:
            class TestInner:
                def test_a(self): assert 1
                def test_b(self): assert 2
            class TestEmptied:
                def test_c(self): assert 3
    """
    assert pruned(text, "TestOuter::TestInner::test_b#2") == source("""
        class TestOuter:
            class TestInner:
                def test_b(self): assert 2
    """)


def test_a_local_variable_does_not_keep_an_import_of_its_name():
    text = "import time; import os\n\ndef test_a():\n    time = 1\n    assert time == os.X\n"
    assert pruned(text, "test_a").startswith("import os\n\n\ndef test_a")


def test_a_submodule_is_imported_only_if_it_is_used():
    text = (
        "import shop\nimport shop.tax\nimport shop.keys\ndef test_a():\n    assert shop.tax.rate\n"
    )
    assert pruned(text, "test_a").startswith("import shop\nimport shop.tax\n\n\n")


def test_text_in_a_table_keeps_a_name_only_where_fixtures_are_fetched_by_it():
    text = (
        "def cart(): ...\n@parametrize('name', ['cart'])\ndef test_a(name, request):\n    assert "
    )
    assert "def cart" not in pruned(text + "name", "test_a")
    assert "def cart" in pruned(text + "request.getfixturevalue(name)", "test_a")


@pytest.mark.parametrize(
    ("header", "encoding"), [("# -*- coding: latin-1 -*-\r\n", "latin-1"), ("", "utf-8-sig")]
)
def test_encoding_and_line_endings_survive(header, encoding):
    kept = f'{header}def test_a():\r\n    assert f("é")\r\n'
    whole = kept + "\r\n\r\ndef test_b():\r\n    assert 1\r\n"
    assert prune(read(whole.encode(encoding)), ["test_a"], Naming()) == kept.encode(encoding)


def test_a_file_that_does_not_parse_is_an_error(writer_for):
    file = TestFile(path="tests/test_a.py", content=b"def test_a(:\n")
    with pytest.raises(ValueError, match=r"tests/test_a\.py does not parse: .* on line 1"):
        writer_for({}).prune(file, ["test_a"])


def test_newer_syntax_is_pruned_and_keeps_the_names_that_it_uses():
    kept = source("""
        from shop import Item, label

        type Cart[T: Item] = list[T]


        def first[T](cart: Cart[T]):
            return cart[0]


        def test_kept():
            assert f"{label(first([{"a": 1}])["a"])}" == "1"
    """)
    dropped = '\n\ndef test_dropped():\n    assert f"{cost({"a": 1})}"\n'
    assert pruned(kept.replace("Item, label", "Item, cost, label") + dropped, "test_kept") == kept


@pytest.mark.parametrize("test", ['__name__ == "__main__"', "'__main__' == __name__"])
def test_the_main_block_goes_with_what_only_it_used(test):
    kept = "def test_a():\n    assert 1\n"
    assert pruned(f"import unittest\n{kept}if {test}:\n    unittest.main()\n", "test_a") == kept
