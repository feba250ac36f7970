"""Today's service, started on the Redis that the release left behind."""

import base64
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.fakes.forges import FAKES
from tests.released.saved import (
    KEYS,
    PREFIX,
    SIGNING_KEY,
    pull_record,
    queued_jobs,
    restore_forge,
    restore_redis,
    restore_repository,
    stored,
)
from tests.repos import git
from tests.scenarios.scripted import Script
from tests.scenarios.service import RedisServer, Service
from tests.scenarios.world import SCRIPTED, World, live_review

PATIENCE_SECONDS = 120


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """The service once it has done all the work that the release still owed."""
    folder = tmp_path_factory.mktemp("upgraded")
    source, script = restore_repository(folder / "sizes"), Script(folder)
    with ExitStack() as stack:
        forges = {name: stack.enter_context(fake(folder / name)) for name, fake in FAKES.items()}
        repos = {name: restore_forge(forge, source) for name, forge in forges.items()}
        redis = stack.enter_context(RedisServer())
        restore_redis(redis.client)
        # Only the killed workers' leases run out. If a waiting job's did, its task would be queued
        # afresh, which would hide that the old job could not be run.
        waiting, (now, _) = queued_jobs().values(), redis.client.time()
        ends = {task: now + 3600 if task in waiting else 0 for task in stored("task")}
        redis.client.zadd(f"{PREFIX}leases", ends)
        env = script.env | {"REDIS_URL": redis.url, "TESTWRIGHT_SIGNING_KEY": SIGNING_KEY}
        for forge in forges.values():
            env |= forge.env
        service = stack.enter_context(Service(env, folder, workers=1, module=SCRIPTED))
        for forge in forges.values():
            forge.send_webhooks_to(service.url)
        service.wait_idle(PATIENCE_SECONDS)
        yield SimpleNamespace(world=World(forges, service, script), repos=repos, service=service)


def assert_stored_proposal_was_pushed(upgraded, pull):
    proposal = pull_record(f"{pull.repo.reference.key}/{pull.number}")["live"]["result"]["proposal"]
    files = {file["path"]: base64.urlsafe_b64decode(file["content"]) for file in proposal["files"]}
    repo = pull.repo

    assert pull.bot_commits == [pull.head]
    assert git(repo.folder, "rev-parse", f"{pull.head}^") == proposal["head"]
    changed = git(repo.folder, "show", "--format=", "--name-only", pull.head).splitlines()
    assert {path: repo.read(path, pull.head) for path in changed} == files
    assert git(repo.folder, "show", "-s", "--format=%B", pull.head) == proposal["message"].strip()
    assert upgraded.world.script.calls(pull, "prove") == []


def test_every_job_queued_under_the_old_function_name_is_run(upgraded):
    finished = {event["task"] for event in upgraded.service.events("job_finished")}

    for job, task in queued_jobs().items():
        assert "bot.jobs.perform.perform" in KEYS[f"rq:job:{job}"]["hash"]["data"]["zlib"]
        assert task in finished
    assert upgraded.service.events("job_failed") == upgraded.service.events("job_abandoned") == []


def test_a_queued_review_is_run_and_no_finished_one_is_repeated(upgraded):
    pulls = upgraded.repos["github"].pulls

    assert {n: upgraded.world.runs(pull) for n, pull in pulls.items()} == {1: 0, 2: 0, 3: 0, 4: 1}


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_approving_a_stored_proposal_pushes_its_very_bytes(upgraded, forge):
    pull = upgraded.repos[forge].pulls[1]

    assert "Committed 2 tests" in upgraded.world.command(pull, "/approve-tests")
    assert_stored_proposal_was_pushed(upgraded, pull)


@pytest.mark.parametrize(
    ("forge", "number"),
    [("gitlab", 2), ("github", 2), ("gitlab", 3)],
    ids=["queued as a command", "queued as an approval", "killed before its push"],
)
def test_an_approval_that_the_release_accepted_is_completed(upgraded, forge, number):
    assert_stored_proposal_was_pushed(upgraded, upgraded.repos[forge].pulls[number])


def test_a_review_that_the_release_was_about_to_post_is_posted(upgraded):
    (test,) = pull_record("github-1001/3")["publication"]["result"]["proposal"]["tests"]

    assert test["name"] in live_review(upgraded.repos["github"].pulls[3])
