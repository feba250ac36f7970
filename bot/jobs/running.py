"""Running the pipeline for a job: the checkout, the time limit, progress and the run's record."""

import traceback
from collections.abc import Callable
from contextlib import suppress

import structlog
from redis import RedisError

from bot.forges.errors import ForgeError, HeadMovedError
from bot.forges.values import CommitStatus, PullRequest
from bot.jobs.context import PullJob, log
from bot.jobs.disk import claim, keep, require_room, watching_room
from bot.jobs.endings import note_run
from bot.jobs.progress import Progress
from bot.pipeline.sandbox import open_sandbox
from bot.queue.job_try import OutOfTime, Superseded
from bot.runs.logs import log_event
from bot.runs.record import dump_record, make_record
from bot.store.ledger import LeaseLost
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, StepFailure
from gates.deadline import Deadline
from gates.errors import ExplainedError, SandboxError

# How long past its deadline a run may take to deliver. The queue's own limit is further off.
_LONGEST_GRACE_SECONDS = 300

Work = Callable[[Request, Resources], RunResult]


def run(job: PullJob, pull: PullRequest, work: Work, *, show_progress: bool) -> RunResult:
    """The result has no secret in it. Raises Superseded if the pull request moves on meanwhile."""
    require_room(job.settings)
    progress = Progress(_status_setter(job, pull.head) if show_progress else lambda _: None)
    recorder = Recorder(progress.note)
    job.store.usage.name(job.repository.key, job.repository.path)
    with structlog.contextvars.bound_contextvars(run_id=recorder.run_id):
        repository = job.repository.model_dump()
        recorder.note(pull={"repository": repository, "number": pull.number, "url": pull.url})
        recorder.event("run_started", run_id=recorder.run_id, head=pull.head)
        try:
            with progress.updating():
                return _record(job, _run(job, pull, work, recorder), recorder)
        except Superseded:
            reason = "A newer head, or the closing of the pull request, stopped this run."
            _record(job, _unfinished(pull, recorder, reason), recorder)
            raise
        except HeadMovedError:
            raise Superseded from None
        except OutOfTime as error:
            limit = job.settings.max_run_seconds
            log.warning("out_of_time", advice="Raise TESTWRIGHT_MAX_RUN_SECONDS for such changes.")
            reason = f"The run passed its limit of {limit} seconds. A smaller change may fit."
            step = recorder.interrupted.get(error, "run")
            return _record(job, _unfinished(pull, recorder, reason, failed_in=step), recorder)


def failed_run(job: PullJob, pull: PullRequest, step: str, error: Exception) -> RunResult:
    """A run that failed outside the pipeline, recorded so that `explain` knows it too."""
    recorder = Recorder(log_event)
    recorder.event("crashed", step=step, traceback="".join(traceback.format_exception(error)))
    job.store.usage.name(job.repository.key, job.repository.path)
    return _record(job, _unfinished(pull, recorder, cause_of(error), failed_in=step), recorder)


def cause_of(error: Exception) -> str:
    """As an author is told it. The job's log has the whole error."""
    if isinstance(error, SandboxError):
        return "The worker has no working sandbox, so it ran nothing. Its log has the details."
    if isinstance(error, ExplainedError):
        return error.for_author
    return f"Testwright itself failed ({type(error).__name__}). Its log has the details."


def _run(job: PullJob, pull: PullRequest, work: Work, recorder: Recorder) -> RunResult:
    settings, store = job.settings, job.store
    deadline = Deadline.after(settings.max_run_seconds)
    hard_stop = Deadline(deadline.at + min(settings.max_run_seconds, _LONGEST_GRACE_SECONDS))

    def is_wanted() -> bool:
        # Asked from another thread, so through a client of its own.
        now = job.services.forge(job.repository).pull(pull.number)
        return is_unchanged(pull, now)

    with (
        claim(settings, recorder.run_id) as folder,
        job.job_try.watch(hard_stop, is_wanted) as checkpoint,
    ):
        with recorder.step("fetch"):
            checkout = job.forge.checkout(pull, folder)
        request = Request(
            repo=checkout.repo,
            base=checkout.base,
            head=checkout.head,
            trusted=checkout.trusted,
            repository=job.repository.key,
            scope=f"pull-{pull.number}",
            title=pull.title,
            description=pull.description,
            config=job.config,
            generator=settings.generator,
        )
        resources = Resources(
            settings=settings,
            sandbox=open_sandbox(settings),
            recorder=recorder,
            replies=store.replies(job.repository.key),
            allowance=store.spending.allowance(job.repository.key, job.key),
            checkpoint=checkpoint,
            deadline=deadline,
            keep_state=job.services.keep_state,
            is_for_authors=True,
        )
        result = watching_room(settings, lambda: work(request, resources))
        if resources.keep_state and result.outcome is Outcome.FAILED:
            keep(settings, recorder.run_id)
        return result


def is_unchanged(then: PullRequest, now: PullRequest) -> bool:
    return now.is_open and (now.head, now.base_branch) == (then.head, then.base_branch)


def _unfinished(
    pull: PullRequest, recorder: Recorder, reason: str, failed_in: str = ""
) -> RunResult:
    return RunResult(
        run_id=recorder.run_id,
        outcome=Outcome.FAILED if failed_in else Outcome.SKIPPED,
        reason=reason,
        head=pull.head,
        seconds=recorder.seconds,
        failure=StepFailure(step=failed_in) if failed_in else None,
    )


def _record(job: PullJob, result: RunResult, recorder: Recorder) -> RunResult:
    record = make_record(result, recorder, job.settings)
    job.store.runs.save(result.run_id, dump_record(record))
    note_run(job, record.result)
    return record.result


def _status_setter(job: PullJob, head: str) -> Callable[[CommitStatus], None]:
    # It is called from another thread, so it has a client of its own.
    forge, is_shadow = job.services.forge(job.repository), job.is_shadow

    def set_status(status: CommitStatus) -> None:
        with suppress(ForgeError, LeaseLost, RedisError):
            if not is_shadow:
                job.job_try.fence()
                forge.set_status(head, status)

    return set_status
