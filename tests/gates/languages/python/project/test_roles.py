import pytest

from gates.languages.python.project.roles import is_test


@pytest.mark.parametrize(
    "path",
    [
        *("test_shop.py", "shop/tax_test.py", "shop/tests.py", "shop/conftest.py"),
        *("tests/helpers.py", "testing/helpers.py", "pkg/testing/test_x.py", "unit_tests/a.py"),
    ],
)
def test_tests_and_their_helpers_are_test_files(path):
    assert is_test(path)


@pytest.mark.parametrize(
    "path", ["testimony.py", "pkg/testing/x.py", "shop/latest.py", "tests/data.json"]
)
def test_a_name_that_only_resembles_a_test_is_not_one(path):
    assert not is_test(path)
