import re

import pytest

from bot.pipeline.additions import patch_of
from bot.report.review import render_review, worth_posting
from bot.report.since import Since, without_offer
from bot.report.summary import render_gate, render_summary
from bot.values.results import RunWarning
from bot.values.results import TestEntry as Entry
from bot.values.updates import TestUpdate as Update
from bot.values.updates import UpdateProposal
from gates.values import TestFile as File
from tests.bot.report.results import HEAD, result
from tests.repos import source

FINDING = RunWarning(
    kind="behavior_change",
    summary="A `.env` file now overrides variables that are already set.",
    text="With `MODE=prod` exported, `env('MODE')` gave `'prod'` and now gives `'dev'`.",
    path="env.py",
    line=450,
    reproduction="def test_mode():\n    assert env('MODE') == 'prod'\n",
    reproduction_path="tests/test_mode.py",
    fix="--- a/env.py\n+++ b/env.py\n@@ -450 +450,2 @@\n-put(k)\n+if k not in e:\n+    put(k)\n",
    fingerprint="mode",
)


def with_update(before="assert f() == 1\n", after="assert f() == 2\n", beside=""):
    update = Update(
        file="t.py",
        name="test_f",
        before=before,
        after=after,
        justification="f now gives 2",
        quoted_from="description",
    )
    file = File(path="t.py", content=(beside + after).encode())
    patch = patch_of([(before.encode(), file)])
    proposal = UpdateProposal(head=HEAD, message="test: update", files=(file,), patch=patch)
    return result("already_tested", updates=(update,), update_proposal=proposal)


def test_an_error_that_the_sentence_quotes_is_not_repeated():
    said = {"text": "`f()` gave `1` and now raises `KeyError`.", "after": "raises KeyError"}
    body = render_review(result(warnings=(FINDING.model_copy(update=said),))).body
    assert body.count("KeyError") == 1


def test_a_finding_has_a_sentence_its_evidence_a_reproduction_a_fix_and_its_commands():
    body = render_review(result(warnings=(FINDING,)), since=Since(numbers={"mode": 4})).body
    expected = """
    ⚠️ **4. Is this intended? A `.env` file now overrides variables that are already set** (`env.py:450`).
    With `MODE=prod` exported, `env('MODE')` gave `'prod'` and now gives `'dev'`.

    <details><summary>Reproduction</summary>

    Save it as `tests/test_mode.py`, and run it like any test.
    """  # noqa: E501
    assert source(expected) in body
    assert "<summary>A two-line fix, which passes it and the tests that ran</summary>" in body
    assert f"```diff\n{FINDING.fix}```" in body
    assert "`/intended 4` · `/bug 4`" in body
    assert "/bug" not in without_offer(body)


def test_a_fixed_finding_says_so_and_is_neither_counted_nor_worth_a_post():
    fixed = result("already_tested", warnings=(FINDING.model_copy(update={"state": "fixed"}),))
    body = render_review(fixed).body
    assert "✅ **1. Fixed: A `.env` file" in body
    assert not re.search("finding|/bug|Reproduction", body)
    assert not worth_posting(fixed)


def test_results_that_the_sentence_quotes_are_not_repeated():
    told = {"text": "`pad()` gave `'a b'` and now gives `'a  b'`.", "before": "'a b'"}
    finding = FINDING.model_copy(update=told | {"after": "'a  b'"})
    assert "Now:" not in render_review(result(warnings=(finding,))).body


def test_a_findings_test_is_not_listed_again_as_rejected():
    failed = {"file": "t.py", "accepted": False, "gate": "passes", "reason": "It fails."}
    failing = [
        Entry(name="test_mode", diagnosis="possible_bug", **failed),
        Entry(name="test_the_same_fault", diagnosis="possible_bug", **failed),
        Entry(name="test_mod", **failed),
    ]
    body = render_review(result(warnings=(FINDING,), tests=failing)).body
    assert "Rejected (1)" in body
    assert "- `test_mod` (Passes gate)" in body


@pytest.mark.parametrize("render", [render_summary, render_gate])
def test_a_terminal_shows_fixes_weakenings_and_notes_and_names_no_comment_command(render):
    weaker = RunWarning(
        kind="weakens_test", text="`test_a` no longer notices.", path="a.py", line=3
    )
    note = RunWarning(kind="notice", text="`test_b` asserts nothing.")
    shown = render(result("nothing_to_test", warnings=(FINDING, weaker, note)), terminal=True)
    for expected in ("1. Is this intended?", FINDING.fix, "notices (`a.py:3`).", note.text):
        assert expected in shown
    assert not re.search("/intended|/bug|<details", shown)


def test_a_local_summary_says_how_to_apply_updates_or_that_it_has():
    assert "Run again with `--apply-updates`" in render_summary(with_update(), terminal=True)
    applied = render_summary(with_update(), updates_applied=True)
    assert "+assert f() == 2\n```\n\nApplied the update." in applied


def test_no_line_of_an_update_is_committed_unseen():
    assert "The whole edit" not in render_review(with_update()).body
    assert "+import g" in render_review(with_update(beside="import g\n")).body


def test_updates_too_long_to_show_are_not_offered():
    assert render_review(with_update()).shows_updates
    review = render_review(with_update(after="x = 1\n" * 5000))
    assert not review.shows_updates
    assert "/approve-tests" not in review.body


def test_an_offer_of_updates_alone_can_expire():
    expired = without_offer(render_review(with_update()).body)
    assert "expired" in expired
    assert "/approve-tests" not in expired
