import json
import zlib

import pytest

from bot.forges.values import Repository
from bot.queue.dispatch import Dispatcher, open_queue, queue_depths
from bot.queue.intake import Intake
from bot.queue.tasks import REVIEWS, ReviewTask
from bot.settings import Settings
from bot.store.keys import key
from bot.store.ledger import Lease


def submit(settings, store, repository, number):
    where = Repository(forge="gitlab", id=repository, path="acme/shop")
    Intake(settings, store).submit(ReviewTask(repository=where, number=number))


def test_a_busy_repository_takes_turns_with_the_others(settings, store):
    for number in range(50):
        submit(settings, store, 1, number)
    submit(settings, store, 2, 1)
    submit(settings, store, 3, 1)
    dispatcher, queue, order = Dispatcher(settings, store, []), open_queue(store, REVIEWS), []

    for _ in range(5):
        dispatcher.tick()
        job = queue.fetch_job(queue.pop_job_id())
        order.append(job.kwargs["task"].split("|")[1])
        store.ledger.start(Lease(job.kwargs["task"], job.id))

    assert order == ["gitlab-1", "gitlab-2", "gitlab-3", "gitlab-1", "gitlab-1"]
    assert queue_depths(store)[REVIEWS] == (47, 5)


def test_a_repository_without_a_worker_goes_before_one_that_has_some(settings, store):
    dispatcher, queue = Dispatcher(settings, store, []), open_queue(store, REVIEWS)
    submit(settings, store, 1, 1)
    submit(settings, store, 1, 2)
    dispatcher.tick()
    store.ledger.start(Lease("reviews|gitlab-1|1|", queue.pop_job_id()))
    dispatcher.tick()

    submit(settings, store, 2, 1)
    dispatcher.tick()

    assert [job.kwargs["task"] for job in queue.jobs] == ["reviews|gitlab-2|1|"]
    assert store.ledger.due() == ["reviews|gitlab-1|2|", "reviews|gitlab-2|1|"]


def test_a_job_keeps_its_lease_in_the_queue_and_comes_back_if_it_vanishes(settings, store):
    submit(settings, store, 1, 1)
    dispatcher, queue = Dispatcher(settings, store, []), open_queue(store, REVIEWS)

    def let_time_pass():
        store.redis.zadd(key("leases"), {"reviews|gitlab-1|1|": 0}, xx=True)
        dispatcher.tick()
        dispatcher.tick()
        return queue.get_job_ids()

    (token,) = let_time_pass()
    assert let_time_pass() == [token]
    payload = json.loads(zlib.decompress(store.redis.hget(queue.fetch_job(token).key, "data")))
    assert payload[-1] == {"version": 1, "task": "reviews|gitlab-1|1|"}

    queue.pop_job_id()
    (again,) = let_time_pass()
    assert again != token


@pytest.mark.parametrize(
    ("path", "served"),
    [
        ("Acme/shop", True),
        ("acme/team/shop", True),
        ("tools/cli-x", True),
        ("acme-two/shop", False),
        ("tools/web", False),
        ("other/acme", False),
    ],
)
def test_the_operator_chooses_owners_groups_and_projects(store, monkeypatch, path, served):
    monkeypatch.setenv("TESTWRIGHT_ALLOWED_REPOSITORIES", "acme/, tools/cli-*")
    intake = Intake(Settings(_env_file=None), store)
    assert intake.serves(Repository(forge="gitlab", id=1, path=path)) is served
