"""Finding the events that never arrived, since neither forge sends a webhook twice by itself."""

import math
import time
from datetime import UTC, datetime

from bot.jobs.context import Services
from bot.jobs.policy import decision_inputs
from bot.queue.tasks import ReviewTask, SweepForge, SweepRepository
from bot.store.keys import DAY

# Covers a forge whose clock differs from ours, or that is slow to mark a pull request as updated.
_OVERLAP_SECONDS = 300
# Shorter than the time for which a command is remembered, so that none is obeyed twice.
_LOOK_BACK_SECONDS = 3 * DAY


def sweep_forge(services: Services, task: SweepForge) -> None:
    """Only a repository with a recent update gets a sweep of its own, which costs a token."""
    intake, last_seen, now = services.intake, services.store.last_seen, time.time()
    oldest = _oldest(services)
    since = max(oldest, last_seen.swept(task.forge) - _OVERLAP_SECONDS)
    activity = services.host(task.forge).activity(_moment(since), intake.serves)
    for repository, moment in activity.items():
        updated = moment.timestamp()
        if updated >= oldest and updated >= last_seen.swept(repository.key) - _OVERLAP_SECONDS:
            intake.submit(SweepRepository(repository=repository), replace=False)
    last_seen.note_swept(task.forge, now)


def sweep_repository(services: Services, task: SweepRepository) -> None:
    repository, last_seen, intake = task.repository, services.store.last_seen, services.intake
    forge, now, oldest = services.forge(repository), time.time(), _oldest(services)
    since = max(oldest, last_seen.swept(repository.key) - _OVERLAP_SECONDS)
    for pull in forge.open_pulls(_moment(oldest)):
        review = ReviewTask(repository=repository, number=pull.number)
        if not last_seen.is_settled(review.pull, decision_inputs(pull)):
            intake.submit(review, delay=services.settings.debounce_seconds, replace=False)
        if pull.updated_at.timestamp() >= since:
            for comment in forge.comments(pull.number, _moment(since)):
                intake.accept_comment(repository, pull.number, comment)
    last_seen.note_swept(repository.key, now)


def _oldest(services: Services) -> float:
    look_back = min(_LOOK_BACK_SECONDS, services.settings.retention_days * DAY / 2)
    return math.floor(max(services.store.last_seen.began(), time.time() - look_back))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
