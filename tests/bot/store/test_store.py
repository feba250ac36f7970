import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr

from bot.queue.tasks import TASKS
from bot.settings import Settings
from bot.store import StoreError, connect
from bot.store.connection import check_private, private_socket
from bot.store.keys import key
from bot.store.ledger import Lease, LeaseLost
from bot.store.pulls import PullState
from bot.store.signing import Signer
from gates.errors import UsageError


def started(store, token="first"):
    store.ledger.submit("task", "{}")
    lease = Lease("task", token)
    assert store.ledger.lease(lease)
    assert store.ledger.start(lease)
    return lease


def test_an_event_that_comes_during_a_job_is_not_lost(store):
    lease = started(store)
    store.ledger.submit("task", "{}")
    assert not store.ledger.lease(Lease("task", "second"))

    store.ledger.finish(lease)

    assert store.ledger.due() == ["task"]


def test_a_push_that_comes_while_its_job_is_queued_puts_the_job_off_again(store):
    store.ledger.submit("task", "{}")
    store.ledger.lease(lease := Lease("task", "first"))
    store.ledger.submit("task", "{}", delay=600)

    assert store.ledger.start(lease) is None
    assert (store.ledger.due(), store.ledger.waiting()) == ([], ["task"])


def test_a_worker_whose_lease_was_taken_back_can_change_nothing(store):
    old = started(store)
    with store.pulls.locked("pull", old):
        assert not store.ledger.reclaim("task")
        store.redis.zadd(key("leases"), {"task": 0})
        assert store.ledger.reclaim("task")
        store.ledger.lease(new := Lease("task", "second"))
        assert store.ledger.start(new).deaths == 1
        with store.pulls.locked("pull", new):
            store.pulls.save("pull", PullState(reviewed="new"), new)

        with pytest.raises(LeaseLost):
            store.pulls.save("pull", PullState(reviewed="old"), old)
    store.ledger.finish(old)

    assert store.pulls.load("pull").reviewed == "new"
    assert store.ledger.owes("task")


def test_a_record_survives_a_new_signing_key_but_not_an_edit(store, settings):
    store.pulls.save("pull", PullState(reviewed="abc"), started(store))
    rekeyed = connect(settings.model_copy(update={"signing_key": SecretStr("another")}))
    assert rekeyed.pulls.load("pull").reviewed == "abc"

    signature = store.redis.get(key("pull", "pull"))[:32]
    store.redis.set(key("pull", "pull"), signature + zlib.compress(b'{"reviewed": "xyz"}'))

    assert store.pulls.load("pull") == PullState(was_unverified=True)


def test_what_the_first_release_stored_still_opens(store, settings):
    result = {"schema": 1, "run_id": "r", "outcome": "failed", "reason": ""}
    live = {"series": "r", "url": "", "posted_at": "2026-01-01T00:00:00Z", "shown": []}
    record = {"version": 1, "declined": ["f"], "live": live | {"result": result}}
    sealed = Signer(settings).seal("pull", zlib.compress(json.dumps(record).encode()))
    store.redis.set("testwright:1:pull:pull", sealed)
    task = """{"version": 1, "kind": "answer", "number": 4, "comment": "7", "written_at": 1,
        "received_at": 2, "repository": {"forge": "gitlab", "id": 3, "path": "a/b"},
        "author": {"id": 5, "login": "dev"}, "command": {"name": "approve", "numbers": [2]}}"""

    assert store.pulls.load("pull").live.series == "r"
    assert str(TASKS.validate_json(task).place) == "commands|gitlab-3|4|7"


def test_racing_workers_cannot_jointly_pass_a_cap(settings):
    capped = settings.model_copy(update={"max_dollars_per_day": 1.0})

    def reserve(number):
        return connect(capped).spending.allowance(f"r{number}", f"p{number}").reserve(0.1)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(reserve, range(40)))

    assert (answers.count(None), answers.count("the cap per day")) == (10, 30)


def test_settling_frees_what_a_call_did_not_spend(store):
    allowance = store.spending.allowance("repository", "pull")
    assert allowance.reserve(5) is None
    assert allowance.reserve(0.01) == "the cap per pull request"

    allowance.settle(5, 0.25)

    assert store.spending.spent(store.spending.repository_cap("repository")) == 0.25
    assert allowance.reserve(4.75) is None


def test_replies_belong_to_one_repository_and_everything_of_a_run_expires(store):
    store.replies("one").put("request", "réply \udc80")
    store.runs.save("run", b"record")
    store.spending.allowance("one", "pull").reserve(1)
    store.pulls.save("pull", PullState(), lease := started(store))
    store.ledger.finish(lease)

    assert store.replies("one").get("request") == "réply \udc80"
    assert store.replies("two").get("request") is None
    assert [name for name in store.redis.keys() if store.redis.ttl(name) < 0] == []  # noqa: SIM118


def test_a_redis_without_a_password_is_refused_across_a_network():
    def check(url):
        return check_private(Settings(_env_file=None, redis_url=url))

    assert check("redis://:dummy@redis.invalid/0") is check("unix:///run/redis.sock") is None
    assert "no password" in check("redis://127.0.0.1:6379")
    with pytest.raises(UsageError, match="requirepass"):
        check("redis://redis.invalid/0")


def test_a_missing_or_misspelt_redis_is_explained(tmp_path):
    with pytest.raises(StoreError, match="testwright serve"):
        connect(Settings(_env_file=None, data_dir=tmp_path))
    with pytest.raises(UsageError, match="not a Redis address"):
        connect(Settings(_env_file=None, redis_url="localhost:6379"))


def test_a_long_data_folder_still_gets_a_socket_that_fits(tmp_path):
    settings = Settings(_env_file=None, data_dir=tmp_path / ("long" * 40))
    assert len(bytes(private_socket(settings))) < 100
