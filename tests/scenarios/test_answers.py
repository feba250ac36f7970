"""Findings in a conversation: their fixes, their answers, and what later pushes make of them."""

import json
import zlib

import pytest

from bot.store.keys import key
from bot.store.signing import Signer
from tests.fakes.forges import only_on, wait_for
from tests.scenarios.scripted import TESTS
from tests.scenarios.scripted_changes import source_of
from tests.scenarios.world import live_review, posts, reply_to, shop


def open_change(world, forge, files, **options):
    pull = world.repo(forge, files=shop(rate=1, fee=1)).open_pull(files, **options)
    world.settle()
    return pull


def counted(world, pull):
    repositories = world.service.store.usage.repositories()
    (usage,) = [each for each in repositories if each.key == pull.repo.reference.key]
    return {fate: count for fate, count in usage.findings.items() if count}


def test_intended_offers_a_pin_and_is_not_asked_again_after_a_rebase(world, forge):
    pull = open_change(world, forge, shop(rate=2, fee=1))
    assert "**1. Is this intended? The rate is no longer 1** (`shop.py:2`)." in live_review(pull)
    assert "`/intended 1` · `/bug 1`" in live_review(pull)
    (fix,) = posts(pull, "fix")

    assert "Finding 1 is intended" in world.command(pull, "/intended 1")
    assert "suggestion" not in fix.body
    pull.rebase()
    world.settle()

    assert "Is this intended" not in live_review(pull)
    assert "Committed 1 test" in world.command(pull, "/approve-tests")
    assert source_of("rate", 2).encode() in pull.repo.read(TESTS, pull.branch)
    assert (world.generations(pull), counted(world, pull)) == (1, {"found": 1, "intended": 1})


def test_a_bug_keeps_its_reproduction_until_one_click_on_the_fix_makes_it_pass(world, forge):
    pull = open_change(world, forge, shop(rate=2, fee=1, total=5))

    assert "Finding 1 is confirmed" in world.command(pull, "/bug 1")
    assert "1. Confirmed as a bug: The rate is no longer 1" in live_review(pull)
    assert "/bug 1" not in live_review(pull)

    (fix,) = posts(pull, "fix")
    pull.apply_suggestion(fix)
    world.settle()

    assert (
        pull.repo.read("shop.py", pull.branch).decode() == shop(rate=1, fee=1, total=5)["shop.py"]
    )
    assert "**1. Fixed: The rate is no longer 1**" in live_review(pull)
    assert fix.body.startswith("Finding 1 is fixed.")
    assert "Committed 2 tests" in world.command(pull, "/approve-tests")
    assert source_of("rate", 1).encode() in pull.repo.read(TESTS, pull.branch)
    assert counted(world, pull) == {"found": 1, "bug": 1, "fixed": 1}
    assert 'testwright_findings_total{fate="bug"' in world.service.request("GET", "/metrics").text


@pytest.mark.slow
@only_on("github")
def test_a_number_means_one_finding_for_good_and_an_answer_can_be_changed(world, forge):
    pull = open_change(world, forge, shop(rate=1, fee=3))
    world.push(pull, shop(rate=2, fee=3))
    assert "2. Is this intended? The rate" in live_review(pull)
    assert "no open finding 3. Choose from 1, 2." in world.command(pull, "/bug 3")
    assert "needs write access" in world.command(pull, "/intended 1", by="stranger")

    world.command(pull, "/intended 2\n/bug 1")
    assert "`test_rate`" in live_review(pull)
    assert "1. Confirmed as a bug: The fee" in live_review(pull)

    world.command(pull, "/bug 2")
    assert "2. Confirmed as a bug: The rate" in live_review(pull)
    assert "No tests are on offer" in world.command(pull, "/approve-tests")


@pytest.mark.slow
@only_on("gitlab")
def test_an_answer_runs_an_outsiders_change_only_on_the_head_that_was_allowed(world, forge):
    pull = open_change(world, forge, shop(rate=2, fee=2), author="stranger", fork=True)
    pull.comment("/generate-tests")
    world.settle()
    assert "A new run" in world.command(pull, "/intended 1")
    assert world.runs(pull) == 2

    world.push(pull, shop(rate=2, fee=2, total=1))

    assert "The next run" in world.command(pull, "/intended 2")
    assert world.runs(pull) == 2


@pytest.mark.slow
@only_on("github")
def test_an_answer_that_comes_during_a_run_is_not_lost(world, forge):
    pull = open_change(world, forge, shop(rate=2, fee=1))
    world.script.hold(pull)
    pull.rebase()
    wait_for(lambda: len(world.script.calls(pull, "judge")) == 2)

    answer = pull.comment("/intended 1", by="maintainer")
    wait_for(lambda: posts(pull, "reply"))
    world.script.release(pull)
    world.settle()

    assert "intended" in reply_to(pull, answer)
    assert "`test_rate`" in live_review(pull)
    assert "Is this intended" not in live_review(pull)


@pytest.mark.slow
@only_on("gitlab")
def test_a_finding_in_a_record_without_numbers_can_be_answered(world, forge):
    pull = world.open(forge, shop("# finding", total=1))
    store, name = world.service.store, f"{pull.repo.reference.key}/1"
    record = json.loads(store.pulls.load(name).model_dump_json())
    del record["finding_numbers"]
    sealed = Signer(world.service.settings).seal(name, zlib.compress(json.dumps(record).encode()))
    store.redis.set(key("pull", name), sealed)

    world.command(pull, "/intended 1")

    assert "off by one" not in live_review(pull)
    assert "Finding 1 is intended" in live_review(pull)
