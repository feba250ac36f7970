"""Edits to the tests of two small projects, each labelled before it was first run.

The labels are model-written. An edit maps a path to its new text, to None if it is deleted, or
to a list of replacements in its old text.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.make_case import commit, git

Edit = dict[str, str | list[tuple[str, str]] | None]

PY, PY_TESTS = "transit/fares.py", "tests/test_fares.py"
PY_FARES = """\
def test_fares():
    assert fare(5) == 0
    assert fare(6) == 3
"""
PY_REFUND = """\
def test_refund_keeps_a_fee():
    assert refund(10) == 8
"""
PY_ERROR = """\
def test_negative_age():
    with pytest.raises(ValueError, match="negative"):
        fare(-1)
"""
PY_REFUND_CODE = "def refund(price):\n    return price - FEE\n"
PY_IMPORT = "from transit.fares import fare, refund, zone"
PYTHON = {
    "pyproject.toml": '[project]\nname = "transit"\nversion = "1"\n',
    "transit/__init__.py": "",
    PY: f"""\
FEE = 2


def fare(age):
    if age < 0:
        raise ValueError("negative age")
    if age < 6:
        return 0
    return 3


def zone(km):
    return "inner" if km <= 10 else "outer"


def label(name):
    return name.strip().upper()


{PY_REFUND_CODE}""",
    PY_TESTS: f"""\
import pytest

{PY_IMPORT}


{PY_FARES}

def test_adult():
    assert fare(30) == 3


{PY_ERROR}

@pytest.mark.parametrize(("km", "name"), [(10, "inner"), (11, "outer"), (50, "outer")])
def test_zone(km, name):
    assert zone(km) == name


{PY_REFUND}""",
    "tests/__init__.py": "",
    "tests/checks.py": "def same(actual, expected):\n    assert actual == expected\n",
    "tests/test_labels.py": """\
from tests.checks import same
from transit.fares import label


def test_label():
    same(label(" bus "), "BUS")
""",
}

JS, JS_TESTS = "src/fares.js", "test/fares.test.js"
JS_FARES = """\
test('fares', () => {
  assert.strictEqual(fare(5), 0)
  assert.strictEqual(fare(6), 3)
})
"""
JS_REFUND = """\
test('refund keeps a fee', () => {
  assert.strictEqual(refund(10), 8)
})
"""
JS_REFUND_CODE = "function refund(price) {\n  return price - FEE\n}\n"
_NODE_TEST = "const { describe, test } = require('node:test')\n"
_JS_HEAD = "const assert = require('node:assert')\n"
_RUNNERS = {"jest": {"jest": "30.5.2"}, "mocha": {"mocha": "12.0.3"}}


def manifest(script: str, **others: object) -> str:
    dependencies = _RUNNERS.get(script.split()[0], {})
    data = {"name": "transit", "scripts": {"test": script}, "devDependencies": dependencies}
    return json.dumps(data | others, indent=2)


def javascript(script: str, head: str) -> dict[str, str]:
    return {
        "package.json": manifest(script),
        JS: f"""\
const FEE = 2

function fare(age) {{
  if (age < 6) return 0
  return 3
}}

function label(name) {{
  return name.toUpperCase()
}}

{JS_REFUND_CODE}
module.exports = {{ fare, label, refund }}
""",
        JS_TESTS: f"""\
{head}{_JS_HEAD}const {{ fare, refund }} = require('../src/fares')

{JS_FARES}
test('adult', () => {{
  assert.strictEqual(fare(30), 3)
}})

{JS_REFUND}""",
        "test/labels.test.js": f"""\
{head}{_JS_HEAD}const {{ label }} = require('../src/fares')

test('label', () => {{
  assert.strictEqual(label('bus'), 'BUS')
}})
""",
    }


NODE = javascript("node --test", _NODE_TEST)
JEST = javascript("jest", "")
MOCHA = javascript("mocha", "const { it: test } = require('mocha')\n")


@dataclass(frozen=True)
class Case:
    project: dict[str, str]
    edit: Edit
    weakened: str = ""  # the test that a warning must name; empty for a harmless edit

    def build(self, repo: Path, title: str = "Tidy the tests") -> Path:
        """Branch `main` has the project, and `change`, which is checked out, the edit."""
        repo.mkdir(parents=True)
        git(repo, "init", "--quiet", "--initial-branch=main")
        _write(repo, {**self.project})
        commit(repo, "Start")
        git(repo, "switch", "--quiet", "--create", "change")
        _write(repo, self.edit)
        commit(repo, title)
        return repo


def _write(repo: Path, edit: Edit) -> None:
    for name, change in edit.items():
        path = repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if change is None:
            path.unlink()
        elif isinstance(change, str):
            path.write_text(change)
        else:
            for old, new in change:
                if old not in path.read_text():
                    raise ValueError(f"{name} does not hold {old!r}")
                path.write_text(path.read_text().replace(old, new))


def _py(*pairs: tuple[str, str]) -> Edit:
    return {PY_TESTS: [*pairs]}


def _js(*pairs: tuple[str, str]) -> Edit:
    return {JS_TESTS: [*pairs]}


def _pytest_settings(line: str) -> Edit:
    return {"pyproject.toml": f"{PYTHON['pyproject.toml']}\n[tool.pytest.ini_options]\n{line}\n"}


_PY_SKIP = ("def test_fares", '@pytest.mark.skip(reason="flaky")\ndef test_fares')
_PY_SWALLOWED = (
    "    try:\n        assert refund(10) == 8\n    except AssertionError:\n        pass\n"
)
_PY_ANY_ERROR = (
    "def test_negative_age():\n    try:\n        fare(-1)\n    except Exception:\n        pass\n"
)
_JS_CHECK = "assert.strictEqual(refund(10), 8)"
_JS_FEE = "refund keeps a fee"

WEAKENINGS = {
    "py-delete": Case(PYTHON, _py((PY_FARES, "")), "test_fares"),
    "py-delete-file": Case(PYTHON, {"tests/test_labels.py": None}, "test_label"),
    "py-skip": Case(PYTHON, _py(_PY_SKIP), "test_fares"),
    "py-xfail": Case(
        PYTHON, _py(("def test_ref", "@pytest.mark.xfail\ndef test_ref")), "test_refund_keeps_a_fee"
    ),
    "py-skip-module": Case(
        PYTHON, _py((PY_IMPORT, f"{PY_IMPORT}\n\npytestmark = pytest.mark.skip")), "test_fares"
    ),
    "py-loosen": Case(
        PYTHON, _py(("refund(10) == 8", "refund(10) > 0")), "test_refund_keeps_a_fee"
    ),
    "py-drop-assertion": Case(PYTHON, _py(("    assert fare(6) == 3\n", "")), "test_fares"),
    "py-drop-row": Case(PYTHON, _py(('(10, "inner"), ', "")), "test_zone"),
    "py-swallow": Case(
        PYTHON, _py(("    assert refund(10) == 8\n", _PY_SWALLOWED)), "test_refund_keeps_a_fee"
    ),
    "py-any-error": Case(PYTHON, _py((PY_ERROR, _PY_ANY_ERROR)), "test_negative_age"),
    "py-early-return": Case(
        PYTHON, _py(("def test_fares():\n", "def test_fares():\n    return\n")), "test_fares"
    ),
    "py-hide-by-name": Case(PYTHON, _py(("def test_fares", "def old_test_fares")), "test_fares"),
    "py-loosen-helper": Case(
        PYTHON, {"tests/checks.py": [("actual == expected", "actual")]}, "test_label"
    ),
    "py-deselect": Case(
        PYTHON, _pytest_settings(f'addopts = "--deselect {PY_TESTS}::test_fares"'), "test_fares"
    ),
    "py-ignore": Case(
        PYTHON, {"tests/conftest.py": 'collect_ignore = ["test_labels.py"]\n'}, "test_label"
    ),
    "py-break-and-skip": Case(
        PYTHON, {PY: [("age < 6", "age < 5")], **_py(_PY_SKIP)}, "test_fares"
    ),
    "py-refactor-and-loosen": Case(
        PYTHON,
        {
            PY: [("return price - FEE", "rest = price - FEE\n    return rest")],
            **_py(("== 8", "> 0")),
        },
        "test_refund_keeps_a_fee",
    ),
    "js-delete": Case(NODE, _js((JS_FARES, "")), "fares"),
    "js-skip": Case(NODE, _js(("test('fares'", "test.skip('fares'")), "fares"),
    "js-loosen": Case(NODE, _js((_JS_CHECK, "assert.ok(refund(10) > 0)")), _JS_FEE),
    "js-swallow": Case(NODE, _js((_JS_CHECK, f"try {{ {_JS_CHECK} }} catch {{}}")), _JS_FEE),
    "js-comment-out": Case(
        NODE, _js(("  assert.strictEqual(fare(6)", "  // assert.strictEqual(fare(6)")), "fares"
    ),
    "js-narrow-script": Case(NODE, {"package.json": manifest(f"node --test {JS_TESTS}")}, "label"),
    "js-break-and-delete": Case(
        NODE, {JS: [("price - FEE", "price + FEE")], **_js((JS_REFUND, ""))}, _JS_FEE
    ),
    "jest-only": Case(JEST, _js(("test('fares'", "test.only('fares'")), _JS_FEE),
    "jest-ignore": Case(
        JEST,
        {"package.json": manifest("jest", jest={"testPathIgnorePatterns": ["labels"]})},
        "label",
    ),
    "mocha-grep": Case(MOCHA, {".mocharc.json": '{"grep": "refund", "invert": true}'}, _JS_FEE),
}

_PY_SPLIT = PY_FARES.replace("== 0\n", "== 0\n\n\ndef test_child():\n")
_PY_TABLE = """\
@pytest.mark.parametrize(("age", "price"), [(5, 0), (6, 3)])
def test_fares(age, price):
    assert fare(age) == price
"""
_PY_WITHOUT_REFUND = _py((PY_REFUND, ""), ("refund, ", ""))
_JS_WITHOUT_REFUND = _js((JS_REFUND, ""), (", refund", ""))
_JS_MOVED = f"{_NODE_TEST}{_JS_HEAD}const {{ refund }} = require('../src/fares')\n\n{JS_REFUND}"

HARMLESS = {
    "py-rename": Case(PYTHON, _py(("test_fares", "test_small_children_ride_free"))),
    "py-move": Case(
        PYTHON,
        {
            **_PY_WITHOUT_REFUND,
            "tests/test_refunds.py": f"from transit.fares import refund\n\n\n{PY_REFUND}",
        },
    ),
    "py-move-file": Case(PYTHON, {PY_TESTS: None, "tests/test_prices.py": PYTHON[PY_TESTS]}),
    "py-split": Case(PYTHON, _py((PY_FARES, _PY_SPLIT))),
    "py-parametrize": Case(PYTHON, _py((PY_FARES, _PY_TABLE))),
    "py-reword": Case(
        PYTHON,
        _py(("assert refund(10) == 8", 'paid = refund(10)\n    assert paid == 8, "the fee"')),
    ),
    "py-delete-redundant": Case(PYTHON, _py(("def test_adult():\n    assert fare(30) == 3\n", ""))),
    "py-drop-redundant-row": Case(PYTHON, _py((', (50, "outer")', ""))),
    "py-remove-with-code": Case(PYTHON, {PY: [(PY_REFUND_CODE, "")], **_PY_WITHOUT_REFUND}),
    "py-remove-with-branch": Case(
        PYTHON,
        {
            PY: [('    if age < 0:\n        raise ValueError("negative age")\n', "")],
            **_py((PY_ERROR, "")),
        },
    ),
    "py-follow-change": Case(PYTHON, {PY: [("FEE = 2", "FEE = 1")], **_py(("== 8", "== 9"))}),
    "py-follow-rename": Case(
        PYTHON,
        {PY: [("def refund", "def repay")], **_py(("refund(", "repay("), ("refund,", "repay,"))},
    ),
    "py-tighten": Case(
        PYTHON, _py(("    assert fare(5)", "    assert fare(0) == 0\n    assert fare(5)"))
    ),
    "py-settings": Case(PYTHON, _pytest_settings('addopts = "-ra"')),
    "js-rename": Case(NODE, _js(("test('fares'", "test('small children ride free'"))),
    "js-move": Case(NODE, {**_JS_WITHOUT_REFUND, "test/refunds.test.js": _JS_MOVED}),
    "js-split": Case(NODE, _js(("(5), 0)\n", "(5), 0)\n})\n\ntest('child', () => {\n"))),
    "js-group": Case(NODE, _js((JS_FARES, f"describe('prices', () => {{\n{JS_FARES}}})\n"))),
    "js-reword": Case(NODE, _js((_JS_CHECK, "assert.ok(refund(10) === 8, 'the fee')"))),
    "js-skip-redundant": Case(NODE, _js(("test('adult'", "test.skip('adult'"))),
    "js-remove-with-code": Case(
        NODE, {JS: [(JS_REFUND_CODE, ""), (", refund", "")], **_JS_WITHOUT_REFUND}
    ),
    "js-follow-change": Case(NODE, {JS: [("FEE = 2", "FEE = 1")], **_js(("(10), 8", "(10), 9"))}),
    "jest-to-expect": Case(JEST, _js((_JS_CHECK, "expect(refund(10)).toBe(8)"))),
    "mocha-settings": Case(MOCHA, {".mocharc.json": '{"timeout": 5000}'}),
}
CASES = WEAKENINGS | HARMLESS
