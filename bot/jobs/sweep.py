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
    intake = services.intake
    for repository in filter(intake.serves, services.host(task.forge).repositories()):
        intake.submit(SweepRepository(repository=repository), replace=False)


def sweep_repository(services: Services, task: SweepRepository) -> None:
    repository, last_seen, intake = task.repository, services.store.last_seen, services.intake
    forge, now = services.forge(repository), time.time()
    look_back = min(_LOOK_BACK_SECONDS, services.settings.retention_days * DAY / 2)
    oldest = math.floor(max(last_seen.began(), now - look_back))
    since = max(oldest, last_seen.swept(repository.key) - _OVERLAP_SECONDS)
    for pull in forge.open_pulls():
        review = ReviewTask(repository=repository, number=pull.number)
        updated = pull.updated_at.timestamp()
        if updated >= oldest and not last_seen.is_settled(review.pull, decision_inputs(pull)):
            intake.submit(review, delay=services.settings.debounce_seconds, replace=False)
        if updated >= since:
            for comment in forge.comments(pull.number, datetime.fromtimestamp(since, UTC)):
                intake.accept_comment(repository, pull.number, comment)
    last_seen.note_swept(repository.key, now)
