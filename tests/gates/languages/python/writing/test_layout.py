import pytest

SOURCE = "src/shop/shipping.py"
SHOP = {"src/shop/__init__.py": "", SOURCE: "def cost():\n    return 1\n"}
USES = "from shop.shipping import cost\n\ndef test_a():\n    assert cost()\n"


def test_the_file_that_covers_the_module_comes_first_then_its_fixtures(writer_for):
    writer = writer_for(
        SHOP
        | {
            "tests/conftest.py": "",
            "tests/helpers.py": "X = 1",
            "tests/test_all.py": USES,
            "tests/test_other.py": "from shop.tax import rate",
            "tests/test_shipping.py": "from .helpers import X\n" + USES,
        }
    )
    assert writer.nearest_tests(SOURCE) == [
        *("tests/test_shipping.py", "tests/test_all.py", "tests/conftest.py", "tests/helpers.py")
    ]


def test_no_file_is_named_when_none_covers_the_module(writer_for):
    files = {
        "src/shop/tax/shipping.py": "",
        "tests/test_tax.py": "import shop.tax",
        "tests/test_shipping.py": "from shop.tax import shipping",
    }
    assert writer_for(SHOP | files).nearest_tests(SOURCE) == []


def test_an_inner_module_is_matched_by_the_names_of_the_tests(writer_for):
    files = {
        "sql/splitter.py": "",
        "sql/reindent.py": "",
        "tests/test_split.py": "import sql",
        "tests/test_format.py": "import sql\ntest_reindent_a = test_reindent_b = print",
    }
    writer = writer_for(files)
    assert writer.nearest_tests("sql/splitter.py") == ["tests/test_split.py"]
    assert writer.nearest_tests("sql/reindent.py") == ["tests/test_format.py"]


def test_in_a_large_module_the_changed_definition_decides(writer_for):
    files = {
        "caches.py": "class LRUCache:\n    size = 1\n\nclass TTLCache:\n    size = 2\n",
        "tests/test_lru.py": "from caches import LRUCache\nLRUCache()",
        "tests/test_ttl.py": "from caches import TTLCache\nTTLCache()",
    }
    assert writer_for(files, {"caches.py": 5}).nearest_tests("caches.py")[0] == "tests/test_ttl.py"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "tests/test_shipping.py"),
        ({"tests/test_shipping.py": USES}, "tests/test_shop_shipping.py"),
        ({"test/tax_test.py": ""}, "test/shipping_test.py"),
        ({"test_tax.py": ""}, "test_shipping.py"),
        (
            {"pytest.ini": "[pytest]\ntestpaths = qa\npython_files = check_*.py"},
            "qa/check_shipping.py",
        ),
        ({"pyproject.toml": '[tool.pytest]\ntestpaths = ["../out"]'}, "tests/test_shipping.py"),
        (
            {"setup.cfg": "[tool:pytest]\npython_files = tests.py test*.py"},
            "tests/test_shipping.py",
        ),
        (
            {"src/shop/tests/test_a.py": "", "tests/test_b.py": ""},
            "src/shop/tests/test_shipping.py",
        ),
        ({"tests/shop/test_a.py": "", "tests/bank/test_b.py": ""}, "tests/shop/test_shipping.py"),
        ({"tests/unit/test_a.py": "", "tests/e2e/test_b.py": ""}, "tests/unit/test_shipping.py"),
    ],
)
def test_a_new_file_goes_where_the_runner_looks(writer_for, files, expected):
    assert writer_for(SHOP | files).new_path(SOURCE) == expected


def test_paths_that_are_taken_are_passed_over(writer_for):
    writer, taken = writer_for(SHOP), []
    for _ in range(5):
        taken.append(writer.new_path(SOURCE, taken))
    assert len(set(taken)) == 5


def test_each_package_of_a_repository_has_its_own_tests(writer_for):
    writer = writer_for({f"libs/a/{SOURCE}": ""}, package="libs/a")
    assert writer.new_path(f"libs/a/{SOURCE}") == "libs/a/tests/test_shipping.py"
    assert "`shop.shipping`" in writer.conventions(f"libs/a/{SOURCE}")
