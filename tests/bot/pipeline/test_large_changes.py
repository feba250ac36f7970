"""Size and depth cost no more than they must, and end in a notice, not a crash."""

import tracemalloc

import pytest

from bot.pipeline.context import Context
from bot.pipeline.reading import read_change
from gates.languages.registry import classify
from gates.repo.diff import read_changed_files
from gates.repo.history import BATCH_BYTES, History
from tests.bot.pipeline.test_reviewing import review
from tests.fakes.model import answer
from tests.repos import make_change, source
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP, gate, request_for, resources_for
from tests.workspaces import changed

SUM = " + ".join(["1"] * 2500)


@pytest.mark.parametrize("path", ["shop/sum.py", "web/sum.js"])
def test_a_source_file_that_is_nested_too_deeply_gets_a_notice(tmp_path, data_dir, path):
    result, prompts = review(make_change(tmp_path, SHOP, {path: f"x = {SUM}\n"}), data_dir)

    assert (result.outcome, prompts) == ("nothing_to_test", [])
    (notice,) = result.warnings
    assert notice.path == path and "line 1 is nested too deeply" in notice.text


@pytest.mark.slow
def test_deep_nesting_costs_only_the_files_that_hold_it(tmp_path, data_dir):
    deep = source(BOUNDARY).replace("== 0", f"< {SUM}")
    base = SHOP | {"tests/test_long.py": deep, "shop/table.py": f"cost = {SUM}\n"}
    repo = make_change(tmp_path, base, INCLUSIVE | {"shop/sum.py": f"x = {SUM}\n"})

    result, _ = review(repo, data_dir, [answer(deep) + answer(BOUNDARY)])

    assert [test.gate for test in result.tests] == ["content", None], result.reason
    assert "line 5 is nested too deeply" in result.tests[0].reason
    assert [w.path for w in result.warnings if "nested too deeply" in w.text] == ["shop/sum.py"]
    assert result.outcome == "proposed"


@pytest.mark.slow
def test_a_javascript_test_that_is_nested_too_deeply_is_rejected(tmp_path, data_dir):
    code = "exports.cost = (total) => (total > 50 ? 0 : 4);\n"
    test = """
        const assert = require("node:assert");
        const { test } = require("node:test");
        const { cost } = require("../cost.js");

        test("cost", () => assert.equal(cost(10), 4));
    """
    manifest = '{"name": "shop", "scripts": {"test": "node --test"}}'
    base = {"package.json": manifest, "cost.js": code, "test/cost.test.js": test}
    head = {"cost.js": code.replace("> 50", ">= 50")}
    deep = {"deep.test.js": test.replace("4", SUM)}

    result = gate(tmp_path, data_dir, deep, base=base, head=head)

    (verdict,) = result.tests
    assert verdict.gate == "content" and "line 5 is nested too deeply" in verdict.reason


@pytest.mark.parametrize(
    ("path", "function"),
    [("a.py", "def f{}(x):\n    return x\n\n\n"), ("a.js", "function f{}(x) {{\n  return x\n}}\n")],
    ids=["python", "javascript"],
)
def test_of_many_hunks_a_bounded_number_is_undone_all_through_the_file(path, function):
    before = "".join(function.format(n) for n in range(90))
    file = changed(path, before, before.replace("return x", "return [x]"))

    undone = [m.line for m in classify(path)[0].syntax.mutants(file) if m.kind == "undo"]

    assert len(file.hunks) == 90 and 20 <= len(undone) <= 40
    assert min(undone) < 10 and max(undone) > 0.9 * before.count("\n")


@pytest.mark.parametrize(("count", "are_paired"), [(3, True), (1001, False)])
def test_edited_moves_are_looked_for_only_among_so_many_files(tmp_path, count, are_paired):
    base = {f"old{n}.txt": f"line of file {n}\n" * 9 for n in range(count)}
    head = {path.replace("old", "new"): f"{text}more\n" for path, text in base.items()}
    history = History(make_change(tmp_path, base, head | dict.fromkeys(base)))

    files, _ = read_changed_files(
        history, "main", "change", is_source=lambda _: False, max_files=5000, max_file_bytes=1000
    )

    assert len(files) == (count if are_paired else 2 * count)


def read(tmp_path, base, head):
    request = request_for(make_change(tmp_path / "repo", base, head), head="change")
    return read_change(Context(request, resources_for(tmp_path / "data")))


def test_a_change_to_prose_copies_no_file(tmp_path):
    scoped = read(tmp_path, SHOP, {"README.md": "Hello"})

    assert [file.path for file in scoped.change.files] == ["README.md"]
    assert list(tmp_path.glob("data/**/shipping.py")) == []


def test_a_huge_file_beside_the_change_is_copied_without_being_held_in_memory(tmp_path):
    size = BATCH_BYTES + 1
    base = SHOP | {"weights.bin": bytes(size)}
    tracemalloc.start()
    try:
        scoped = read(tmp_path, base, INCLUSIVE)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (scoped.workspace.pristine / "weights.bin").stat().st_size == size
    assert peak < size / 2
