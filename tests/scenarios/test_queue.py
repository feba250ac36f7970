"""A busy service, and what an operator does about its work."""

import json
import shutil
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.fakes.forges import FAKES, wait_for
from tests.scenarios.service import ROOT
from tests.scenarios.world import live_review, open_world, posts, reply_to, shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with open_world(tmp_path_factory.mktemp("busy"), queue_patience_seconds=0.3) as opened:
        yield opened


def cli(world, *words):
    command = [sys.executable, "-m", "handlers", *words]
    return subprocess.run(command, env=world.service.env, cwd=ROOT, text=True, capture_output=True)


def listed(world, pull):
    done = cli(world, "jobs", "--json", "--repository", pull.repo.path)
    return json.loads(done.stdout)["jobs"]


def metrics(world):
    families = text_string_to_metric_families(world.service.request("GET", "/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def is_shown_as_queued(pull):
    return bool(pull.awards) or any(check.status == "queued" for check in pull.checks)


def test_a_repository_with_every_worker_gives_one_up_and_loses_nothing(world, forge):
    slow = world.repo(forge)
    first, second = world.open_held(slow), world.open_held(slow, shop(tax=2))

    tiny = world.repo(forge).open_pull(shop(fee=3))
    wait_for(lambda: tiny.bot_notes)
    for pull in (first, second):
        world.script.release(pull)
    world.settle()

    assert [world.runs(pull) for pull in (first, second, tiny)] == [1, 2, 1]
    for pull in (first, second, tiny):
        assert (world.generations(pull), len(pull.bot_notes)) == (1, 1)
        assert not is_shown_as_queued(pull)


def test_a_waiting_pull_request_shows_it_unless_it_will_not_be_reviewed_aloud(world, forge):
    running = [world.open_held(world.repo(forge)) for _ in range(2)]
    shadow = world.repo(forge, 'mode = "shadow"').open_pull(shop(total=1))
    draft = world.repo(forge).open_pull(shop(total=1), draft=True)
    waiting = world.repo(forge).open_pull(shop(total=1))

    wait_for(lambda: is_shown_as_queued(waiting))
    assert not is_shown_as_queued(shadow) and not is_shown_as_queued(draft)
    assert metrics(world)["testwright_oldest_waiting_seconds", "reviews"] >= 0.3
    waiting.push(shop(total=2))
    wait_for(lambda: is_shown_as_queued(waiting))
    for pull in running:
        world.script.release(pull)
    world.settle()

    assert not waiting.awards
    assert {check.status for check in waiting.repo.checks} <= {"completed"}
    assert "== 2" in live_review(waiting)


def test_a_command_outlasts_a_refused_credential(world, forge):
    pull = world.open(forge)
    postponed = len(world.service.events("job_postponed"))
    forge.revoked = True
    try:
        approval = pull.comment("/approve-tests")
        wait_for(lambda: len(world.service.events("job_postponed")) > postponed)
    finally:
        forge.revoked = False
    world.settle()

    assert "Committed" in reply_to(pull, approval)


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_a_command_outlasts_a_data_folder_that_cannot_be_written(world, forge):
    pull, jobs = world.open(forge), world.service.settings.data_dir / "jobs"
    postponed = len(world.service.events("job_postponed"))
    shutil.rmtree(jobs)
    jobs.touch()
    try:
        approval = pull.comment("/approve-tests")
        wait_for(lambda: len(world.service.events("job_postponed")) > postponed)
    finally:
        jobs.unlink()
    world.settle()

    assert "Committed" in reply_to(pull, approval)


def test_a_pull_request_that_the_forge_does_not_know_yet_is_asked_for_again(world, forge):
    forge.fail("read", 404, times=3)

    assert "test_total" in live_review(world.open(forge))


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_the_rerun_button_asks_for_tests_if_a_writer_presses_it(world, forge):
    pull = world.open(forge, draft=True)
    forge.press_rerun(pull, "stranger")
    world.settle()
    assert world.runs(pull) == 0

    for runs, event in enumerate(("check_run", "check_suite"), 1):
        forge.press_rerun(pull, "maintainer", event)
        world.settle()
        assert world.runs(pull) == runs
    assert "test_total" in live_review(pull)
    assert pull.checks[-1].conclusion == "success"


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_an_abandoned_command_is_kept_and_can_be_retried(world, forge):
    pull = world.open(forge)
    forge.fail("post", 403, times=100)
    approval = pull.comment("/approve-tests")
    world.settle()
    forge.clear_faults()

    (job,) = listed(world, pull)
    assert (job["state"], job["kind"], job["number"]) == ("abandoned", "approve", pull.number)
    assert "403" in job["cause"]
    assert metrics(world)["testwright_abandoned_jobs",] == 1
    assert cli(world, "jobs", "retry", job["id"]).returncode == 0
    world.settle()

    assert "Committed" in reply_to(pull, approval)
    assert metrics(world)["testwright_abandoned_jobs",] == 0


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_all_that_failed_lately_is_run_again(world, forge):
    forge.serves_git = False
    try:
        pulls = [world.open(forge), world.open(forge)]
    finally:
        forge.serves_git = True
    assert not any("/approve-tests" in live_review(pull) for pull in pulls)

    assert cli(world, "jobs", "retry", "--state", "failed", "--since", "1h").returncode == 0
    world.settle()

    assert all("/approve-tests" in live_review(pull) for pull in pulls)
    assert listed(world, pulls[0]) == []


def test_a_cancelled_run_stops_answers_whoever_asked_and_stays_cancelled(world, forge):
    pull = world.open(forge, draft=True)
    world.script.hold(pull)
    asked = pull.comment("/generate-tests")
    wait_for(lambda: world.script.calls(pull, "judge"))

    done = cli(world, "jobs", "cancel", "--repository", pull.repo.path)
    world.settle()
    world.sweep(pull.repo)

    assert "Cancelled 1 job" in done.stdout
    assert "cancelled" in reply_to(pull, asked)
    assert (posts(pull, "review"), world.runs(pull)) == ([], 1)
    assert {check.conclusion for check in pull.checks} <= {"neutral"}


def test_a_redis_that_lost_its_data_regains_the_workers_and_what_came_meanwhile(world):
    redis = world.service.redis
    redis.kill()
    try:
        shutil.rmtree(redis.socket.with_name("appendonlydir"), ignore_errors=True)
        redis.socket.with_name("appendonly.aof").unlink(missing_ok=True)
        pulls = [world.repo(world.forges[name]).open_pull(shop(total=1)) for name in FAKES]
        wait_for(
            lambda: all(pull.forge.now() > pull.updated_at + pull.forge.tick for pull in pulls)
        )
    finally:
        redis.start()

    wait_for(lambda: all(pull.bot_notes for pull in pulls))
    # An idle worker's next heartbeat may be most of a minute away, so both are given work.
    held = [world.open_held(world.repo(world.forges[name])) for name in FAKES]
    figures = metrics(world)
    for pull in held:
        world.script.release(pull)
    assert figures["testwright_workers",] == 2
    assert all(figures["testwright_last_sweep_timestamp_seconds", name] for name in FAKES)
    assert [free > 0 for (name, *_), free in figures.items() if "free_disk" in name] == [True]
    assert cli(world, "health").returncode == 0
