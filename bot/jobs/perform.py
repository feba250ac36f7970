"""One try at one task. Every failure is caught here, and ends in a retry or a visible end."""

import structlog
from pydantic import ValidationError
from redis import RedisError

from bot.forges.errors import TransientError
from bot.jobs import review
from bot.jobs.answer import answer
from bot.jobs.approve import approve
from bot.jobs.closing import RefusalError
from bot.jobs.context import MAX_FAILURES, PullJob, Services
from bot.jobs.disk import own_temporary_folder
from bot.jobs.running import cause_of
from bot.jobs.sweep import sweep_forge, sweep_repository
from bot.queue.job_try import JobTry, LaterError
from bot.queue.tasks import TASKS, AnswerTask, ApproveTask, PullTask, ReviewTask, SweepForge, Task
from bot.report import replies
from bot.store.ledger import Lease, LeaseLost
from gates.errors import ExplainedError

MAX_DEATHS = 3
_LONGEST_BACKOFF_STEP = 9
_LONGEST_WAIT_SECONDS = 3600

log = structlog.get_logger("job")


def perform(services: Services, lease: Lease) -> None:
    ledger, settings = services.store.ledger, services.settings
    entry = ledger.start(lease)
    if entry is None:
        return
    job_try = JobTry(ledger, lease, entry)
    structlog.contextvars.bind_contextvars(task=lease.task_id)
    log.info("job_started", deaths=entry.deaths, failures=entry.failures)
    try:
        with (
            job_try.heartbeat(settings.lease_seconds),
            own_temporary_folder(settings, lease.token),
        ):
            _try(services, job_try)
    except LeaseLost:
        log.warning("lease_lost")
        return
    except (TransientError, LaterError) as error:
        if _postpone(services, job_try, error):
            return
    except RedisError:
        raise
    except Exception:
        log.exception("job_abandoned")
    ledger.finish(lease)
    log.info("job_finished")


def _try(services: Services, job_try: JobTry) -> None:
    entry = job_try.entry
    try:
        task = TASKS.validate_json(entry.payload)
    except ValidationError:
        raise LaterError("The task is from a later Testwright. Upgrade this worker.") from None
    if entry.deaths > 2 * MAX_DEATHS:
        raise ExplainedError("Even reporting this job's failure ends its worker.")
    try:
        if entry.deaths >= MAX_DEATHS:
            raise ExplainedError(
                f"The worker died on each of {entry.deaths} tries. "
                "The operator should check that it has enough memory."
            )
        _do(services, job_try, task)
    except RedisError:
        raise
    except Exception as error:
        has_tries = entry.failures < MAX_FAILURES or not str(error)
        may_pass = has_tries and isinstance(error, TransientError | LaterError)
        if may_pass or not isinstance(task, PullTask):
            raise
        log.exception("job_failed")
        _give_up(PullJob(services, job_try, task), task, error)


def _do(services: Services, job_try: JobTry, task: Task) -> None:
    if isinstance(task, SweepForge):
        sweep_forge(services, task)
    elif not isinstance(task, PullTask):
        sweep_repository(services, task)
    elif isinstance(task, ReviewTask):
        review.review(PullJob(services, job_try, task), task)
    else:
        job = PullJob(services, job_try, task)
        try:
            if isinstance(task, ApproveTask):
                approve(job, task)
            else:
                answer(job, task)
        except RefusalError as refusal:
            job.answer(task.comment, str(refusal), "refused")


def _give_up(job: PullJob, task: ReviewTask | AnswerTask | ApproveTask, error: Exception) -> None:
    if isinstance(task, ReviewTask):
        review.give_up(job, error)
    else:
        cause = job.redactor.text(cause_of(error))
        job.answer(task.comment, replies.could_not_finish(task.command.name, cause), "refused")


def _postpone(services: Services, job_try: JobTry, error: TransientError | LaterError) -> bool:
    """After the last try at the work there are as many again at saying that it failed."""
    failures, failed = job_try.entry.failures, bool(str(error))
    if failed and failures >= 2 * MAX_FAILURES:
        log.error("job_abandoned", cause=str(error))
        return False
    seconds = services.settings.retry_seconds * 2 ** min(failures, _LONGEST_BACKOFF_STEP)
    if not failed:
        seconds = services.settings.debounce_seconds
    elif isinstance(error, TransientError) and error.retry_after:
        seconds = min(max(error.retry_after, 1), _LONGEST_WAIT_SECONDS)
    log.warning("job_postponed", cause=str(error), seconds=seconds)
    services.store.ledger.postpone(job_try.lease, seconds, failed=failed)
    return True
