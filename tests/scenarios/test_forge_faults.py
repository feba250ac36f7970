import time

import pytest

from tests.fakes.forges import only_on
from tests.scenarios.world import live_review, posts, reply_to, shop

pytestmark = pytest.mark.slow


def test_limits_lost_answers_and_expired_tokens_cost_no_second_post_commit_or_run(world, forge):
    forge.rate_limit("post", seconds=1)
    forge.fail("post", 502, after_write=True)
    forge.before("fetch", forge.expire_tokens)
    pull = world.open(forge)
    assert len(pull.bot_notes) == 1

    forge.before("push", forge.expire_tokens)
    forge.fail("push", 502, after_write=True)
    forge.fail("edit", 502, after_write=True)
    forge.fail("post", 502, after_write=True)
    reply = world.command(pull, "/approve-tests")

    (commit,) = pull.bot_commits
    assert f"Committed 1 test as {commit}" in reply
    assert (len(pull.bot_notes), world.runs(pull), world.generations(pull)) == (2, 1, 1)


def test_a_review_is_shrunk_even_after_its_approval_met_many_faults(world, forge):
    pull = world.open(forge)
    forge.fail("push", 503, times=2)
    forge.fail("edit", 503, times=3)

    assert "Committed" in world.command(pull, "/approve-tests")
    assert posts(pull, "review") == []


def test_the_wait_that_a_forge_asks_for_is_kept(world, forge):
    tries = []
    forge.before("post", lambda: tries.append(time.monotonic()), times=2)
    forge.rate_limit("post", seconds=2)

    world.open(forge)

    assert tries[1] - tries[0] >= 1


def test_a_review_that_cannot_be_posted_leaves_no_green_check(world, forge):
    forge.fail("post", 403, times=100)
    pull = world.open(forge)

    assert pull.bot_notes == []
    for check in pull.checks:
        assert (check.conclusion, check.title) == ("neutral", "The review could not be posted")

    forge.clear_faults()
    pull.comment("/generate-tests")
    world.settle()
    assert "test_total" in live_review(pull)
    assert world.generations(pull) == 1


@only_on("github")
def test_a_failing_check_or_reaction_does_not_cost_the_review_or_the_commit(world, forge):
    forge.fail("status", 500, times=100)
    forge.fail("react", 500, times=100)
    pull = world.open(forge)

    assert "Committed" in world.command(pull, "/approve-tests")


@only_on("gitlab")
def test_a_fetch_that_never_works_ends_in_a_visible_failure(world, forge):
    forge.fail("fetch", 404, times=100)
    pull = world.open(forge)

    assert "/approve-tests" not in live_review(pull)
    assert world.runs(pull) == 0


def test_a_review_that_someone_deleted_is_posted_again_on_the_next_push(world, forge):
    pull = world.open(forge)
    pull.delete_comment(posts(pull, "review")[0])

    world.push(pull, {"README.md": "More\n"})

    assert "test_total" in live_review(pull)


def test_one_sweep_mends_lost_repeated_and_reversed_webhooks(world, forge):
    forge.webhooks.hold()
    pull = world.repo(forge).open_pull(shop(total=1))
    pull.push(shop(total=2))
    forge.webhooks.release(reverse=True, repeat=2)
    world.settle()
    assert (len(pull.bot_notes), world.runs(pull)) == (1, 1)

    forge.webhooks.hold()
    approval = pull.comment("/approve-tests")
    unseen = pull.repo.open_pull(shop(tax=5))
    forge.webhooks.drop()
    for _ in range(2):
        world.sweep(pull.repo)

    assert "Committed" in reply_to(pull, approval)
    assert "test_tax" in live_review(unseen)
    assert (len(pull.bot_commits), world.runs(pull), world.runs(unseen)) == (1, 1, 1)
