"""A later push runs again only the planted bugs whose fate it can have changed."""

from dataclasses import replace

import pytest

from gates.baseline.measure import measure_baseline
from gates.baseline.memory import memory_of
from gates.contract.trials import Status
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import judge
from gates.repo.change import Change
from gates.values import TestFile
from tests.fakes.toolchain import case
from tests.packages import scripted_package
from tests.workspaces import changed, workspace_of

PATH = "shop/fees.py"
BASE = "RATE = 1\n\ndef tax(n):\n    return n + 1\n\ndef fee(n):\n    return n + 2\n"
FIRST = BASE.replace("n + 2", "n * 3")
TESTS = {f"tests/test_{name}.py": "def test_it(): assert f()\n" for name in ("tax", "fee")}


def planted_in(tmp_path, push, code, *, fee_runs=("fee",), others=()):
    """The functions in which a bug was really tried, and every bug's fate."""
    lines = code.split("\n")

    def script(turn):
        names = fee_runs if "fee" in turn.test else ("tax",)
        return case(lines={PATH: {lines.index(f"def {name}(n):") + 2 for name in names}})

    file = changed(PATH, BASE, code)
    workspace = workspace_of(tmp_path / push, {PATH: code, **TESTS})
    package = scripted_package(workspace, [file], {PATH: file.before}, script)
    change = Change(base="base", head=push, files=(file, *others))
    memory = memory_of(change, [file], package.syntax, tmp_path)
    baseline = measure_baseline(replace(package, memory=memory))
    tried = {turn.trial.mutant.function for turn in package.toolchain.turns if turn.trial.mutant}
    return tried, [(each.mutant.after, each.fate) for each in baseline.mutants]


def test_an_edit_to_another_function_leaves_a_bug_s_fate_known(tmp_path):
    _, fates = planted_in(tmp_path, "first", FIRST)

    tried, later = planted_in(tmp_path, "second", FIRST.replace("n + 1", "(\n        n - 1\n    )"))

    assert tried == {"tax"}
    assert fates and set(fates) <= set(later)


@pytest.mark.parametrize(
    ("code", "facts"),
    [
        (FIRST.replace("n + 1", "n - 1"), {"fee_runs": ("fee", "tax")}),
        (FIRST.replace("RATE = 1", "RATE = 2"), {}),
        (FIRST, {"others": [changed("tests/conftest.py", "", "import os\n")]}),
    ],
    ids=["a function that its tests run", "code outside functions", "another file"],
)
def test_an_edit_that_its_tests_can_meet_has_a_bug_tried_again(tmp_path, code, facts):
    planted_in(tmp_path, "first", FIRST, fee_runs=facts.get("fee_runs", ("fee",)))

    assert "fee" in planted_in(tmp_path, "second", code, **facts)[0]


def judged_in(tmp_path, push, code):
    """The verdict on a new test of `fee`, and how many times it ran."""
    line = code.split("\n").index("def fee(n):") + 2

    def script(turn):
        is_wrong = turn.trial.mutant or turn.session.on_base
        status = Status.FAILED if is_wrong and "test_new" in turn.test else Status.PASSED
        return case(status, lines={PATH: {line}})

    file = changed(PATH, BASE, code)
    workspace = workspace_of(tmp_path / push, {PATH: code, **TESTS})
    package = scripted_package(workspace, [file], {PATH: file.before}, script)
    change = Change(base="base", head=push, files=(file,))
    package = replace(package, memory=memory_of(change, [file], package.syntax, tmp_path))
    test = TestFile(path="tests/test_new.py", content=b"def test_it():\n    assert fee(1) == 3\n")
    (verdict,) = judge(MeasuredPackage(package, measure_baseline(package)), [test]).verdicts
    return verdict, sum("test_new" in turn.test for turn in package.toolchain.turns)


def test_a_test_s_evidence_is_gathered_again_only_if_the_code_that_it_runs_was_edited(tmp_path):
    first, _ = judged_in(tmp_path, "first", FIRST)

    later, runs = judged_in(tmp_path, "second", FIRST.replace("n + 1", "(\n        n - 1\n    )"))

    assert (runs, later.accepted, later.on_base) == (1, True, "fails")
    assert first.catches
    assert [(b.after, b.line - 2) for b in later.catches] == [
        (b.after, b.line) for b in first.catches
    ]
    assert judged_in(tmp_path, "third", FIRST.replace("n * 3", "3 * n"))[1] > len(first.catches)
