"""Probes become assertions, and tables lose rows, with nothing run in a sandbox."""

import re

import pytest

from gates.contract.probes import MOST_INPUTS, Result
from gates.findings.inputs import resembling, size, smaller
from gates.judge.selection import COMFORTABLE_LINES, select_rows
from gates.judge.verdicts import Verdict
from gates.languages.javascript.writing.editor import JavaScriptEditor
from gates.languages.python.writing.editor import PythonEditor
from gates.values import TestFile
from tests.repos import source

PYTHON, JAVASCRIPT = PythonEditor(), JavaScriptEditor(has_global_expect=False)


def run(file):
    names = {}
    exec(file.content, names)
    names["test_it"]()


def probe(call):
    code = f"import json, pathlib\n\n\ndef test_it():\n    observe({call})\n"
    return TestFile(path="test_a.py", content=code.encode())


def observed(call):
    with pytest.raises(AssertionError) as raised:
        run(PYTHON.observing(probe(call), {}))
    return Result.model_validate_json(re.fullmatch("@@(.*)@@", str(raised.value))[1])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1", "1.0"),
        ("None", "False"),
        ("dict(a=1, b=2)", "dict(b=2, a=1)"),
        ("1 if True else 2", "2 if True else 1"),
        ("'''é\n  b'''", "'é\\nb'"),
        ("('a'\n    .upper())", "'a'"),
        ("float('nan')", "0.0"),
        ("pathlib.PurePosixPath('a')", "'a'"),
        ("json.loads('')", "json.loads('{}')"),
        ("int('a.b')", "int('a+b')"),
    ],
)
def test_the_assertion_holds_for_the_observed_result_and_fails_for_the_other(old, new):
    was, now = observed(old), observed(new)
    run(PYTHON.asserting(probe(old), was, now))
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run(PYTHON.asserting(probe(new), was, now))


@pytest.mark.parametrize("call", ["object()", "'a' * 900"])
def test_a_result_with_an_address_or_too_long_to_report_is_opaque(call):
    assert observed(call).is_opaque


def test_a_value_that_the_sandbox_made_up_is_never_written_as_code():
    with pytest.raises(ValueError, match="no literal"):
        PYTHON.asserting(probe("1"), Result(value="print(1)"), Result(value="2"))


@pytest.mark.parametrize("call", ["1, 2", "vary(1) + vary(2)", "vary(len)", "vary()"])
def test_a_malformed_probe_is_refused_by_its_line(call):
    with pytest.raises(ValueError, match=r"^line 5: "):
        PYTHON.sites(probe(call))
    script = TestFile(path="a.test.js", content=f"test('a', () => {{ observe({call}) }})".encode())
    with pytest.raises(ValueError, match=r"^line 1: "):
        JAVASCRIPT.sites(script)


TABLES = {
    "test_a.py": """
        @pytest.mark.parametrize(
            "n",
            [
                11,
                22,
                33,
            ],
        )
        def test_it(n):
            assert n
        """,
    "each.test.js": "test.each([\n  [11],\n  [22],\n  [33]\n])('it %j', (n) => {})\n",
    "loop.test.js": "for (const n of [\n  11,\n  22,\n  33\n]) {\n  test(`it ${n}`, () => {})\n}\n",
}


@pytest.mark.parametrize("path", TABLES)
def test_rows_are_taken_out_only_of_the_table_that_was_run(path):
    editor = PYTHON if path.endswith(".py") else JAVASCRIPT
    file = TestFile(path=path, content=source(TABLES[path]).encode())
    lines = file.content.splitlines(keepends=True)
    kept = b"".join(line for line in lines if b"22" not in line)
    assert editor.with_rows(file, range(20), 3, [0, 2]).content == kept
    assert editor.with_rows(file, range(20), 4, [0, 2]) is None


@pytest.mark.parametrize(("over", "kept"), [(0, None), (1, [0, 1, 2, 4]), (30, [2, 4])])
def test_only_a_long_suggestion_loses_rows_and_never_the_one_that_shows_something(over, kept):
    rows = tuple(map(frozenset, ["a", "a", "ab", "a", "c"]))
    table = Verdict(file="t.py", name="t", rows=rows, length=COMFORTABLE_LINES - 3 + over)
    found = select_rows([table]).get(table.id)
    assert found == kept


@pytest.mark.parametrize("example", ["a b", 70, 2.5, [1, "x"], {"k": [3]}])
def test_inputs_start_from_the_example_are_bounded_and_shrink(example):
    inputs = resembling([example])
    assert inputs[0] == example
    assert 5 < len(inputs) <= MOST_INPUTS
    assert max(map(size, smaller(example))) < size(example)


def test_an_object_is_shown_without_the_quotes_of_its_text():
    assert observed("pathlib.PurePosixPath('a')").shown == "PurePosixPath('a')"


@pytest.mark.parametrize(
    ("header", "result", "check"),
    [
        ("", Result(value="[1]"), "expect(await f()).toStrictEqual([1]);"),
        ("const { expect } = require('chai');", Result(value='"a"'), ".to.deep.equal('a');"),
        ("", Result(error="Error", message="a/b?"), r"await f())()).rejects.toThrow(/a\/b\?/);"),
    ],
)
def test_javascript_is_asserted_with_the_library_at_hand(header, result, check):
    code = f"{header}\ntest('a', async () => {{\n  observe(await f());\n}});\n"
    file, editor = TestFile(path="a.test.js", content=code.encode()), JavaScriptEditor(True)
    assert check in editor.asserting(file, result, Result(value="0")).content.decode()
