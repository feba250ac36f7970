"""Moving due work from the ledger into RQ's queues, and taking it back from dead workers."""

import math
import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import structlog
from rq import Queue, Worker
from rq.serializers import JSONSerializer

from bot.queue.fairness import Fairness
from bot.queue.tasks import QUEUES, REVIEWS, SweepForge, TaskId
from bot.settings import Settings
from bot.store import Store
from bot.store.keys import DAY
from bot.store.ledger import Lease

# Room for the forge's side of a job, beyond the run's own limit.
_MARGIN_SECONDS = 600

log = structlog.get_logger("dispatch")


def open_queue(store: Store, name: str) -> Queue:
    return Queue(f"testwright-{name}", connection=store.redis, serializer=JSONSerializer)


class Dispatcher:
    """Any number may run at once."""

    def __init__(self, settings: Settings, store: Store, forges: Iterable[str]) -> None:
        self._settings, self._ledger = settings, store.ledger
        self._queues = {name: open_queue(store, name) for name in QUEUES}
        self._sweeps = [SweepForge(forge=forge) for forge in forges]
        self._fairness = Fairness(settings, store, self._queues[REVIEWS])

    def tick(self) -> None:
        for sweep in self._sweeps:
            period = (str(sweep.place), math.ceil(self._settings.sweep_seconds))
            self._ledger.submit(period[0], sweep.model_dump_json(), once=period, replace=False)
        due, expired = self._ledger.due(), self._ledger.expired()
        if not due and not expired:
            self._fairness.rest()
            return
        leases = self._ledger.leases()
        queued = {token for queue in self._queues.values() for token in queue.get_job_ids()}
        for lease in filter(None, map(leases.get, expired)):
            if lease.token in queued:
                self._ledger.renew(lease)
            elif self._ledger.reclaim(lease.task_id):
                log.warning("lease_expired", task=lease.task_id)
        held_back = self._fairness.share(due, leases.values(), queued)
        self._hand_out(due, leases.values(), queued, held_back)

    def _hand_out(
        self, due: list[str], leases: Iterable[Lease], queued: set[str], held_back: set[str]
    ) -> None:
        """A repository has one job waiting in a queue at a time, so repositories take turns.

        A pull request has one job from each queue under way, so its commands keep their order.
        """
        busy_pulls: set[tuple[str, ...]] = set()
        waiting_repositories: set[tuple[str, ...]] = {(REVIEWS, name) for name in held_back}
        for lease in leases:
            place = TaskId.of(lease.task_id)
            busy_pulls.add(place[:3])
            if lease.token in queued:
                waiting_repositories.add(place[:2])
        for task_id in due:
            place = TaskId.of(task_id)
            queue = self._queues.get(place.queue)
            if queue is None or place[:3] in busy_pulls or place[:2] in waiting_repositories:
                continue
            waiting_repositories.add(place[:2])
            lease = Lease(task_id, secrets.token_hex(12))
            if self._ledger.lease(lease):
                self._enqueue(queue, lease)

    def _enqueue(self, queue: Queue, lease: Lease) -> None:
        queue.enqueue_call(
            "bot.jobs.perform.perform",
            kwargs={"version": 1, "task": lease.task_id},
            job_id=lease.token,
            description=lease.task_id,
            timeout=self._settings.max_run_seconds + _MARGIN_SECONDS,
            result_ttl=0,
            failure_ttl=DAY,
        )


@dataclass(frozen=True)
class ReviewWorker:
    host: str
    free_bytes: int | None


def review_workers(store: Store) -> list[ReviewWorker]:
    """One that was killed is counted for up to two minutes more."""
    found = []
    for name in Worker.all_keys(queue=open_queue(store, REVIEWS)):
        if fields := cast(dict[bytes, bytes], store.redis.hgetall(name)):
            free = int(fields[b"free_bytes"]) if b"free_bytes" in fields else None
            found.append(ReviewWorker(fields.get(b"hostname", b"").decode(), free))
    return found


def running_tasks(store: Store) -> set[str]:
    queued = {token for name in QUEUES for token in open_queue(store, name).get_job_ids()}
    return {task for task, lease in store.ledger.leases().items() if lease.token not in queued}


def queue_depths(store: Store) -> dict[str, tuple[int, int]]:
    """For each queue, how many tasks wait and how many are running."""
    waiting = Counter(TaskId.of(task).queue for task in store.ledger.waiting())
    running = Counter(TaskId.of(task).queue for task in running_tasks(store))
    return {name: (waiting[name], running[name]) for name in QUEUES}


def longest_waits(store: Store) -> dict[str, float]:
    """For each queue, the seconds since its oldest waiting task fell due."""
    longest = dict.fromkeys(QUEUES, 0.0)
    for task, seconds in store.ledger.seconds_waited().items():
        queue = TaskId.of(task).queue
        longest[queue] = max(seconds, longest.get(queue, 0))
    return longest
