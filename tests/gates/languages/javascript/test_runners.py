"""Every runner gives the same report on the same tests."""

from dataclasses import dataclass

import pytest

from gates.contract.trials import Conditions, Distortion, Session, Status, Trial, name_of
from gates.languages.javascript.language import JAVASCRIPT
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.packages import manifest
from tests.marks import slow_except
from tests.repos import source
from tests.workspaces import changed

BEFORE = """
    const settings = { freeFrom: 50 }
    function cost (total) {
      if (total > settings.freeFrom) return 0
      return 4
    }
    EXPORT { settings, cost }
"""
AFTER = """
    const settings = { freeFrom: 50 }
    function cost (total) {
      if (total < 0) throw new RangeError('negative')
      if (total >= settings.freeFrom) return 0
      return 4
    }
    function express () { return 9 }
    EXPORT { settings, cost, express }
"""
PATH = "test/new.test.js"
NAMES = "{ settings, cost, express }"


@dataclass(frozen=True)
class Shape:
    package: str
    es_module: bool = False
    framework: str = ""  # where `describe` and `it` come from
    before_all: str = "beforeAll"

    def load(self, names, module):
        if self.es_module:
            return f"import {names} from '{module}'\n"
        return f"const {names} = require('{module}')\n"

    def file(self, body, names=NAMES):
        lines = self.load("assert", "assert") + self.load(names, "../src/cost.js")
        if self.framework:
            lines += self.load(f"{{ describe, it, {self.before_all} }}", self.framework)
        return (lines + source(body).replace("beforeAll", self.before_all)).encode()


SHAPES = {
    "node:test": Shape(manifest("node --test", type="module"), True, "node:test", "before"),
    "mocha": Shape(manifest("mocha", packages.MOCHA), before_all="before"),
    "mocha 6": Shape(manifest("mocha", {"mocha": "6.2.3"}), before_all="before"),
    "jest": Shape(manifest("jest --coverage", packages.JEST)),
    "jest 26": Shape(manifest("jest", {"jest": "26.6.3"})),
    "vitest": Shape(manifest("vitest", packages.VITEST, type="module"), True, "vitest"),
}


class Runner:
    def __init__(self, shape, folder, data_dir):
        export = "export" if shape.es_module else "module.exports ="
        self.shape = shape
        self.change = changed(
            "src/cost.js", *(t.replace("EXPORT", export) for t in (BEFORE, AFTER))
        )
        existing = shape.file("it('charges', () => { assert.strictEqual(cost(1), 4) })", "{ cost }")
        files = {"package.json": shape.package, "test/cost.test.js": existing}
        self.toolchain = packages.set_up(folder, data_dir, files, self.change).toolchain

    def session(self, body, *trials, overlay=None, **settings):
        files = {PATH: self.shape.file(body), **(overlay or {})}
        watch = {self.change.path: self.change.lines, PATH: frozenset()}
        return Session((PATH,), trials or (Trial(),), files, watch=watch, **settings)

    def run(self, body, *trials, **settings):
        return self.toolchain.run([self.session(body, *trials, **settings)])[0]


@pytest.fixture(scope="module", params=slow_except(SHAPES, "node:test"))
def runner(request, tmp_path_factory, data_dir):
    return Runner(SHAPES[request.param], tmp_path_factory.mktemp("package"), data_dir)


def statuses(trial):
    return {name_of(case.id): case.status for case in trial.cases}


def test_each_case_has_its_own_status_and_lines(runner):
    body = """
        describe('cost', () => {
          it('passes', () => { assert.strictEqual(cost(50), 0) })
          it('fails', () => { assert.strictEqual(cost(1), 5) })
          it('crashes', () => { cost(-1) })
          it('lacks a name', () => { settings.nothing() })
          for (const n of [1, 2]) it(`row ${n} (.*) #1`, () => { assert.strictEqual(n, 1) })
        })
        describe('broken', () => {
          beforeAll(() => { cost(-1) })
          it('is never reached', () => {})
        })
    """
    report = runner.run(body, Trial(cover=True))
    assert runner.toolchain.test_files() == ["test/cost.test.js"]
    assert statuses(report.trials[0]) == {
        "cost::passes": Status.PASSED,
        "cost::fails": Status.FAILED,
        "cost::crashes": Status.CRASHED,
        "cost::lacks a name": Status.MISSING,
        "cost::row ${n} (.*) (#1)#0": Status.PASSED,
        "cost::row ${n} (.*) (#1)#1": Status.FAILED,
        "broken::is never reached": Status.CRASHED,
    }
    passes, fails, *_ = report.trials[0].cases
    assert (passes.lines["src/cost.js"], fails.lines["src/cost.js"]) == ({2, 3, 4}, {2, 3, 4, 5})
    assert len(passes.lines[PATH]) == 1
    assert 1 in report.import_lines["src/cost.js"]


def test_a_hostile_test_costs_only_itself(runner):
    body = """
        it('spins', () => { for (;;); })
        it('dies', () => { process.kill(process.pid, 'SIGKILL') })
        it('passes', () => { assert.strictEqual(cost(50), 0) })
    """
    assert statuses(runner.run(body, Trial(seconds_per_test=3)).trials[0]) == {
        "spins": Status.TIMED_OUT,
        "dies": Status.ABORTED,
        "passes": Status.PASSED,
    }


def test_what_a_test_leaves_behind_is_laid_at_its_own_door(runner):
    body = runner.shape.load("fs", "fs") + source("""
        it('is untidy', () => {
          settings.freeFrom = Math.random()
          fs.writeFileSync('out.txt', String(cost))
        })
        it('is tidy', () => { assert.strictEqual(cost(1), 4) })
    """)
    untidy, tidy = runner.run(body, Trial(apart=True, cover=True, observe=True)).trials[0].cases
    assert (untidy.leaks, untidy.litter) == (("src/cost.js.settings.freeFrom",), ("out.txt",))
    assert untidy.random and untidy.reads_source
    assert tidy.status is Status.PASSED
    assert not (tidy.leaks or tidy.litter or tidy.random or tidy.reads_source or tidy.spawns)


def test_bugs_distortions_and_the_base_fail_only_the_tests_that_notice(runner):
    body = """
        it('is free', () => { assert.strictEqual(cost(50), 0) })
        it('is new', () => { assert.strictEqual(express(), 9) })
        it('is vague', () => { assert.strictEqual(typeof cost(50), 'number') })
    """
    mutant = next(m for m in JAVASCRIPT.syntax.mutants(runner.change) if m.before == ">=")
    broken = mutant.model_copy(update={"replacement": b"= = ="})
    trials = (
        Trial(mutant=mutant, stop_at_failure=True),
        Trial((f"{PATH}::is free", f"{PATH}::is vague"), distortion=Distortion.MORE),
        Trial(mutant=broken),
    )
    base = runner.session(body, overlay={runner.change.path: runner.change.before}, on_base=True)
    head, on_base = runner.toolchain.run([runner.session(body, *trials), base])
    planted, distorted, unloadable = head.trials
    assert statuses(planted) == {"is free": Status.FAILED}
    assert statuses(distorted) == {"is free": Status.FAILED, "is vague": Status.PASSED}
    assert all(case.distorted for case in distorted.cases)
    assert unloadable.problem and not unloadable.cases and not head.load_errors
    assert list(statuses(on_base.trials[0]).values()) == [
        Status.FAILED,
        Status.MISSING,
        Status.PASSED,
    ]


def test_conditions_move_the_clock_and_a_broken_file_spares_the_others(runner):
    body = """
        it('is far ahead', () => {
          assert.strictEqual(new Date(0).getTimezoneOffset(), -330)
          assert.ok(new Date().getFullYear() > 2200 && Date.now() > Date.UTC(2200, 0))
        })
    """
    files = {PATH: runner.shape.file(body), "test/bad.test.js": b"throw new Error('no luck')"}
    conditions = Conditions(timezone="Asia/Kolkata", days_ahead=80_000)
    session = Session(("test/bad.test.js", PATH), overlay=files, conditions=conditions)
    (report,) = runner.toolchain.run([session])
    assert statuses(report.trials[0]) == {"is far ahead": Status.PASSED}
    assert report.load_errors == {"test/bad.test.js": "no luck"}
