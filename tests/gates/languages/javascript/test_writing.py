import pytest

from gates.contract.rows import Equals, Predicate, Raises, Row
from gates.contract.trials import Session, Status
from gates.languages.javascript.modules import resolve
from gates.languages.javascript.tree import parse
from gates.languages.javascript.writing.merge import merge
from gates.languages.javascript.writing.prune import prune
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.packages import manifest
from tests.marks import slow_except
from tests.repos import source
from tests.workspaces import changed

EXISTING = source("""
    const assert = require('assert')
    const lib = require('../lib')
    const pack = lib.pack

    describe('pack', () => {
      it('packs', () => {
        assert.equal(pack(1), '1')
      })
    })

    describe('other', () => {
      it('is there', () => assert.ok(lib))
    })
""")


def merged(addition, into=EXISTING, path="test/new.js"):
    added = parse(source(addition).encode(), path)
    return merge(added, parse(into.encode(), "test/lib.js"), lambda *a: resolve(*a, {"lib.js"}))


def test_pruning_takes_what_only_the_dropped_tests_needed():
    text = source("""
        import { f, g, h } from './a'
        import unused from './b'

        const table = [1, 2]
        const helper = () => g(table)

        describe('kept', () => {
          // About the first.
          it('first', () => expect(helper()).toBe(1))

          it('second', () => expect(f()).toBe(2))

          for (const n of table) {
            it(`row ${n}`, () => expect(h(n)).toBe(n))
          }
        })

        describe('dropped', () => {
          beforeEach(() => unused())
          it('third', () => expect(h()).toBe(3))
        })
    """)
    assert prune(parse(text.encode(), "a.test.ts"), ["kept::second"]).decode() == source("""
        import { f } from './a'

        describe('kept', () => {
          it('second', () => expect(f()).toBe(2))
        })
    """)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_test_joins_the_suite_that_it_is_about_with_only_the_imports_it_lacks(newline):
    addition = """
        const assert = require('node:assert')
        const { pack, unpack } = require('../../lib.js')

        it('round trips', () => {
            assert.strictEqual(unpack(pack(1)), 1)
        })
    """
    placement = merged(addition, EXISTING.replace("\n", newline), "test/deep/new.js")
    expected = EXISTING.replace("lib')\n", "lib')\nconst { unpack } = require('../lib.js')\n")
    expected = expected.replace(
        "  })\n})",
        "  })\n\n  it('round trips', () => {\n    assert.strictEqual(unpack(pack(1)), 1)\n  })\n})",
    )
    assert placement.file.content.decode() == expected.replace("\n", newline)
    assert placement.names == {"round trips": "pack::round trips"}


@pytest.mark.parametrize(
    "addition",
    [
        "beforeEach(() => reset())\nit('a', () => assert.ok(f()))",
        "const pack = () => 1\nit('a', () => assert.ok(pack()))",
        "const { pack } = require('elsewhere')\nit('a', () => assert.ok(pack()))",
        "import { f } from '../lib'\nit('a', () => assert.ok(f()))",
        "describe('pack', () => {\n  it('packs', () => assert.ok(pack(2)))\n})",
    ],
)
def test_files_that_would_disturb_each_other_are_not_merged(addition):
    assert merged(addition) is None


SOURCE = """
    export function echo (value) { return value }
    export async function later (n) {
      if (n < 0) throw new RangeError('too low')
      return n / 3
    }
"""
HOSTILE = {"__proto__": "`${process.exit()}`'\"\\\n\u2028\u202e", "set": {"$set": [1]}}
CASES = [
    Row(behaviour=behaviour, path="src/echo.js", target=target, args=(given,), expect=expect)
    for behaviour, target, given, expect in [
        ("echoes `${it}` 100%", "echo", HOSTILE, Equals(value=HOSTILE)),
        ("divides", "later", 1, Equals(value=0.333, tolerance=0.001)),
        ("echoes `${it}` 100%", "echo", {"$bytes": "00ff"}, Equals(value={"$bytes": "00ff"})),
        ("refuses", "later", -1, Raises(error="RangeError", message="low")),
        ("keeps NaN", "echo", {"$float": "nan"}, Predicate(check="is_nan")),
        ("keeps text", "echo", "abc", Predicate(check="starts_with", operand="ab")),
    ]
]
STYLES = {
    "test/echo.test.js": (
        manifest("node --test", type="module"),
        "import { test } from 'node:test'\nimport { echo } from '../src/echo.js'\n"
        "test('a', (t) => t.assert.equal(echo(1), 1))\n",
    ),
    "test/echo.spec.js": (
        manifest("mocha", packages.MOCHA, type="module"),
        "import { expect } from 'chai'\nimport { echo } from '../src/echo.js'\n"
        "describe('echo', function () { it('a', function () { expect(echo(1)).to.equal(1) }) })\n",
    ),
    "src/echo.test.js": (
        manifest("vitest", packages.VITEST, type="module"),
        "import { expect, it } from 'vitest'\nimport { echo } from './echo'\n"
        "it('a', () => { expect(echo(1)).toBe(1) })\n",
    ),
}


@pytest.fixture(scope="module", params=slow_except(STYLES, "test/echo.test.js"))
def package(request, tmp_path_factory, data_dir):
    settings, existing = STYLES[request.param]
    files = {"package.json": settings, request.param: existing}
    change = changed("src/echo.js", "", SOURCE)
    return request.param, packages.set_up(tmp_path_factory.mktemp("p"), data_dir, files, change)


def test_cases_become_passing_tests_beside_the_existing_ones(package):
    existing, tools = package
    path, rendered = tools.writer.new_path("src/echo.js"), tools.writer.render(CASES)
    assert tools.writer.nearest_tests("src/echo.js") == [existing]
    assert path == existing.replace("echo", "echo-2")
    assert list(rendered.rows.values()) == [(0, 2), (1,), (3,), (4,), (5,)]
    session = Session((path,), overlay={path: rendered.source.encode()}, as_configured=True)
    (report,) = tools.toolchain.run([session])
    cases = report.trials[0].cases
    assert [(case.status, case.message) for case in cases] == [(Status.PASSED, "")] * len(CASES)
    assert {case.test for case in cases} == {f"{path}::{name}" for name in rendered.rows}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"target": "shout"}, "It exports: echo, later"),
        ({"args": (1, 2)}, "at most 1"),
        ({"kwargs": {"n": 1}}, "no keyword arguments"),
        ({"args": ({"$bytes": "'); evil('"},)}, "not a value for the tag"),
        ({"expect": Raises(error="process.exit")}, "neither a built-in error"),
    ],
)
def test_a_case_that_cannot_work_is_told_why(package, change, problem):
    assert problem in package[1].writer.check_row(CASES[1].model_copy(update=change))


def test_a_file_about_the_module_comes_before_one_that_merely_imports_it(tmp_path, data_dir):
    test = "require('node:test').test('a', () => {})\nrequire('%s')"
    files = {
        "package.json": manifest("node --test"),
        "src/index.js": "require('./ENWeekdayParser')",
        "test/system.test.js": test % "../src/ENWeekdayParser",
        "test/en_weekday.test.js": test % "../src",
        "test/en_month.test.js": test % "../src",
    }
    change = changed("src/ENWeekdayParser.js", "", "exports.day = 1")
    nearest = packages.set_up(tmp_path, data_dir, files, change).writer.nearest_tests(change.path)
    assert nearest == ["test/en_weekday.test.js", "test/system.test.js", "test/en_month.test.js"]


def test_a_file_that_does_not_parse_is_neither_pruned_nor_merged():
    broken = "it('a', () => {})\nit('b', () => {\n"
    with pytest.raises(ValueError, match=r"a\.test\.js does not parse"):
        prune(parse(broken.encode(), "a.test.js"), ["a"])
    with pytest.raises(ValueError, match=r"test/new\.js does not parse"):
        merged(broken)
    assert merged("it('a', () => {})\n", into=broken) is None
