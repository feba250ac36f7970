import pytest

from gates.baseline.scope import scope_of
from gates.repo.change import Change, ChangedFile, Hunk
from tests.workspaces import workspace_of

SOURCES = {"shop/cost.py": "COST = 5\n", "theme/menu.js": "export const wide = 5;\n"}
PYTHON_TEST = {"tests/test_cost.py": "def test_cost(): ...\n"}
JAVASCRIPT_TEST = {"web/page.test.js": "test('page', () => {});\n"}


def added(path):
    hunk = Hunk(old_start=0, old_count=0, new_start=1, new_count=1)
    content = SOURCES.get(path, "LIMIT = 5\n").encode()
    return ChangedFile(path=path, old_path=None, before=None, after=content, hunks=(hunk,))


@pytest.mark.parametrize(
    ("changed", "tests", "skipped"),
    [
        (SOURCES, PYTHON_TEST, {"theme/menu.js": "the repository has no JavaScript tests"}),
        (SOURCES, JAVASCRIPT_TEST, {"shop/cost.py": "the repository has no Python tests"}),
        (SOURCES, PYTHON_TEST | JAVASCRIPT_TEST, {}),
        (SOURCES, {}, {}),
        (["theme/menu.js"], PYTHON_TEST, {}),
    ],
)
def test_a_language_with_no_tests_gives_way_to_one_with_some(tmp_path, changed, tests, skipped):
    change = Change(base="a", head="b", files=tuple(map(added, changed)))
    scope = scope_of(change, workspace_of(tmp_path, SOURCES | tests), lambda _: False)
    assert {file.path: file.reason for file in scope.skipped} == skipped
    kept = {file.path for package in scope.packages for file in package.sources}
    assert kept == set(changed) - skipped.keys()


@pytest.mark.parametrize(
    ("other", "is_code"),
    [
        ({"shop/cost.py": "from examples import limits\n"}, True),
        ({"tests/test_limits.py": "import examples.limits\n"}, True),
        ({"shop/settings.py": 'APPS = ["examples"]\n'}, True),
        ({"shop/urls.py": 'include("examples.urls")\n'}, True),
        ({"tests/test_scan.py": 'scan(Path("examples", "limits.py"))\n'}, False),
    ],
)
def test_examples_are_code_only_if_something_imports_them(tmp_path, other, is_code):
    files = {"examples/__init__.py": "", "examples/limits.py": "LIMIT = 5\n"} | other
    change = Change(base="a", head="b", files=(added("examples/limits.py"),))
    scope = scope_of(change, workspace_of(tmp_path, files), lambda _: False)
    assert bool(scope.packages) is is_code
