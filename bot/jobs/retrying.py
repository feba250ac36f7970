"""Repeating a run that met an outage or a spending cap.

The wait is a ledger entry of its own, a reminder, so that no event shortens it or waits behind it.
The reminder only asks for an ordinary review, which a newer head can stop like any other.
"""

import random
import time

from bot.jobs.context import PullJob
from bot.queue.tasks import ReviewTask, TaskId
from bot.store.keys import DAY
from bot.store.pulls import PullState, Retry
from bot.values.results import RunResult

_REMINDER = "retry"
_MINUTES_AFTER_OUTAGES = (2, 10, 30, 120, 480)
_DAYS_AFTER_CAPS = 3
# All that one outage or cap stopped would otherwise come back at the same moment.
_SPREAD_SECONDS = 120


def schedule(job: PullJob, result: RunResult, before: PullState, guidance: str) -> Retry | None:
    """None if a repetition would not help, or there have been enough."""
    is_repetition = before.retry and before.retry.is_due and not before.asks
    count = before.retry.count + 1 if before.retry and is_repetition else 0
    if result.retry_after == "outage" and count < len(_MINUTES_AFTER_OUTAGES):
        seconds = 60.0 * _MINUTES_AFTER_OUTAGES[count]
    elif result.retry_after == "cap" and count < _DAYS_AFTER_CAPS:
        seconds = DAY - time.time() % DAY + 60
    else:
        return None
    task = ReviewTask(repository=job.repository, number=job.number)
    job.store.ledger.submit(
        str(task.place._replace(name=_REMINDER)),
        task.model_dump_json(),
        delay=seconds + random.uniform(0, _SPREAD_SECONDS),
    )
    return Retry(count=count, guidance=guidance)


def is_reminder(job: PullJob) -> bool:
    return TaskId.of(job.job_try.lease.task_id).name == _REMINDER


def make_due(job: PullJob, task: ReviewTask) -> None:
    with job.editing() as state:
        if state.retry:
            state.retry = state.retry.model_copy(update={"is_due": True})
    if state.retry:
        job.services.intake.submit(task, replace=False)


def is_due(state: PullState) -> bool:
    return bool(state.retry and state.retry.is_due)
