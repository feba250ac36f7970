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


TABLE = '@pytest.mark.parametrize("n", [\n    1,\n%s])\ndef test_a(n):\n    assert a(n)\n'
EACH = "test.each([\n  1,\n%s])('a', (n) => {\n  expect(a(n)).toBe(1)\n})\n"
CHOICES = "def test_a():\n    assert a() in [\n        1,\n%s    ]\n"
CLASS = "class A(TestCase):\n    def test_a(self):\n        assert a()\n%s"
SET_UP = "\n    def setUp(self):\n        prepare()\n"


@pytest.mark.parametrize(
    ("path", "text", "added", "is_in_doubt"),
    [
        ("test_a.py", TABLE, "    pytest.param(\n        2,\n    ),\n", False),
        ("a.test.js", EACH, "  2,\n", False),
        ("test_a.py", TABLE, "    ][:0] + [2,\n", True),
        ("test_a.py", CHOICES, "        2,\n", True),
        ("test_a.py", CLASS, f"\n\nclass B(TestCase):{SET_UP}", False),
        ("test_a.py", CLASS, SET_UP, True),
    ],
)
def test_new_rows_and_new_classes_leave_no_doubt(tmp_path, path, text, added, is_in_doubt):
    change = Change(base="a", head="b", files=(changed(path, text % "", text % added),))
    workspace = workspace_of(tmp_path, {path: text % added})
    assert bool(find_edits(change, workspace, lambda _: False)) == is_in_doubt
