import pytest

from gates.languages.python.project.modules import module_name, root_of


@pytest.mark.parametrize(
    ("path", "roots", "name"),
    [
        ("shop/tax.py", ["."], "shop.tax"),
        ("src/shop/__init__.py", [".", "src"], "shop"),
        ("a/tax.py", [".", "a"], "tax"),
        ("src/shop/tax.py", ["./src/"], "shop.tax"),
        ("src2/tax.py", ["src"], "src2.tax"),
        ("libs/a/scripts/run.py", ["libs/a/src"], "scripts.run"),
        ("libs/b/run.py", ["libs/a/src"], "libs.b.run"),
    ],
)
def test_a_file_is_named_from_its_deepest_root_or_else_its_package(path, roots, name):
    assert module_name(path, roots, package="libs/a") == name


def test_a_file_outside_every_root_has_none():
    assert root_of("scripts/run.py", ["src"]) is None
