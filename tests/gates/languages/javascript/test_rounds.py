"""Bugs behind a switch in one process meet the same fate as in a process each."""

from dataclasses import replace

import pytest

from gates.baseline.planting import fate_of, may_notice, mutant_trial
from gates.contract.mutants import Fate
from gates.contract.trials import Session, Status, Trial
from gates.languages.javascript.language import JAVASCRIPT
from gates.languages.javascript.switches import switchable_in
from tests.gates.languages.javascript import packages
from tests.gates.languages.javascript.test_runners import SHAPES
from tests.workspaces import changed

CODE = """
    const seen = new Map()
    const half = (n) => n / 2
    function cost (total) {
      if (total >= 50) return 0
      return half(8)
    }
    function remembered (n) {
      if (!seen.has(n)) seen.set(n, n * 3)
      return seen.get(n)
    }
    let known
    const lazily = () => (known ??= 9 - 4)
    function rate () { return 7 }
    const RATE = rate()
    function count (to) {
      let n = 0
      while (n !== to) n++
      return n
    }
    EXPORT { cost, remembered, RATE, rate, count, lazily }
"""
TESTS = """
    describe('cost', () => {
      it('charges', () => { assert.strictEqual(cost(1), 4) })
      for (const n of [70, 80]) it(`is free at ${n}`, () => { assert.strictEqual(cost(n), 0) })
    })
    it('remembers', () => { assert.strictEqual(remembered(2), 6) })
    it('works once', () => { assert.strictEqual(lazily(), 5) })
    it('has a rate', () => { rate(); assert.strictEqual(RATE, 7) })
    it('counts', () => { assert.strictEqual(count(3), 3) })
"""
# By the text that is replaced: its fate, and whether it needs a process of its own.
BUGS = {
    ">=": (Fate.SURVIVED, False),
    "/": (Fate.KILLED, False),
    "8": (Fate.KILLED, False),
    "*": (Fate.KILLED, True),
    "-": (Fate.KILLED, True),
    "7": (Fate.KILLED, True),
    "++": (Fate.TIMED_OUT, True),
}


@pytest.fixture(scope="module", params=["jest", "vitest"])
def package(request, tmp_path_factory, data_dir):
    shape = SHAPES[request.param]
    code = CODE.replace("EXPORT", "export" if shape.es_module else "module.exports =")
    change = changed("src/cost.js", "", code)
    tests = shape.file(TESTS, "{ cost, remembered, RATE, rate, count, lazily }")
    files = {"package.json": shape.package, "test/cost.test.js": tests}
    tools = packages.set_up(tmp_path_factory.mktemp("package"), data_dir, files, change)
    return shape, change, tools.toolchain


@pytest.mark.slow
def test_both_ways_agree_and_only_doubtful_bugs_get_a_process(package, monkeypatch):
    _, change, toolchain = package
    session = Session(
        ("test/cost.test.js",), (Trial(cover=True),), watch={change.path: change.lines}
    )
    (first,) = toolchain.run([session])
    planted = JAVASCRIPT.syntax.mutants(change)
    bugs = [next(bug for bug in planted if bug.before == text and not bug.blanks) for text in BUGS]
    trials = tuple(
        mutant_trial(bug, [c for c in first.trials[0].cases if may_notice(bug, c, {})], stop=True)
        for bug in bugs
    )
    alone, launch = [], toolchain._launcher.launch

    def counted(given):
        alone.extend([] if "rounds" in given.plan else [given])
        return launch(given)

    monkeypatch.setattr(toolchain._launcher, "launch", counted)

    (together,) = toolchain.run([replace(session, trials=trials)])

    assert list(map(fate_of, trials, together.trials)) == [fate for fate, _ in BUGS.values()]
    assert len(alone) == sum(needs_own for _, needs_own in BUGS.values())
    shared = [trial for trial, (_, own) in zip(trials, BUGS.values(), strict=True) if not own]
    apart = toolchain.run([replace(session, trials=(trial,)) for trial in shared])
    for trial, report in zip(shared, apart, strict=True):
        in_one = together.trials[trials.index(trial)]
        assert [(c.id, c.status) for c in report.trials[0].cases] == [
            (c.id, c.status) for c in in_one.cases
        ]


@pytest.mark.slow
def test_seeds_tried_in_one_process_differ(package):
    shape, _, toolchain = package
    path = "test/dice.test.js"
    content = shape.file("it('rolls', () => { assert.ok(Math.random() < 0.5) })", "{ cost }")
    trials = tuple(Trial((f"{path}::rolls",), random_seed=seed) for seed in range(1, 17))

    (report,) = toolchain.run([Session((path,), trials, {path: content})])

    statuses = [case.status for trial in report.trials for case in trial.cases]
    assert len(statuses) == 16 and set(statuses) == {Status.PASSED, Status.FAILED}


@pytest.mark.parametrize(
    ("code", "is_switchable"),
    [
        ("const f = (n) => n + 1", True),
        ("class A { f (n) { return n + 1 } }", True),
        ("const limit = 5 + 1", False),
        ("function f (n = 5 + 1) { return n }", False),
        ("function f (n) { 'use strict'; return n + 1 }", False),
        ("class A extends B { constructor (n) { super(n + 1) } }", False),
    ],
)
def test_a_bug_is_switchable_only_inside_a_body_that_can_be_copied(code, is_switchable):
    change = changed("a.js", "", code + "\n")
    (bug,) = (bug for bug in JAVASCRIPT.syntax.mutants(change) if bug.before == "+")

    assert (switchable_in(change.after, bug) is not None) is is_switchable
