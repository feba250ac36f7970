import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from bot.report.commit import apply_command
from bot.report.review import Delivery, render_review, worth_posting
from bot.report.since import Since, render_decided, without_offer
from bot.report.status import render_check
from bot.report.summary import render_gate, render_summary
from bot.values.results import (
    ChecklistItem,
    Cost,
    MutantCounts,
    Outcome,
    RunWarning,
    StepFailure,
    TestEntry,
)
from gates.contract.language import Difference
from tests.bot.report.results import offered, proposal, result
from tests.repos import git, source

BUG = RunWarning(
    kind="possible_bug",
    text="`cost(50)` gives `4`.",
    path="shop.py",
    line=7,
    contradicts="Free from 50.",
    reproduction="assert cost(50) == 0",
)
UNGUARDED = RunWarning(kind="unguarded", text="`4` → `5`", path="shop.py", line=9)
REJECTED = TestEntry(
    file="tests/test_shop.py",
    name="test_weak",
    accepted=False,
    gate="content",
    reason="Assert more.",
)


def test_a_review_reads_in_ten_seconds():
    change = RunWarning(
        kind="behavior_change", text="`size(3)` gave `3` and now gives `3.0`.", path="u.py", line=8
    )
    review = render_review(result(warnings=(UNGUARDED, change), tests=(REJECTED,)))
    assert review.shown == (1, 2)
    assert review.body.startswith(
        "### 2 tests for this change · 1 finding · `a1b2c3d`\n\n"
        "They catch 4 of the 5 planted bugs that the current tests miss. 1 of them fails without "
        "this change. Comment `/approve-tests` to commit them.\n\n"
        + source("""
        ⚠️ **1. Is this intended?** `size(3)` gave `3` and now gives `3.0` (`u.py:8`).

        Answer: `/intended 1` · `/bug 1`

        |  | Test | Without this change | Catches |
        | --- | --- | --- | --- |
        | 1 | `test_1` | fails | `>=` → `>` on line 7 |
        | 2 | `test_2` | passes | `>=` → `>` on line 7 |

        <details><summary>Suggested commit: <code>test: cover cost</code> (+4)</summary>
        """)
    )
    assert "Still unguarded (1)" in review.body
    assert "`test_weak` (Content gate): Assert more." in review.body
    assert "41 s · $0.03 · claude · run `20300101-120000-abc123`" in review.body


def test_no_two_outcomes_look_alike_and_none_calls_anything_correct():
    bodies = [render_review(result(outcome)).body for outcome in Outcome]
    assert len({body.partition("\n")[0] for body in bodies}) == len(Outcome)
    assert len({render_check(result(outcome)).title for outcome in Outcome}) == len(Outcome)
    assert not any("correct" in body for body in bodies)
    assert sum("/approve-tests" in body for body in bodies) == 1


def test_a_failure_says_that_nothing_was_checked_and_what_to_do():
    failure = StepFailure(step="install", output="No module psycopg", config_line='setup = "make"')
    body = render_review(result("failed", failure=failure, mutants=MutantCounts())).body
    for expected in ("was not checked", "No module psycopg", 'setup = "make"', "explain 2030"):
        assert expected in body


def test_only_tests_findings_and_failures_are_worth_a_post():
    assert {outcome for outcome in Outcome if worth_posting(result(outcome))} == {
        "proposed",
        "failed",
    }
    assert not worth_posting(result("all_rejected", warnings=(UNGUARDED,)))
    assert worth_posting(result("already_tested", warnings=(BUG,)))


def test_questions_come_first_and_three_at_most_are_shown_in_full():
    broken = RunWarning(kind="breaks_existing_test", text="`test_old` fails")
    found = result(warnings=(broken, *[BUG] * 4))
    body = render_review(found).body
    assert body.index("Could this be a bug?") < body.index("test_old") < body.index("| Test |")
    assert body.count("Free from 50.") == 3
    assert "**4. Could this be a bug?**" in body.partition("1 more question")[2]


def test_a_pinning_test_is_labelled_with_its_before_and_after():
    difference = Difference(path="shop.py", line=7, call="x = 1\ncost(50)", before="4", after="0")
    pinned = proposal(offered(1, pins=True, difference=difference))
    body = render_review(result(proposal=pinned)).body
    assert "`test_1` (pins current behaviour)" in body
    assert "| 1 | `cost(50)` | `4` | `0` |" in body


def test_the_checklist_shows_what_ended_with_a_test():
    items = (
        ChecklistItem(requirement="Free", scenario="at 50", kind="boundary", tests=("test_1",)),
        ChecklistItem(requirement="Weight", scenario="negative", kind="error"),
    )
    kept = TestEntry(file="t.py", name="Shop::test_1", accepted=True, offered=True)
    body = render_review(result(checklist=items, tests=(kept,))).body
    assert "- ✓ Free: at 50 (boundary) – `Shop::test_1`\n" in body
    assert "- ✗ Weight: negative (error) – no test" in body


def test_tests_that_could_not_run_do_not_pass_for_rejected_ones():
    stuck = [
        TestEntry(file="t.py", name=name, accepted=False, gate="could_not_run", reason="No disk.")
        for name in "abcde"
    ]
    body = render_review(result("all_rejected", tests=stuck)).body
    assert body.startswith("### The new tests could not be run")
    assert "- `a`, `b`, `c` and 2 more (could not run): No disk.\n" in body


def test_a_test_that_was_mended_is_not_also_listed_as_rejected():
    mended = TestEntry(file="t.py", name=REJECTED.name, accepted=True, offered=True)
    assert "Rejected (1)" in render_review(result(tests=[REJECTED])).body
    assert "Rejected" not in render_review(result(tests=[REJECTED, mended])).body


def test_an_unknown_price_is_not_zero():
    assert "price unknown" in render_review(result(cost=Cost(calls=1, dollars=None))).body


def test_a_large_review_drops_detail_before_tests():
    noisy = [REJECTED.model_copy(update={"reason": f"long {n} " * 500}) for n in range(20)]
    review = render_review(result(tests=noisy, warnings=(BUG,)), max_bytes=3000)
    assert review.shown == (1, 2)
    assert "Free from 50." in review.body
    assert "test_weak" not in review.body


@pytest.mark.parametrize("delivery", [Delivery.PUSH, Delivery.PATCH])
@pytest.mark.parametrize("max_bytes", [10, 300, 1000, 20_000, 60_000, 300_000])
def test_a_review_fits_and_offers_exactly_the_tests_that_it_shows(max_bytes, delivery):
    tests = [
        offered(n, f"assert f('{'é' * size}') == {n}")
        for n, size in enumerate([9, 40_000, 9000], 1)
    ]
    large = result(proposal=proposal(*tests), warnings=(BUG,))
    review = render_review(large, max_bytes=max_bytes, delivery=delivery)
    assert len(review.body.encode()) <= max_bytes
    assert review.shown == tuple(test.number for test in tests if test.alone.source in review.body)
    assert review.shown == {1000: (1,), 20_000: (1, 3), 60_000: (1, 3), 300_000: (1, 2, 3)}.get(
        max_bytes, ()
    )


@pytest.mark.parametrize(
    "body", ["assert f('$HOME `x` ```')", "x = 1\r\n\tTESTWRIGHT_PATCH" + "\u202e\uffff?" * 999]
)
def test_the_command_for_a_fork_applies_the_very_bytes(tmp_path, body):
    offer = proposal(offered(1, body))
    git(tmp_path, "init", "-q")
    review = render_review(result(proposal=offer), delivery=Delivery.PATCH).body
    assert apply_command(offer) in review
    assert "/approve-tests" not in review
    [fence] = MarkdownIt().parse(apply_command(offer))
    subprocess.run(["sh"], input=fence.content.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "tests/test_shop.py").read_bytes() == offer.files[0].content


@pytest.mark.parametrize("outcome", Outcome)
def test_a_local_run_names_no_comment_command_and_a_terminal_gets_no_html(outcome):
    summary = render_summary(result(outcome, warnings=(BUG, UNGUARDED)), terminal=True)
    assert not re.search("/approve-tests|/generate-tests|<details|<sub", summary)
    assert ("--apply" in summary) == (outcome == "proposed")


def test_applied_tests_are_said_to_be_added():
    assert "Added to `tests/test_shop.py`." in render_summary(result(), applied=True)


def test_the_example_ends_by_pointing_at_the_readers_own_checkout():
    summary = render_summary(result(), example=True)
    assert summary.endswith("`testwright run PATH`\n")
    assert "--apply" not in summary


def test_gate_gives_every_verdict_with_its_reason():
    good = TestEntry(file="tests/test_shop.py", name="test_good", accepted=True, on_base="fails")
    summary = render_gate(result("all_rejected", tests=(good, REJECTED)))
    assert summary.startswith("### 1 of 2 tests accepted")
    assert "✗ `test_weak` (Content gate): Assert more." in summary
    assert "| ✓ `test_good` | fails |" in summary


def test_an_old_review_shrinks_to_one_line():
    line = render_decided(result(), Since(approved=(1, 2)), max_bytes=1000)
    assert line == "2 tests for `a1b2c3d`. Approved and committed."


def test_a_decided_review_keeps_as_much_of_its_findings_as_fits():
    long = BUG.model_copy(update={"reproduction": "x = 1\n" * 1000})
    body = render_decided(result(warnings=(long,)), Since(rejected=(1, 2)), max_bytes=1000)
    assert len(body.encode()) <= 1000
    assert "Free from 50." in body


@pytest.mark.parametrize("outcome", Outcome)
def test_only_a_review_with_tests_can_expire(outcome):
    expired = without_offer(render_review(result(outcome, warnings=(BUG,))).body)
    assert (expired is not None) == (outcome == "proposed")
    assert not expired or ("Free from 50." in expired and "/approve-tests" not in expired)


def test_a_failure_does_not_deny_what_it_goes_on_to_list():
    body = render_review(result("failed", warnings=(UNGUARDED,))).body
    assert "Still unguarded (1)" in body
    assert "checked only in part" in body
    assert "not checked" not in body


def test_a_partial_run_says_so_and_what_was_cut_without_a_fold():
    cut = RunWarning(kind="notice", text="Only 9 of 80 bugs were planted.")
    partial = result(partial=True, warnings=(cut,))
    for body in (render_review(partial).body, render_check(partial).summary):
        unfolded = body.partition("<details")[0]
        assert "This review is partial" in unfolded
        assert body.count(cut.text) == unfolded.count(cut.text) == 1
    assert render_check(partial).title == "2 tests for this change (partial)"
    assert "partial" not in render_review(result(warnings=(cut,))).body


def test_a_caution_stands_above_the_tests_and_only_there():
    text = "A test uses the network (`urlopen`), and the tests around it do not."
    caution = RunWarning(kind="notice", text=text, path="tests/test_shop.py", line=3, caution=True)

    above, _, below = render_review(result(warnings=(caution,))).body.partition("|  | Test |")

    assert "⚠️ **Read before approving.** A test uses the network" in above
    assert "the network" not in below
