import pytest

from bot.store.keys import key
from tests.fakes.forges import wait_for
from tests.repos import git
from tests.scenarios.scripted import TESTS
from tests.scenarios.world import live_review, posts, reply_to, run_command_in, shop


def committed(pull):
    return pull.source.read(TESTS, pull.branch).decode()


def test_approval_pushes_the_reviewed_bytes_once_as_a_child_of_the_head(world, forge):
    pull = world.open(forge)
    reviewed = pull.head

    forge.webhooks.hold()
    note = pull.comment("> Comment `/approve-tests`\r\n  /Approve-Tests \r\n", by="maintainer")
    forge.webhooks.release(repeat=2)
    world.settle()

    (commit,) = pull.bot_commits
    assert git(pull.repo.folder, "show", "-s", "--format=%P", commit) == reviewed
    assert git(pull.repo.folder, "diff", "--name-only", reviewed, commit) == TESTS
    assert committed(pull) == "import shop\n\n\ndef test_total():\n    assert shop.total() == 1\n"
    assert commit in reply_to(pull, note)
    assert len(note.reactions) == 2
    assert (posts(pull, "review"), world.runs(pull)) == ([], 1)
    assert "already committed" in world.command(pull, "/approve-tests")


def test_quoted_fenced_and_edited_commands_do_nothing_and_a_near_miss_gets_a_hint(world, forge):
    pull = world.open(forge)
    for text in ("> /approve-tests", "```\n/approve-tests\n```", "Say /approve-tests to it"):
        pull.comment(text)
    pull.edit_comment(pull.comment("Looks fine"), "/approve-tests")
    world.sweep(pull.repo)
    assert posts(pull, "reply") == []

    assert "Did you mean `/approve-tests`" in world.command(pull, "/aprove-tests")
    assert pull.bot_commits == []


def test_numbers_choose_the_tests_to_commit(world, forge):
    pull = world.open(forge, shop(total=1, tax=2, fee=3))
    assert "no test 4" in world.command(pull, "/approve-tests 1 4")

    assert "Committed 2 tests" in world.command(pull, "/approve-tests 1 3")

    assert [name in committed(pull) for name in ("total", "tax", "fee")] == [True, False, True]
    assert len(world.script.calls(pull, "prove")) == 1


def test_on_a_moved_head_the_tests_are_pushed_only_if_they_still_hold(world, forge):
    pull = world.open(forge, config='mode = "on_demand"')
    assert "No tests are on offer" in world.command(pull, "/approve-tests")
    pull.comment("/generate-tests")
    world.settle()

    world.push(pull, shop(total=2))
    assert "do not all hold" in world.command(pull, "/approve-tests")
    assert pull.bot_commits == []

    world.push(pull, shop(total=1, tax=2))
    moved = pull.head
    assert moved[:7] in world.command(pull, "/approve-tests")
    assert git(pull.repo.folder, "rev-parse", f"{pull.bot_commits[0]}^") == moved


def test_a_delayed_approval_does_not_cover_a_later_review(world, forge):
    pull = world.open(forge)
    forge.webhooks.hold()
    note = pull.comment("/approve-tests")
    (delayed,) = forge.webhooks.drop()
    world.push(pull, shop(total=2))

    forge.webhooks.send(delayed)
    world.settle()

    assert "older than the current review" in reply_to(pull, note)
    assert pull.bot_commits == []


@pytest.mark.parametrize("move", ["advance", "rewrite", "rewind", "delete"])
def test_a_branch_that_moves_just_before_the_push_stays_as_its_author_left_it(world, forge, move):
    repo = world.repo(forge, 'mode = "on_demand"')
    pull = repo.open_pull(shop(total=1))
    pull.push({"README.md": "More\n"})
    pull.comment("/generate-tests")
    world.settle()
    moves = {
        "advance": lambda: pull.push({"README.md": "Even more\n"}),
        "rewrite": pull.rebase,
        "rewind": pull.rewind,
        "delete": pull.delete_branch,
    }
    left = []
    forge.before("push", lambda: (moves[move](), left.append(repo.head(pull.branch))))

    reply = world.command(pull, "/approve-tests")

    assert "Nothing was committed" in reply
    assert ([repo.head(pull.branch)], pull.bot_commits) == (left, [])


def test_a_fork_gets_a_patch_that_one_command_applies(world, forge, tmp_path):
    pull = world.open(forge, fork=True, branch="main")
    main = pull.repo.head("main")

    reply = world.command(pull, "/approve-tests")

    for name, body in {"reply": reply, "review": live_review(pull)}.items():
        clone = pull.source.clone(tmp_path / name)
        git(clone, "config", "user.name", "Dev")
        git(clone, "config", "user.email", "dev@example.com")
        run_command_in(body, clone)
        assert "def test_total" in (clone / TESTS).read_text()
    assert (pull.repo.head("main"), pull.bot_commits) == (main, [])


def test_a_protected_branch_gets_an_explanation_and_a_patch(world, forge):
    pull = world.open(forge)
    pull.repo.protect(pull.branch)

    reply = world.command(pull, "/approve-tests")

    assert "protected" in reply
    assert "def test_total" in reply
    assert pull.bot_commits == []


def test_a_review_promises_no_commit_on_a_protected_branch(world, forge):
    repo = world.repo(forge)
    repo.protect("release")

    pull = repo.open_pull(shop(total=1), branch="release")
    world.settle()

    assert "/approve-tests" not in live_review(pull)
    assert "git apply" in live_review(pull)


def test_a_rule_about_messages_is_explained_and_met_by_a_trailer(world, forge):
    pull = world.open(forge)
    pull.repo.receive_hook(
        """
        read old new ref
        git log -1 --format=%B $new | grep -q '^Signed-off-by' && exit 0
        echo "Sign your work, @maintainer" >&2; exit 1
        """
    )
    refusal = world.command(pull, "/approve-tests")
    assert "Sign your work" in refusal
    assert "def test_total" in refusal

    trailers = 'commit_trailers = ["Signed-off-by: Bot <bot@example.com>"]'
    pull.repo.commit("main", {".testwright.toml": trailers})
    assert "up to date" in world.command(pull, "/generate-tests")

    assert "Committed 1 test" in world.command(pull, "/approve-tests")


def test_only_someone_who_can_write_right_now_may_approve(world, forge):
    pull = world.open(forge)
    pull.repo.set_role("reader", "read")
    pull.repo.set_role("maintainer", None)
    for login in ("reader", "maintainer"):
        assert "needs write access" in world.command(pull, "/approve-tests", by=login)

    pull.repo.set_role("newcomer", "write")
    forge.fail("permission", 500, times=100)
    assert "could not be checked" in world.command(pull, "/approve-tests", by="newcomer")
    assert pull.bot_commits == []

    forge.clear_faults()
    assert "Committed" in world.command(pull, "/approve-tests", by="newcomer")


def test_rejected_tests_are_not_offered_again(world, forge):
    pull = world.open(forge)

    assert "Rejected 1 test" in world.command(pull, "/reject-tests too trivial")
    assert posts(pull, "review") == []
    assert "were rejected" in world.command(pull, "/approve-tests")
    world.push(pull, shop(total=1, tax=2))

    assert "test_tax" in live_review(pull)
    assert "test_total" not in live_review(pull)
    assert "too trivial" in world.script.calls(pull, "review")[-1]["config"]["guidance"]


def test_a_command_on_a_closed_change_is_answered_and_does_nothing(world, forge):
    pull = world.open(forge)
    pull.close()
    for command in ("/approve-tests", "/generate-tests"):
        assert "is closed" in world.command(pull, command)
    assert (pull.bot_commits, world.runs(pull)) == ([], 1)


def test_a_stored_proposal_that_was_swapped_is_not_pushed(world, forge):
    pull, other = world.open(forge), world.open(forge, shop(total=2))
    source, target = (key("pull", f"{each.repo.reference.key}/1") for each in (other, pull))
    world.service.store.redis.copy(source, target, replace=True)

    assert "signature" in world.command(pull, "/approve-tests")
    assert pull.bot_commits == []


def test_an_approval_does_not_wait_while_every_worker_is_generating(world, forge):
    pull = world.open(forge)
    busy = [world.open_held(world.repo(forge)) for _ in range(2)]

    pull.comment("/approve-tests")

    wait_for(lambda: posts(pull, "reply"))
    assert len(pull.bot_commits) == 1
    assert [each.bot_notes for each in busy] == [[], []]


@pytest.mark.slow
def test_a_stranger_gets_a_few_replies_and_then_costs_no_request(world, forge):
    pull = world.open(forge)
    for _ in range(10):
        pull.comment("/approve-tests", by="stranger")
    world.settle()
    calls = len(forge.calls)

    for text in ("/approve-tests", "/aprove-tests"):
        pull.comment(text, by="stranger")
    world.settle()

    assert (len(posts(pull, "reply")), len(forge.calls)) == (3, calls)
    assert "Committed" in world.command(pull, "/approve-tests")


@pytest.mark.slow
def test_many_strangers_together_get_a_bounded_number_of_replies(world, forge):
    pull = world.open(forge)
    for number in range(12):
        pull.comment("/aprove-tests", by=f"stranger-{number}")
    world.settle()

    assert len(posts(pull, "reply")) == 10
    assert "Did you mean" in world.command(pull, "/aprove-tests")
