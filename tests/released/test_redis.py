"""Each kind of key that the release wrote, read back through today's store."""

import json
from datetime import UTC, datetime

import pytest

from bot.generate.providers.protocol import Reply
from bot.queue.dispatch import queue_depths
from bot.queue.tasks import TASKS
from bot.runs.record import load_record
from bot.settings import Settings
from bot.store import connect
from tests.released.saved import (
    KEYS,
    PREFIX,
    SIGNING_KEY,
    assert_whole,
    dumped,
    pull_record,
    restore_redis,
    stored,
)
from tests.scenarios.service import RedisServer

SAVED_ON = "2026-12-26"


@pytest.fixture(scope="module")
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture
def store(server, tmp_path):
    server.client.flushall()
    restore_redis(server.client)
    given = {"redis_url": server.url, "data_dir": tmp_path, "signing_key": SIGNING_KEY}
    return connect(Settings(_env_file=None, **given))


@pytest.mark.parametrize("pull", stored("pull"))
def test_a_pull_requests_record_passes_its_signature_and_is_whole(store, pull):
    assert_whole(pull_record(pull), dumped(store.pulls.load(pull)))


def test_tasks_of_every_kind_are_whole_and_keep_their_ids(store):
    leases, kinds = store.ledger.leases(), set()
    for task_id, fields in stored("task").items():
        entry = store.ledger.start(leases[task_id])
        task = TASKS.validate_json(entry.payload)

        assert_whole(json.loads(fields["payload"]), dumped(task))
        assert str(task.place) == task_id
        for count in ("revision", "deaths", "failures"):
            assert getattr(entry, count) == int(fields[count])
        assert entry.by_person == (fields["by_person"] != "0")
        kinds.add(task.kind)
    assert kinds == {"review", "answer", "approve", "sweep_forge", "sweep_repository"}


def test_waiting_and_running_work_is_counted(store):
    depths = {"commands": (1, 0), "approvals": (1, 1), "reviews": (1, 1), "sweeps": (2, 0)}

    assert queue_depths(store).items() >= depths.items()


def test_an_event_that_the_release_took_is_not_taken_again(store):
    for event in stored("seen"):
        assert not store.ledger.submit("reviews|new||", "{}", once=(event, 60))


def test_a_run_record_is_whole(store):
    ((run_id, value),) = stored("run").items()
    record = load_record(store.runs.load(run_id))

    assert_whole(json.loads(value["zlib"]), dumped(record))
    assert_whole(json.loads(record.artifacts["request.json"]), dumped(record.request))


def test_model_replies_are_whole(store):
    for name, value in stored("reply").items():
        repository, prompt = name.split(":")
        reply = Reply.model_validate_json(store.replies(repository).get(prompt))

        assert_whole(json.loads(value["zlib"]), dumped(reply))


def test_usage_is_whole_and_nothing_is_counted_twice(store):
    store.usage.count_run("github-1001", store.pulls.load("github-1001/1").live.result)
    store.usage.count_tests("gitlab-1001", "approved", 2, "gitlab-1001/4:1058")

    both = {"name": "acme/sizes", "runs": {"proposed": 4}, "unpriced_runs": 0}
    github = {"key": "github-1001", "offered": 6, "approved": 0, "rejected": 2, "dollars": 0.022562}
    gitlab = {"key": "gitlab-1001", "offered": 8, "approved": 2, "rejected": 0, "dollars": 0.011732}
    assert_whole([both | github, both | gitlab], list(map(dumped, store.usage.repositories())))


def test_step_times_are_whole(store):
    fields = KEYS[f"{PREFIX}steps"]["hash"]
    sums = {name.removesuffix("|sum"): float(n) for name, n in fields.items() if "|sum" in name}
    steps = store.usage.steps()

    assert {step: times.seconds for step, times in steps.items()} == sums
    assert {times.counts[-1] for times in steps.values()} == {8}
    assert steps["baseline"].counts == (0, 2, 8, 8, 8, 8, 8)


def test_money_spent_on_a_day_counts_towards_that_days_caps(store):
    for name in store.redis.keys(f"{PREFIX}spent:*{SAVED_ON}"):
        store.redis.rename(name, name.decode().replace(SAVED_ON, f"{datetime.now(UTC):%Y-%m-%d}"))
    spending = store.spending

    assert spending.spent(spending.daily_cap()) == 0.034294
    assert spending.spent(spending.repository_cap("github-1001")) == 0.022562


def test_money_spent_on_a_pull_request_counts_towards_its_cap(store):
    left = store.spending.limits()["pull_request"] - 0.011732
    allowance = store.spending.allowance("github-1001", "github-1001/1")

    assert "pull request" in allowance.reserve(left + 0.000001)
    assert allowance.reserve(left) is None


def test_notes_on_what_was_seen_of_the_forges_are_whole(store):
    notes = store.last_seen

    assert notes.began() == float(KEYS[f"{PREFIX}began"]["string"])
    for pull, text in stored("head").items():
        head, when = text.split()
        assert notes.head(pull) == (head, float(when))
    for pull, text in stored("settled").items():
        assert notes.is_settled(pull, text)
    for repository, when in stored("swept").items():
        assert notes.swept(repository) == float(when)
