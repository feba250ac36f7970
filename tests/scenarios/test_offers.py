"""What becomes of an offer: through approvals, force-pushes, failed runs and lost records."""

import json
import zlib

import pytest

from bot.store.keys import DAY, key
from bot.store.signing import Signer
from tests.fakes.forges import only_on
from tests.marks import slow_except
from tests.scenarios.scripted import TESTS
from tests.scenarios.world import force_push, live_review, posts, shop


def branch_tests(pull):
    content = (pull.repo.read(TESTS, pull.branch) or b"").decode()
    return [line[9:-3] for line in content.splitlines() if line.startswith("def test_")]


@pytest.mark.slow
def test_the_rest_of_an_offer_can_be_approved_after_a_part(world, forge):
    pull = world.open(forge, shop(total=1, tax=2, fee=3))
    world.command(pull, "/approve-tests 1")
    assert "Test 1 is committed" in live_review(pull)
    assert f"already committed, as {pull.head}" in world.command(pull, "/approve-tests 1")

    assert "Committed 1 test" in world.command(pull, "/approve-tests 1 2")
    assert "Rejected 1 test" in world.command(pull, "/reject-tests")

    assert branch_tests(pull) == ["total", "tax"]
    assert (posts(pull, "review"), world.runs(pull)) == ([], 1)
    assert "2 committed and 1 rejected" in posts(pull, "retired")[0].body


@pytest.mark.slow
@only_on("gitlab")
def test_a_record_that_does_not_say_which_tests_were_approved_is_read_by_the_branch(world, forge):
    pull = world.open(forge, shop(total=1, tax=2))
    world.command(pull, "/approve-tests 1")
    store, name = world.service.store, f"{pull.repo.reference.key}/1"
    record = json.loads(store.pulls.load(name).model_dump_json())
    (closure,) = record["closures"]
    del closure["pushed"], closure["contents"], record["live"]["approved"]
    record["live"]["closure"] = closure
    sealed = Signer(world.service.settings).seal(name, zlib.compress(json.dumps(record).encode()))
    store.redis.set(key("pull", name), sealed)

    assert "already committed" in world.command(pull, "/approve-tests 1")
    assert "Committed 1 test" in world.command(pull, "/approve-tests 2")
    assert (branch_tests(pull), world.runs(pull)) == (["total", "tax"], 1)


@pytest.mark.parametrize("how", slow_except(["amend", "rewind"], "amend"))
def test_tests_that_a_force_push_drops_are_offered_again_for_free(world, forge, how):
    pull = world.open(forge)
    world.command(pull, "/approve-tests")
    dropped = pull.head

    if how == "amend":
        force_push(pull, "main", shop(total=1))
    else:
        pull.rewind()
    world.settle()

    (note,) = posts(pull, "dropped")
    assert dropped[:7] in note.body
    assert "Comment `/approve-tests`" in live_review(pull)
    assert pull.head[:7] in live_review(pull)
    assert "Committed 1 test" in world.command(pull, "/approve-tests")
    assert (branch_tests(pull), world.generations(pull)) == (["total"], 1)


@pytest.mark.slow
def test_dropped_tests_of_an_older_review_join_the_next_one(world, forge):
    pull = world.open(forge)
    world.command(pull, "/approve-tests")
    world.push(pull, shop(total=1, tax=2))

    force_push(pull, "main", shop(total=1, tax=2))
    world.settle()

    assert "Committed 2 tests" in world.command(pull, "/approve-tests")
    assert world.generations(pull) == 2


@pytest.mark.slow
def test_tests_that_were_rebased_or_deleted_on_purpose_are_not_taken_for_dropped(world, forge):
    rebased, deleted = world.open(forge), world.open(forge, config='mode = "on_demand"')
    deleted.comment("/generate-tests")
    world.settle()
    for pull in (rebased, deleted):
        world.command(pull, "/approve-tests")

    rebased.rebase()
    world.push(deleted, {TESTS: None})

    reply = world.command(rebased, "/approve-tests")
    assert "already on the branch" in reply
    assert rebased.bot_commits[0] not in reply
    assert deleted.bot_commits[0] in world.command(deleted, "/approve-tests")
    assert posts(rebased, "dropped") == posts(deleted, "dropped") == []


@pytest.mark.slow
def test_a_head_that_only_an_approval_has_seen_still_gets_its_review(world, forge):
    pull = world.open(forge)
    forge.webhooks.hold()
    pull.push(shop(total=1, tax=2))
    forge.webhooks.drop()

    assert "Committed 1 test" in world.command(pull, "/approve-tests")
    assert "test_tax" in live_review(pull)


@pytest.mark.parametrize("command", slow_except(["approve", "reject"], "approve"))
def test_a_decision_removes_the_offer_and_keeps_the_findings(world, forge, command):
    pull = world.open(forge, shop("# finding", total=1))

    world.command(pull, f"/{command}-tests")

    assert "off by one" in live_review(pull)
    assert "/approve-tests" not in live_review(pull)
    assert all("off by one" in check.summary for check in pull.checks)

    world.push(pull, {"README.md": "More\n"})
    assert "off by one" in live_review(pull)
    assert posts(pull, "retired") == []


def test_a_finding_stays_when_a_push_leaves_no_test_to_offer(world, forge):
    pull = world.open(forge, shop("# finding", total=1))

    world.push(pull, {TESTS: "def test_total():\n    assert shop.total() == 1\n"})

    assert "off by one" in live_review(pull)
    assert "No tests are on offer" in world.command(pull, "/approve-tests")


@pytest.mark.parametrize("trouble", slow_except(["error", "registry"], "error"))
def test_a_failed_run_leaves_the_proven_tests_on_offer(world, forge, trouble):
    pull = world.open(forge)
    world.script.trouble(pull, trouble)

    world.push(pull, shop(total=1, tax=2))

    review = live_review(pull)
    assert f"The run on `{pull.head[:7]}` did not finish" in review
    assert ("tries again by itself" in review) == (trouble == "registry")
    assert all(check.conclusion == "neutral" for check in pull.checks)
    assert "still on offer" in world.command(pull, "/generate-tests")
    if trouble == "registry":
        assert "still on offer" in world.command(pull, "/approve-tests")
    world.script.trouble(pull, None)
    assert "Committed 1 test" in world.command(pull, "/approve-tests")


@pytest.mark.parametrize("trouble", slow_except(["outage", "cap"], "outage"))
def test_what_an_outage_or_a_cap_left_out_is_added_later_unasked(world, forge, trouble):
    pull = world.open(forge)
    world.script.trouble(pull, trouble)
    world.push(pull, shop(total=1, tax=2))
    assert "tries again by itself" in live_review(pull)
    assert "Committed 1 test" in world.command(pull, "/approve-tests")

    world.script.trouble(pull, None)
    assert 0 < world.retry_now(pull) < {"outage": 300, "cap": DAY + 3600}[trouble]

    assert "test_tax" in live_review(pull)
    assert "tries again" not in live_review(pull)
    assert world.retry_now(pull) is None


@pytest.mark.slow
def test_a_run_is_repeated_a_few_times_with_its_guidance_and_never_on_another_head(world, forge):
    pull = world.open(forge, author="stranger", fork=True)
    world.script.trouble(pull, "outage")
    pull.comment("/generate-tests mind the rounding")
    world.settle()

    waits = [world.retry_now(pull) for _ in range(6)]

    calls = world.script.calls(pull, "review")
    assert (waits[:5], waits[5]) == (sorted(waits[:5]), None)
    assert [call["guidance"] for call in calls] == ["mind the rounding"] * 6
    assert [call["is_asked_for"] for call in calls] == [True] + [False] * 5
    assert len(pull.bot_notes) == 1
    assert "tries again" not in live_review(pull)

    pull.comment("/generate-tests")
    world.settle()
    world.push(pull, shop(total=2))
    world.retry_now(pull)
    assert world.runs(pull) == 7
    assert "tries again" not in live_review(pull)


def test_advice_for_the_operator_goes_to_the_log_and_not_to_the_author(world, forge):
    pull = world.open(forge, draft=True)
    world.script.trouble(pull, "error")

    pull.comment("/generate-tests")
    world.settle()

    assert "The key was refused." in live_review(pull)
    assert "secret drawer" not in live_review(pull) + str(pull.checks)
    assert "secret drawer" in world.service.log
    assert world.script.calls(pull, "review")[0]["is_for_authors"]


@pytest.mark.slow
def test_an_offer_whose_record_is_gone_says_that_it_has_expired(world, forge):
    pull = world.open(forge, shop("# finding", total=1))
    (review,) = posts(pull, "review")
    world.service.store.redis.delete(key("pull", f"{pull.repo.reference.key}/1"))

    for _ in range(2):
        assert "expired" in world.command(pull, "/approve-tests")
    assert "/approve-tests" not in review.body
    assert "expired" in review.body
    assert "off by one" in review.body

    pull.comment("/generate-tests")
    world.settle()
    assert posts(pull, "retired") == [review]
    assert "Committed 1 test" in world.command(pull, "/approve-tests")
