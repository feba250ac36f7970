import pytest

from gates.values import TestFile
from tests.repos import source

PATH = "tests/test_shop.py"
SORTED = {"pyproject.toml": '[tool.ruff.lint]\nselect = ["I"]\n'}
PLAIN = """
    from shop import cost


    def test_cost():
        assert cost(1) == 1
"""
NEW = "from shop import cost\n\ndef test_new():\n    assert cost(2) == 2\n"


@pytest.fixture
def merge(writer_for):
    def run(existing, *additions, files=()):
        content = existing if isinstance(existing, bytes) else source(existing).encode()
        writer = writer_for({"shop/__init__.py": "", PATH: content, **dict(files)})
        file, placement = TestFile(path=PATH, content=content), None
        for addition in additions:
            added = TestFile(path="tests/test_new.py", content=source(addition).encode())
            placement = writer.merge(added, file)
            if placement is None:
                return None, None
            file = placement.file
        remaining = iter(file.content.splitlines(keepends=True))
        assert all(line in remaining for line in content.splitlines(keepends=True))
        merged = file.content if isinstance(existing, bytes) else file.content.decode()
        return merged, placement.names

    return run


def test_a_test_goes_beside_its_relatives_with_its_imports_in_order(merge):
    existing = '''
        """Shop."""

        import os
        import sys

        from shop import (
            cost,
            total,
        )


        def test_cost():
            assert cost(os.sep) == 1
            # and no more


        def test_total():
            assert total(sys.path) == 1


        if __name__ == "__main__":
            test_cost()
    '''
    addition = '''
        """Generated."""
        import pytest
        import re, os
        from shop import cost, label

        def test_cost_is_labelled():
            with pytest.raises(re.error):
                label(cost(os.sep))
    '''
    merged, names = merge(existing, addition)
    assert names == {"test_cost_is_labelled": "test_cost_is_labelled"}
    assert merged == source('''
        """Shop."""

        import os
        import re
        import sys

        import pytest

        from shop import (
            cost,
            label,
            total,
        )


        def test_cost():
            assert cost(os.sep) == 1
            # and no more


        def test_cost_is_labelled():
            with pytest.raises(re.error):
                label(cost(os.sep))


        def test_total():
            assert total(sys.path) == 1


        if __name__ == "__main__":
            test_cost()
    ''')


def test_an_unrelated_test_goes_last_but_before_the_main_guard(merge):
    existing = source(PLAIN) + '\n\nif __name__ == "__main__":\n    pass\n'
    merged, _ = merge(existing, "def test_z():\n    assert z()\n")
    assert merged.endswith(
        'def test_z():\n    assert z()\n\n\nif __name__ == "__main__":\n    pass\n'
    )


def test_successive_merges_share_one_new_import_line(merge):
    additions = [f"from shop import {n}\n\ndef test_{n}():\n    assert {n}()\n" for n in "zb"]
    merged, _ = merge(PLAIN, *additions)
    assert merged.startswith("from shop import cost\nfrom shop import b, z\n\n\n")


def test_an_import_sorter_gets_no_second_line_for_one_module(merge):
    merged, _ = merge(
        PLAIN, "from shop import tax\n\ndef test_tax():\n    assert tax()\n", files=SORTED
    )
    assert merged.startswith("import shop\nfrom shop import cost\n\n\n")
    assert "assert shop.tax()" in merged


def test_a_module_is_imported_once_however_often_it_is_needed(merge):
    additions = [f"from shop import {n}\n\ndef test_{n}():\n    assert {n}()\n" for n in "ab"]
    assert merge(PLAIN, *additions, files=SORTED)[0].count("import shop") == 1


@pytest.mark.parametrize(
    ("package", "call"),
    [
        ("from .cost import cost", "assert tax(2)"),
        ("from .cost import *", "assert tax(2)"),
        ("from . import cost", "assert cost.tax(2)"),
        ("", "assert cost.tax(2)"),
    ],
)
def test_a_function_that_is_named_for_its_module_is_not_taken_for_it(merge, package, call):
    files = {"shop/__init__.py": package, "shop/cost.py": "def cost(): ...\ndef tax(): ...\n"}
    new = "from shop.cost import tax\n\ndef test_new():\n    assert tax(2) == 2\n"

    assert call in merge(PLAIN, new, files=files)[0]


def test_a_file_that_imports_the_module_is_followed(merge):
    merged, _ = merge("import shop\n\n\ndef test_a():\n    assert shop.a()\n", NEW)
    assert merged.count("import") == 1
    assert "assert shop.cost(2) == 2" in merged


def test_one_name_for_two_things_is_spelled_apart(merge):
    existing = "import datetime\n\n\ndef test_a():\n    assert datetime.date.min\n"
    addition = "from datetime import datetime\n\ndef test_b():\n    assert f'{datetime.min}'\n"
    assert "assert f'{datetime.datetime.min}'" in merge(existing, addition)[0]


def test_identical_helpers_are_shared_and_different_ones_renamed(merge):
    shared = "def order():\n    return 1\n\n\n"
    existing = f"SIZE = 1\n\n\n{shared}def test_cost():\n    assert order() == SIZE\n"
    addition = f"SIZE = 2\n\n\n{shared}def test_cost():\n    assert order() != SIZE\n"
    merged, names = merge(existing, addition)
    assert names == {"test_cost": "test_cost_2"}
    assert (
        merged
        == f"{existing}\n\nSIZE_2 = 2\n\n\ndef test_cost_2():\n    assert order() != SIZE_2\n"
    )


def test_a_helper_that_reads_a_renamed_name_is_not_shared(merge):
    text = "SIZE = {}\n\n\ndef size():\n    return SIZE\n\n\ndef test_{}():\n    assert size()\n"
    merged, _ = merge(text.format(1, "a"), text.format(2, "b"))
    assert "def size_2():\n    return SIZE_2\n" in merged
    assert "def test_b():\n    assert size_2()\n" in merged


def test_a_new_fixture_never_overrides_one_that_existing_tests_get_from_elsewhere(merge):
    addition = """
        import pytest

        @pytest.fixture
        def cart():
            return []

        def test_b(cart):
            assert cart == []
    """
    merged, _ = merge("def test_a(cart):\n    assert cart\n", addition)
    assert merged.startswith("import pytest\n\n\ndef test_a(cart):")
    assert "def cart_2():" in merged
    assert "def test_b(cart_2):\n    assert cart_2 == []" in merged


SUITE = """
    import unittest


    class CostTest(unittest.TestCase):
      def setUp(self):
        self.total = 1

      def test_cost(self):
        self.assertEqual(cost(1), 1)

      def test_tax(self):
        self.assertEqual(tax(1), 1)
"""


def test_a_class_of_the_same_name_takes_the_tests_at_its_own_indentation(merge):
    addition = """
        import unittest

        class CostTest(unittest.TestCase):
            def setUp(self):
                self.total = 1

            def test_cost(self):
                self.assertEqual(cost(self.total), 2)
    """
    merged, names = merge(SUITE, addition)
    assert names == {"CostTest::test_cost": "CostTest::test_cost_2"}
    added = "\n  def test_cost_2(self):\n    self.assertEqual(cost(self.total), 2)\n"
    assert merged == source(SUITE).replace("\n  def test_tax", added + "\n  def test_tax")


def test_a_class_with_another_set_up_stays_apart(merge):
    merged, names = merge(SUITE, SUITE.replace("total = 1", "total = 2"))
    assert set(names.values()) == {"CostTest2::test_cost", "CostTest2::test_tax"}
    assert merged.count("def setUp") == 2


def test_a_function_joins_a_file_of_classes_and_its_strings_keep_their_value(merge):
    merged, names = merge(SUITE, 'def test_note():\n    assert tax("""a\n    b\nc""")\n')
    assert names == {"test_note": "CostTest::test_note"}
    assert merged.endswith('\n  def test_note(self):\n    assert tax("""a\n    b\nc""")\n')


def test_a_function_that_needs_fixtures_stays_out_of_a_test_case(merge):
    needy, plain = (
        "def test_io(tmp_path):\n    assert tax(1)\n",
        "def test_b():\n    assert tax(2)\n",
    )
    merged, names = merge(SUITE, needy + plain)
    assert names == {"test_io": "test_io", "test_b": "CostTest::test_b"}
    assert merged.index("def test_b(self)") < merged.index("def test_io(tmp_path)")


def test_an_automatic_fixture_serves_the_added_tests_alone(merge):
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef cart():\n    yield\n"
    merged, _ = merge("def test_a(cart):\n    assert cart\n", fixture + NEW)
    assert "@pytest.fixture\ndef cart_2():" in merged
    assert '@pytest.mark.usefixtures("cart_2")\ndef test_new():' in merged


def test_module_marks_become_decorators_of_the_added_tests_alone(merge):
    merged, _ = merge(PLAIN, "import pytest\npytestmark = [pytest.mark.slow]\n" + NEW)
    assert "pytestmark" not in merged
    assert "\n\n\n@pytest.mark.slow\ndef test_new():" in merged


@pytest.mark.parametrize(
    "preamble",
    [
        "import pytest\n@pytest.fixture(autouse=True, scope='module')\ndef frozen():\n    yield\n",
        "import os\nos.environ['TZ'] = 'UTC'\n",
        "def setup_module():\n    pass\n",
        "from os.path import *\n",
    ],
)
def test_what_would_reach_the_existing_tests_is_refused(merge, preamble):
    assert merge(PLAIN, preamble + NEW) == (None, None)


def test_an_addition_that_does_not_parse_is_an_error(merge):
    with pytest.raises(ValueError, match=r"tests/test_new\.py does not parse"):
        merge(PLAIN, "def broken(:\n" + NEW)


def test_an_existing_file_that_does_not_parse_takes_no_tests(merge):
    assert merge("def broken(:\n", NEW) == (None, None)


@pytest.mark.parametrize(
    ("header", "encoding"), [("# coding: latin-1\n", "latin-1"), ("", "utf-8-sig"), ("", "utf-8")]
)
def test_the_encoding_and_crlf_of_the_file_are_kept(merge, header, encoding):
    def encoded(text):
        return (header + text).replace("\n", "\r\n").encode(encoding)

    test = 'def test_é():\n    assert cost("é")\n'
    merged, _ = merge(encoded(source(PLAIN)), test)
    assert merged == encoded(f"{source(PLAIN)}\n\n{test}")


def test_text_that_the_encoding_cannot_hold_is_refused(merge):
    existing = b"# coding: latin-1\n" + source(PLAIN).encode()
    assert merge(existing, 'def test_a():\n    assert cost("€")\n') == (None, None)


def test_a_byte_order_mark_stays_on_its_line(merge):
    merged, _ = merge(source(PLAIN).encode("utf-8-sig"), "import os\n" + NEW + "    assert os\n")
    assert merged.startswith(b"\xef\xbb\xbffrom shop import cost\n")
    assert b"\nimport os\n" in merged


def test_without_a_final_newline_the_last_line_stays_last(merge):
    merged, _ = merge(source(PLAIN).rstrip(), NEW)
    assert merged.endswith("assert cost(2) == 2\n\n\ndef test_cost():\n    assert cost(1) == 1")


def test_a_test_stands_below_the_shared_table_that_it_reads(merge):
    table = "import pytest\n\n\ndef test_cost():\n    assert cost(1)\n\n\nROWS = [1]\n"
    addition = """
        import pytest
        ROWS = [1]

        @pytest.mark.parametrize("row", ROWS)
        def test_cost_rows(row):
            assert cost(row)
    """
    merged, _ = merge(table, addition)
    assert merged.startswith(table)


def test_helpers_that_differ_only_inside_a_newer_f_string_are_kept_apart(merge):
    helper = 'def show(row):\n    return f"{row["%s"]}"\n'
    existing = helper % "a" + "\n\ndef test_old():\n    assert show(1)\n"
    test = 'def test_new():\n    assert f"é{show({"b": 1})}"\n'
    merged, _ = merge(existing, helper % "b" + test)
    assert (helper % "b").replace("show", "show_2") in merged
    assert test.replace("show", "show_2") in merged
    merged, _ = merge(existing, helper % "a" + test)
    assert merged == f"{existing}\n\n{test}"


def test_a_generic_test_becomes_a_method_and_brings_the_imports_of_its_f_string(merge):
    existing = "class TestShop:\n    def test_old(self):\n        assert 1\n"
    added = 'from shop import cost\ndef test_new[T]():\n    assert f"{cost("a")}"\n'
    merged, names = merge(existing, added)
    assert merged.startswith("from shop import cost\n")
    assert merged.endswith('    def test_new[T](self):\n        assert f"{cost("a")}"\n')
    assert names == {"test_new": "TestShop::test_new"}
