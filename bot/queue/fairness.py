"""Sharing the review workers among repositories, and showing who waits."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress

import structlog
from pydantic import ValidationError
from rq import Queue

from bot.queue.intake import Intake
from bot.queue.tasks import REVIEWS, ReviewTask, TaskId, UpkeepTask
from bot.settings import Settings
from bot.store import Store
from bot.store.ledger import Lease

log = structlog.get_logger("dispatch")


class Fairness:
    """A repository may use every worker, but only while no other is left without one."""

    def __init__(self, settings: Settings, store: Store, queue: Queue) -> None:
        self._patience, self._ledger = settings.queue_patience_seconds, store.ledger
        self._intake, self._queue = Intake(settings, store), queue
        self._starved_since: dict[str, float] = {}
        self._shown: set[str] = set()

    def share(self, due: list[str], leases: Iterable[Lease], queued: Collection[str]) -> set[str]:
        """Returns the repositories that may start no further review for now."""
        reviews = [lease for lease in leases if TaskId.of(lease.task_id).queue == REVIEWS]
        running = [lease for lease in reviews if lease.token not in queued]
        served = Counter(_repository(lease.task_id) for lease in running)
        waiting = {place.repository for place in map(TaskId.of, due) if place.queue == REVIEWS}
        now = time.monotonic()
        self._starved_since = {
            name: self._starved_since.get(name, now) for name in waiting - served.keys()
        }
        self._show_queued({lease.task_id for lease in running})
        if not self._starved_since:
            return set()
        for lease in reviews:
            if lease.token in queued and _repository(lease.task_id) in served:
                self._take_back(lease)
        if served and now > min(self._starved_since.values()) + self._patience:
            greediest = max(served, key=served.__getitem__)
            self._displace_one([one for one in running if _repository(one.task_id) == greediest])
        return set(served)

    def rest(self) -> None:
        """Nothing is due."""
        self._starved_since, self._shown = {}, set()

    def _take_back(self, lease: Lease) -> None:
        if self._queue.remove(lease.token):
            self._queue.connection.delete(self._queue.job_class.key_for(lease.token))
            # The entry was never started, so it stays due and keeps its place.
            self._ledger.finish(lease)

    def _displace_one(self, running: list[Lease]) -> None:
        """The youngest run has least to lose, and the oldest always goes on to its end."""
        entries = self._ledger.look_up([lease.task_id for lease in running])
        started = [entry for entry in entries if entry.started]
        if len(started) < 2 or any(entry.is_displaced for entry in started):
            return
        youngest = max(started, key=lambda entry: entry.started or 0).task_id
        self._ledger.displace(next(lease for lease in running if lease.task_id == youngest))
        self._starved_since = {}
        log.info("job_displaced", task=youngest)

    def _show_queued(self, running: set[str]) -> None:
        overdue = [task for task in self._ledger.due(self._patience) if task not in running]
        for task_id in overdue:
            place = TaskId.of(task_id)
            if task_id in self._shown or place.queue != REVIEWS or place.name:
                continue
            if payload := self._ledger.show(task_id):
                with suppress(ValidationError):  # a later Testwright wrote it
                    self._intake.submit(show_queued_task(ReviewTask.model_validate_json(payload)))
        self._shown = set(overdue)


def show_queued_task(review: ReviewTask) -> UpkeepTask:
    return UpkeepTask(
        kind="show_queued", repository=review.repository, number=review.number, sender=review.sender
    )


def _repository(task_id: str) -> str:
    return TaskId.of(task_id).repository
