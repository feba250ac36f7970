"""One try at one task. Every failure is caught here, and ends in a retry or a visible end."""

import structlog
from pydantic import ValidationError
from redis import RedisError

from bot.forges.errors import CredentialError, NotFoundError, TransientError
from bot.jobs import review
from bot.jobs.answer import answer
from bot.jobs.approve import approve
from bot.jobs.closing import RefusalError
from bot.jobs.context import MAX_FAILURES, PullJob, Services
from bot.jobs.disk import own_temporary_folder, retrying_on_full_disk
from bot.jobs.endings import describe, note_error
from bot.jobs.running import cause_of
from bot.jobs.sweep import sweep_forge, sweep_repository
from bot.jobs.upkeep import rerun, upkeep
from bot.queue.fairness import show_queued_task
from bot.queue.job_try import Displaced, JobTry, LaterError
from bot.queue.tasks import (
    APPROVALS,
    COMMANDS,
    SWEEPS,
    TASKS,
    AnswerTask,
    ApproveTask,
    RerunTask,
    ReviewTask,
    SweepForge,
    SweepRepository,
    Task,
    TaskId,
    UpkeepTask,
)
from bot.report import replies
from bot.store.ledger import Lease, LeaseLost
from gates.errors import ExplainedError

MAX_DEATHS = 3
_TRIES_FOR_NOT_FOUND = 3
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
            retrying_on_full_disk(settings),
            own_temporary_folder(settings, lease.token),
        ):
            _try(services, job_try)
        services.store.ended.forget(lease.task_id, "abandoned", "cancelled")
    except LeaseLost:
        log.warning("lease_lost")
        return
    except Displaced:
        ledger.postpone(lease, 0, failed=False)
        return
    except RedisError:
        raise
    except Exception as error:
        if _deserves_another_try(job_try, error):
            _postpone(services, job_try, error)
            return
        log.exception("job_abandoned")
        note_error(services, job_try, "abandoned", error)
    ledger.finish(lease)
    log.info("job_finished")


def _try(services: Services, job_try: JobTry) -> None:
    entry = job_try.entry
    try:
        task = TASKS.validate_json(entry.payload)
    except ValidationError:
        raise LaterError("The task is from a later Testwright. Upgrade this worker.") from None
    if entry.was_shown and isinstance(task, ReviewTask):
        services.intake.submit(show_queued_task(task))
    if entry.deaths > 2 * MAX_DEATHS:
        raise ExplainedError("Even reporting this job's failure ends its worker.")
    try:
        if entry.deaths >= MAX_DEATHS:
            raise ExplainedError(
                f"The worker died on each of {entry.deaths} tries.",
                operator_advice="Check that it has enough memory.",
            )
        with retrying_on_full_disk(services.settings):
            _do(services, job_try, task)
    except RedisError:
        raise
    except Exception as error:
        has_tries = entry.failures < MAX_FAILURES or _is_no_failure(error)
        if has_tries and _may_pass(job_try, error):
            raise
        if not isinstance(task, ReviewTask | AnswerTask | ApproveTask):
            raise
        log.exception("job_failed")
        _give_up(PullJob(services, job_try, task), task, error)
        note_error(services, job_try, "failed", error)


def _do(services: Services, job_try: JobTry, task: Task) -> None:
    if isinstance(task, SweepForge):
        sweep_forge(services, task)
    elif isinstance(task, SweepRepository):
        sweep_repository(services, task)
    elif isinstance(task, RerunTask):
        rerun(services, task)
    elif isinstance(task, UpkeepTask):
        upkeep(PullJob(services, job_try, task), task)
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


def _may_pass(job_try: JobTry, error: Exception) -> bool:
    if isinstance(error, NotFoundError):
        # A webhook can arrive before all of the forge's replicas know what it is about.
        return job_try.entry.failures < _TRIES_FOR_NOT_FOUND
    if isinstance(error, CredentialError):
        # It may be in the middle of a rotation. The next sweep comes by itself.
        return TaskId.of(job_try.lease.task_id).queue != SWEEPS
    return isinstance(error, TransientError | LaterError)


def _deserves_another_try(job_try: JobTry, error: Exception) -> bool:
    """After the last try at the work there are as many again at saying that it failed."""
    if _is_no_failure(error):
        return True
    # Nothing else would ever answer a command, so it also outlasts what we cannot explain.
    is_command = TaskId.of(job_try.lease.task_id).queue in (COMMANDS, APPROVALS)
    is_odd = isinstance(error, OSError) or (is_command and not isinstance(error, ExplainedError))
    return job_try.entry.failures < 2 * MAX_FAILURES and (is_odd or _may_pass(job_try, error))


def _is_no_failure(error: Exception) -> bool:
    return isinstance(error, LaterError) and not str(error)


def _postpone(services: Services, job_try: JobTry, error: Exception) -> None:
    settings, failed = services.settings, not _is_no_failure(error)
    seconds = settings.retry_seconds * 2 ** min(job_try.entry.failures, _LONGEST_BACKOFF_STEP)
    if not failed:
        seconds = settings.debounce_seconds
    elif isinstance(error, TransientError) and error.retry_after:
        seconds = min(max(error.retry_after, 1), _LONGEST_WAIT_SECONDS)
    cause = describe(services, error)
    log.warning("job_postponed", cause=cause, seconds=seconds)
    services.store.ledger.postpone(job_try.lease, seconds, failed=failed, cause=cause)
