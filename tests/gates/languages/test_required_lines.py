"""Which lines of a test file must be seen to run, in each language."""

import pytest

from gates.languages.javascript.language import JAVASCRIPT
from gates.languages.python.language import PYTHON
from gates.values import TestFile


def required(language, path, text):
    file = TestFile(path=path, content=text.encode())
    return {line.text for line in language.syntax.required_lines(file)}


@pytest.mark.parametrize(
    ("line", "must_run"),
    [
        ("send(token)", True),
        ("x = 1", True),
        ("return 1", True),
        ("import os", True),
        ("assert cost(1) == 4", True),
        ("raise AssertionError(send(token))", True),
        ("pytest.fail(send(token))", True),
        ("assert False, send(token)", True),
        ("pass", False),
        ("return", False),
        ('raise AssertionError("must not be called")', False),
        ('pytest.fail(f"got {x!r}: " + str(x))', False),
        ('self.fail("no error")', False),
        ("assert False", False),
    ],
)
def test_python(line, must_run):
    text = f"def test_a():\n    if x:\n        {line}\n"
    assert (line in required(PYTHON, "test_a.py", text)) is must_run


def test_a_python_statement_on_its_condition_s_line_can_never_be_seen_to_run():
    file = TestFile(path="test_a.py", content=b"def test_a():\n    if x: send(token)\n")
    assert {line.evidence for line in PYTHON.syntax.required_lines(file)} == {frozenset()}


@pytest.mark.parametrize(
    ("line", "must_run"),
    [
        ("send(token)", True),
        ("const y = 1", True),
        ("throw new Error(send(token))", True),
        ("done()", True),
        ("throw new Error('must not be called')", False),
        ("assert.fail(`got ${JSON.stringify(x)}`)", False),
        ("done(new Error('no error'))", False),
    ],
)
def test_javascript(line, must_run):
    text = f"it('a', (done) => {{\n  if (x) {{\n    {line}\n  }}\n}})\n"
    assert (line in required(JAVASCRIPT, "a.test.js", text)) is must_run
