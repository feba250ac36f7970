"""Which edits of a test are cleared by their text."""

import pytest

from gates.existing.edits import find_edits
from gates.repo.change import Change
from tests.workspaces import changed, workspace_of

PYTHON = "test_a.py", "def test_a():\n    assert a() == 1\n%s"
JAVASCRIPT = "a.test.js", "test('a', async () => {\n  await expect(a()).resolves.toBe(1)\n%s})\n"


@pytest.mark.parametrize(
    ("file", "added", "is_in_doubt"),
    [
        (PYTHON, "    assert b() == 2\n", False),
        (JAVASCRIPT, "  expect(b()).toBe(2)\n", False),
        (PYTHON, "    yield\n", True),
        (JAVASCRIPT, "    .catch(() => {})\n", True),
    ],
)
def test_only_plain_statements_at_a_tests_end_leave_no_doubt(tmp_path, file, added, is_in_doubt):
    path, text = file
    change = Change(base="a", head="b", files=(changed(path, text % "", text % added),))
    workspace = workspace_of(tmp_path, {path: text % added})
    assert bool(find_edits(change, workspace, lambda _: False)) == is_in_doubt
