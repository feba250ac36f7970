"""No line is offered that did not run."""

import pytest

from gates.baseline.measure import measure_baseline
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Gate
from tests.gates.judge.judging import IMPORT, NEW, SOURCE, gates_of, judged, sound
from tests.gates.languages.javascript import packages
from tests.packages import installed_package
from tests.repos import make_change, source
from tests.reviews import INCLUSIVE, SHOP
from tests.workspaces import changed, exported

CODE = f"""{IMPORT}

def helper():
    send()


def test_uses_the_helper():
    assert cost(50) == 0 or helper()


def test_has_a_branch():
    assert cost(50) == 0
    if elsewhere:
        send()


def test_plain():
    assert cost(50) == 0
"""
NEVER = {number for number, line in enumerate(CODE.splitlines(), 1) if "send()" in line}


def never_sends(turn):
    return sound(turn, lines={SOURCE: {2, 3}, NEW: set(range(1, 30)) - NEVER})


def test_a_line_that_never_ran_costs_only_the_tests_that_need_it(tmp_path):
    assert gates_of(judged(tmp_path, never_sends, CODE)) == {
        "test_uses_the_helper": Gate.PASSES,
        "test_has_a_branch": Gate.PASSES,
        "test_plain": None,
    }


def test_in_the_bytes_to_be_pushed_it_costs_the_file_though_no_test_needs_it(tmp_path):
    code = (
        f"{IMPORT}\n\ndef helper():\n    send()\n\n\ndef test_plain():\n    assert cost(50) == 0\n"
    )

    assert gates_of(judged(tmp_path / "draft", never_sends, code)) == {"test_plain": None}
    final = judged(tmp_path / "final", never_sends, code, final=[f"{NEW}::test_plain"])
    assert gates_of(final) == {"test_plain": Gate.PASSES}


@pytest.mark.slow
def test_python_s_set_up_and_tear_down_count_as_run(tmp_path, data_dir):
    workspace = exported(make_change(tmp_path / "repo", SHOP, INCLUSIVE), tmp_path, "tests")
    package = installed_package(workspace, data_dir)
    code = """
        import unittest

        import pytest

        from shop.shipping import cost


        @pytest.fixture(scope="module")
        def totals():
            made = [50]
            yield made
            made.clear()


        def test_with_a_fixture(totals):
            assert [
                cost(total)
                for total in totals
            ] == [0]


        class CostTest(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.totals = [50]

            @classmethod
            def tearDownClass(cls):
                del cls.totals

            def tearDown(self):
                self.seen = True

            def test_with_hooks(self):
                self.assertEqual(
                    cost(self.totals[0]),
                    0,
                )
    """
    measured = MeasuredPackage(package, measure_baseline(package))

    assert packages.rejections(measured, {NEW: code}) == {
        "test_with_a_fixture": None,
        "CostTest::test_with_hooks": None,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "dependencies", "header"),
    [
        ("jest", packages.JEST, "jest.mock('os', () => {\n  return { type: () => 'x' }\n})"),
        (
            "vitest run",
            packages.VITEST,
            "import { it, expect, beforeAll, afterAll, afterEach, describe, vi } from 'vitest'\n"
            "vi.mock('os', () => {\n  return { type: () => 'x' }\n})",
        ),
        (
            "mocha",
            packages.MOCHA,
            "const beforeAll = before\nconst afterAll = after",
        ),
        (
            "node --test",
            {},
            "const { it, describe, before: beforeAll, after: afterAll, afterEach } = "
            "require('node:test')",
        ),
    ],
    ids=["jest", "vitest", "mocha", "node"],
)
def test_javascript_s_hooks_count_as_run_and_a_skipped_branch_does_not(
    tmp_path, data_dir, runner, dependencies, header
):
    before = "exports.cost = (total) => {\n  return total > 50 ? 0 : 4\n}\n"
    change = changed("src/cost.js", before, before.replace("> 50", ">= 50"))
    files = {"package.json": packages.manifest(runner, dependencies)}
    load = "import { type } from 'os'" if "vitest" in runner else "const { type } = require('os')"
    code = f"{header}\n{load}\n" + source("""
        const assert = require('assert')
        const { cost } = require('../src/cost.js')

        describe('cost', () => {
          let totals
          beforeAll(() => {
            totals = [50, type()]
          })
          afterEach(() => {
            totals.push(1)
          })
          afterAll(() => {
            totals = null
          })
          it('has hooks', () => {
            assert.strictEqual(cost(totals[0]), 0)
          })
          it('has a branch', () => {
            assert.strictEqual(cost(50), 0)
            if (process.env.ELSEWHERE) console.log(process.env.TOKEN)
          })
        })
    """)
    measured = packages.measured_package(tmp_path, data_dir, files, change)

    assert packages.rejections(measured, {"test/new.test.js": code}) == {
        "cost::has hooks": None,
        "cost::has a branch": Gate.PASSES,
    }
