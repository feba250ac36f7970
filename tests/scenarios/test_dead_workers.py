import os
import signal

import pytest

from tests.fakes.forges import only_on, wait_for
from tests.scenarios.service import is_running
from tests.scenarios.world import live_review, posts, shop


@pytest.mark.parametrize("step", ["pipeline", "post", "push", "reply"])
def test_a_worker_killed_at_any_step_costs_no_second_post_commit_or_model_call(world, forge, step):
    if step == "post":
        forge.after("post", world.kill_workers)
    pull = world.open_held(world.repo(forge))
    if step == "pipeline":
        world.kill_workers()
        (call, *_) = world.script.calls(pull, "judge")
        wait_for(lambda: not is_running(call["pid"]))
    world.script.release(pull)
    world.settle()
    assert len(pull.bot_notes) == 1

    if step in ("push", "reply"):
        forge.after("push" if step == "push" else "post", world.kill_workers)
    reply = world.command(pull, "/approve-tests")

    (commit,) = pull.bot_commits
    assert f"Committed 1 test as {commit}" in reply
    assert (len(pull.bot_notes), world.generations(pull)) == (2, 1)
    assert world.runs(pull) == (2 if step == "pipeline" else 1)


def test_a_worker_that_wakes_after_losing_its_lease_posts_nothing(world, forge):
    pull = world.open_held(world.repo(forge))
    frozen = world.script.calls(pull, "judge")[0]["pid"]
    os.kill(frozen, signal.SIGSTOP)
    try:
        world.expire_leases()
        wait_for(lambda: world.runs(pull) == 2)
        world.script.release(pull)
        world.settle()
        world.push(pull, shop(total=2))
        bodies = [note.body for note in pull.bot_notes]
    finally:
        os.kill(frozen, signal.SIGCONT)

    wait_for(lambda: not is_running(frozen))
    assert [note.body for note in pull.bot_notes] == bodies


def test_a_change_that_kills_every_worker_ends_in_a_visible_failure(world, forge):
    pull = world.repo(forge).open_pull(shop("# die", total=1))

    for tries in (1, 2, 3):
        wait_for(lambda tries=tries: len(world.script.calls(pull, "judge")) == tries)
        wait_for(lambda: not is_running(world.script.calls(pull, "judge")[-1]["pid"]))
        world.expire_leases()
    world.settle()

    assert "died on each of 3 tries" in live_review(pull)
    assert (world.runs(pull), world.generations(pull)) == (3, 1)


def test_a_restart_of_redis_loses_nothing(world, forge):
    pull = world.open_held(world.repo(forge))
    world.service.redis.kill()
    try:
        during = pull.repo.open_pull(shop(tax=2))
        assert forge.webhooks.log[-1].status == 503
        assert world.service.request("GET", "/readyz").status_code == 503
        assert world.service.request("GET", "/healthz").status_code == 200
        world.script.release(pull)
    finally:
        world.service.redis.start()
    world.sweep(pull.repo)

    assert [len(each.bot_notes) for each in (pull, during)] == [1, 1]
    assert world.generations(pull) == 1
    assert "Committed" in world.command(pull, "/approve-tests")


@only_on("gitlab")
def test_the_folders_of_interrupted_runs_go_and_nothing_else_does(world, forge):
    data = world.service.settings.data_dir
    unrelated = data / "work" / "kept-by-hand"
    unrelated.mkdir(parents=True)
    pull = world.open_held(world.repo(forge))
    temporary = [path.readlink() for path in (data / "jobs").iterdir() if path.is_symlink()]

    world.kill_workers()
    wait_for(lambda: world.runs(pull) == 2)
    world.script.release(pull)
    world.settle()

    assert len(posts(pull, "review")) == 1
    assert list((data / "jobs").iterdir()) == []
    assert list((data / "work").iterdir()) == [unrelated]
    assert [folder.exists() for folder in temporary] == [False]
