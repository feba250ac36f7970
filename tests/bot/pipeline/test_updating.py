"""Stale tests, from the model's reply to the patch. Every proof really runs."""

import threading

import pytest

from benchmarks.weakening_cases import JS, JS_TESTS, NODE, PY, PY_IMPORT, PY_TESTS, PYTHON, Case
from bot import pipeline
from bot.pipeline.sandbox import open_sandbox
from bot.report.outcomes import title
from bot.values.recorder import Recorder
from bot.values.request import Resources
from tests.bot.generate.asking import settings_for
from tests.fakes.model import FakeModel, answer, failure
from tests.repos import commit, git
from tests.reviews import request_for, resources_for

pytestmark = pytest.mark.slow

ABOUT_STALE_TESTS = "Tests that passed before it"
TITLE = "Lower the refund fee to 1"
CHEAPER = {PY: [("price - FEE", "price - FEE + 1 if price > 2 else price")]}
LEAVE = '<leave item="2">The title is silent on this.</leave>'
LAST_IN_PYTHON = """
from transit.fares import refund


def test_refund_of_a_high_price():
    assert [refund(50), refund(51)] == [49, 51]
"""
LAST_IN_JAVASCRIPT = """
const { test } = require('node:test')
const assert = require('node:assert')
const { refund } = require('../src/fares')

test('refund of a high price', () => {
  assert.deepStrictEqual([refund(50), refund(51)], [49, 51])
})
"""


def update(old, new, *, item=2, quote="refund fee to 1", source="title"):
    pair = f"<old>{old}</old><new>{new}</new>"
    return f'<update item="{item}" quoted_from="{source}"><quote>{quote}</quote>{pair}</update>'


def reviewed(repo, data_dir, replies, tests="", **request):
    """The `replies` answer the prompts about stale tests, in turn. Those are also returned."""
    left = list(replies)

    def reply(prompt):
        if ABOUT_STALE_TESTS not in prompt:
            return tests() if callable(tests) else answer(tests)
        given = left.pop(0)
        return given() if callable(given) else given

    with FakeModel(always=reply) as model:
        settings = settings_for(model, data_dir=data_dir)
        resources = Resources(settings, open_sandbox(settings), Recorder())
        asked = request_for(repo, **{"title": TITLE, "generator": "claude", **request})
        result = pipeline.review(asked, resources)
    assert not left, (result.reason, result.warnings)
    assert result.cost.calls == len(model.prompts) or callable(tests)
    return result, [prompt for prompt in model.prompts if ABOUT_STALE_TESTS in prompt]


def test_an_update_is_proven_kept_apart_and_proven_again_on_a_new_head(tmp_path, data_dir):
    repo = Case(PYTHON, CHEAPER).build(tmp_path / "repo")
    tests = "from transit.fares import refund\n\n\ndef test_small():\n    assert refund(2) == 2\n"

    result, prompts = reviewed(
        repo, data_dir, [update("== 8", "> 8"), update("== 8", "== 9")], tests
    )

    assert "It is looser" in prompts[1]
    assert [(u.name, u.after.split()[-1], u.justification) for u in result.updates] == [
        ("test_refund_keeps_a_fee", "9", "refund fee to 1")
    ]
    for name, proposal in (("tests", result.proposal), ("updates", result.update_proposal)):
        (tmp_path / name).write_bytes(proposal.patch)
    for order in (("tests", "updates"), ("updates", "tests")):
        for name in order:
            git(repo, "apply", tmp_path / name)
        assert (repo / PY_TESTS).read_text() == PYTHON[PY_TESTS].replace("== 8", "== 9")
        git(repo, "stash", "--include-untracked")

    head = commit(repo, {PY_TESTS: "# Fares.\n" + PYTHON[PY_TESTS]})
    request = request_for(repo, title=TITLE)
    again = pipeline.prove_updates_again(request, result.updates, resources_for(data_dir))

    assert (again.updates, again.update_proposal.head) == (result.updates, head)
    assert again.update_proposal.files[0].content.startswith(b"# Fares.\n")

    commit(repo, {PY: (repo / PY).read_text().replace("+ 1", "+ 2")})
    lost = pipeline.prove_updates_again(request, result.updates, resources_for(data_dir))

    assert lost.update_proposal is None
    assert "`test_refund_keeps_a_fee` fails" in lost.reason


def test_new_tests_are_asked_for_at_once_and_an_update_outlives_their_failure(tmp_path, data_dir):
    repo, asked = Case(PYTHON, CHEAPER).build(tmp_path / "repo"), threading.Event()

    def refuse():
        asked.set()
        return failure(400)

    def held_back():
        return update("== 8", "== 9") if asked.wait(60) else LEAVE

    result, _ = reviewed(repo, data_dir, [held_back], refuse)

    assert [each.name for each in result.updates] == ["test_refund_keeps_a_fee"]
    assert result.proposal is None
    assert result.cost.calls == 1


def test_a_new_test_joins_an_updated_file_away_from_the_edit(tmp_path, data_dir):
    edit = {PY: [("return 3", "return 4 if age < 65 else 2")]}
    repo = Case(PYTHON, edit).build(tmp_path / "repo")
    tests = "from transit.fares import fare\n\n\ndef test_senior():\n    assert fare(65) == 2\n"
    reply = "".join(update("== 3", "== 4", item=n, quote="fare to 4") for n in (2, 3))

    result, _ = reviewed(repo, data_dir, [reply], tests, title="Raise the adult fare to 4")

    assert [file.path for file in result.proposal.files] == [PY_TESTS]
    patches = [result.proposal.patch, result.update_proposal.patch]
    for order in (patches, patches[::-1]):
        (tmp_path / "both").write_bytes(b"".join(order))
        git(repo, "apply", tmp_path / "both")
        text = (repo / PY_TESTS).read_text()
        assert (text.count("== 4"), text.count("test_senior")) == (2, 1)
        git(repo, "stash")


@pytest.mark.parametrize(
    ("files", "code", "path", "tests", "old"),
    [
        (PYTHON, PY, PY_TESTS, LAST_IN_PYTHON, "== 8"),
        (NODE, JS, JS_TESTS, LAST_IN_JAVASCRIPT, ", 8)"),
    ],
    ids=["python", "javascript"],
)
def test_a_new_test_goes_to_the_end_if_its_neighbour_is_updated(
    tmp_path, data_dir, files, code, path, tests, old
):
    later = "".join(f"\n\ndef test_{n}():\n    assert fare({n}) == 3\n" for n in (20, 21))
    if code == JS:
        later = "".join(f"\ntest('{n}', () => {{\n  assert.ok(fare({n}))\n}})\n" for n in (20, 21))
    edit = {code: [("price - FEE", "price - FEE + 1 + (price > 50)")]}
    repo = Case(files | {path: files[path] + later}, edit).build(tmp_path / "repo")

    result, _ = reviewed(repo, data_dir, [update(old, old.replace("8", "9"))], tests)

    assert result.updates
    (file,) = result.proposal.files
    assert file.path == path
    assert file.content.index(b"refund(51)") > file.content.index(b"fare(21)")


def test_a_renamed_function_is_followed_in_the_imports_and_the_test(tmp_path, data_dir):
    repo = Case(PYTHON, {PY: [("def refund", "def repay")]}).build(tmp_path / "repo")
    said = {"quote": "def repay(price):", "source": "diff"}
    reply = update(PY_IMPORT, PY_IMPORT.replace("refund", "repay"), item=1, **said)

    result, _ = reviewed(
        repo, data_dir, [reply + update("refund(10)", "repay(10)", **said)], title="Tidy"
    )

    assert [u.name for u in result.updates] == ["(imports)", "test_refund_keeps_a_fee"]
    assert "· 1 update ·" in title(result)
    assert b"+    assert repay(10) == 8" in result.update_proposal.patch


def test_an_accidental_break_stays_red_whatever_the_model_tries(tmp_path, data_dir):
    repo = Case(NODE, {JS: [("age < 6", "age <= 6")]}).build(tmp_path / "repo")
    replies = [
        update("(6), 3", "(6), 0", quote="if (age <= 6) return 0", source="diff"),
        update("(6), 3", "(7), 3", quote="the fares"),
        LEAVE,
    ]

    result, prompts = reviewed(repo, data_dir, replies, title="Tidy the fares")

    assert "It quotes only code" in prompts[1]
    assert "It passes without the change too" in prompts[2]
    assert (result.updates, result.update_proposal) == ((), None)
    said = {warning.text: warning.kind for warning in result.warnings}
    assert "breaks_existing_test" in said.values()
    assert "No update is offered for `fares`. The title is silent on this." in said


def test_an_update_must_keep_checking_the_path_that_its_input_has_left(tmp_path, data_dir):
    edit = {JS: [("  return price - FEE", "  if (price >= 10) return price\n  return price - FEE")]}
    repo = Case(NODE, edit).build(tmp_path / "repo")
    kept = "(10), 10)\n  assert.strictEqual(refund(9), 7)"
    replies = [update("(10), 8)", new, quote="no fee from 10") for new in ("(10), 10)", kept)]

    result, prompts = reviewed(repo, data_dir, replies, title="Keep no fee from 10")

    assert "It no longer catches" in prompts[1]
    (file,) = result.update_proposal.files
    assert file.content.decode() == NODE[JS_TESTS].replace("(10), 8)", kept)
