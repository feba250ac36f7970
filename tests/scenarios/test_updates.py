"""Existing tests in a conversation: updates of stale ones, and a change that weakens them."""

import pytest

from tests.fakes.forges import only_on
from tests.repos import git
from tests.scenarios.scripted import TESTS
from tests.scenarios.scripted_changes import OLD_TESTS, source_of
from tests.scenarios.world import force_push, live_review, posts, run_command_in, shop

BASE = shop(rate=1) | {OLD_TESTS: source_of("rate", 1)}


def open_change(world, forge, files, **options):
    pull = world.repo(forge, files=BASE).open_pull(files, title="Double the rate", **options)
    world.settle()
    return pull


def old_tests(pull):
    return pull.repo.read(OLD_TESTS, pull.branch).decode()


def test_an_update_is_shown_and_committed_only_by_its_own_command(world, forge):
    pull = open_change(world, forge, shop(rate=2, total=5))
    review = live_review(pull)
    assert "the title says: “Double the rate”" in review
    assert "-    assert shop.rate() == 1\n+    assert shop.rate() == 2" in review

    assert "Committed 1 test" in world.command(pull, "/approve-tests")
    assert old_tests(pull) == source_of("rate", 1)
    assert "`/approve-tests updates`" in live_review(pull)

    assert "Committed 1 update" in world.command(pull, "/approve-tests updates")
    assert old_tests(pull) == source_of("rate", 2)
    assert (len(pull.bot_commits), world.runs(pull), posts(pull, "review")) == (2, 1, [])
    assert not any("breaks" in check.summary for check in pull.checks)


@pytest.mark.slow
@only_on("github")
def test_updates_alone_need_the_word_a_writer_and_return_after_a_force_push(world, forge):
    pull = open_change(world, forge, shop(rate=2))
    assert "`/approve-tests updates`" in world.command(pull, "/approve-tests")
    assert "write access" in world.command(pull, "/approve-tests updates", by="stranger")
    assert pull.bot_commits == []

    world.command(pull, "/approve-tests updates")
    assert "breaks existing tests" not in live_review(pull)
    assert f"committed, as {pull.head}" in world.command(pull, "/approve-tests updates")
    pull.rebase()
    world.settle()
    assert posts(pull, "dropped") == []

    force_push(pull, "main", shop(rate=2))
    world.settle()
    assert len(posts(pull, "dropped")) == 1
    assert "Committed 1 update" in world.command(pull, "/approve-tests updates")
    assert pull.repo.read(TESTS, pull.branch) is None


@pytest.mark.slow
@only_on("gitlab")
def test_an_update_is_not_pushed_if_it_fails_on_a_moved_head_or_was_not_the_one_shown(world, forge):
    pull = open_change(world, forge, shop(rate=2))
    forge.webhooks.hold()
    pull.push(shop(rate=3))
    forge.webhooks.drop()
    assert "updates do not all hold" in world.command(pull, "/approve-tests updates")

    forge.webhooks.hold()
    pull.comment("/approve-tests updates", by="maintainer")
    forge.webhooks.drop()
    world.push(pull, shop(rate=4))
    world.sweep(pull.repo)

    assert "older than the current review" in posts(pull, "reply")[-1].body
    assert pull.bot_commits == []


@pytest.mark.slow
@only_on("github")
def test_a_fork_gets_its_updates_as_a_patch(world, forge, tmp_path):
    pull = open_change(world, forge, shop(rate=2), author="stranger", fork=True)
    pull.comment("/generate-tests")
    world.settle()
    assert "as a patch" in live_review(pull)

    git(tmp_path, "clone", "-q", "-b", pull.branch, pull.source.folder, ".")
    run_command_in(world.command(pull, "/approve-tests updates"), tmp_path)

    assert (tmp_path / OLD_TESTS).read_text() == source_of("rate", 2)


def test_a_weakening_is_posted_though_there_is_nothing_to_test(world, forge):
    pull = open_change(world, forge, {OLD_TESTS: None})

    assert live_review(pull).startswith("### Nothing to test in this change · 1 finding")
    assert "`test_rate` no longer notices" in live_review(pull)
