"""Running the pipeline for a job: the checkout, the time limit, progress and the run's record."""

import math
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

import structlog

from bot.forges.errors import ForgeError, HeadMovedError
from bot.forges.values import PullRequest
from bot.jobs.context import PullJob
from bot.jobs.disk import claim, keep, require_room
from bot.pipeline.sandbox import open_sandbox
from bot.queue.job_try import LaterError, OutOfTime, Superseded
from bot.report.status import render_progress
from bot.runs.logs import log_event
from bot.runs.record import dump_record, make_record
from bot.values.recorder import Event, Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, StepFailure
from gates.deadline import Deadline
from gates.errors import ExplainedError

# Each update of a check counts against the forge's limit on writes.
_SECONDS_BETWEEN_UPDATES = 15

Work = Callable[[Request, Resources], RunResult]


def run(job: PullJob, pull: PullRequest, work: Work, *, show_progress: bool) -> RunResult:
    """The result has no secret in it. Raises Superseded if the pull request moves on meanwhile."""
    require_room(job.settings)
    recorder = Recorder(_Progress(job, pull.head) if show_progress else log_event)
    job.store.usage.name(job.repository.key, job.repository.path)
    with structlog.contextvars.bound_contextvars(run_id=recorder.run_id):
        repository = job.repository.model_dump()
        recorder.note(pull={"repository": repository, "number": pull.number, "url": pull.url})
        recorder.event("run_started", run_id=recorder.run_id, head=pull.head)
        try:
            return _record(job, _run(job, pull, work, recorder), recorder)
        except Superseded:
            reason = "A newer head, or the closing of the pull request, stopped this run."
            _record(job, _unfinished(pull, recorder, reason), recorder)
            raise
        except HeadMovedError:
            raise Superseded from None
        except OutOfTime as error:
            reason = (
                f"The run passed its limit of {job.settings.max_run_seconds} seconds. "
                "Split the change, or ask the operator to raise TESTWRIGHT_MAX_RUN_SECONDS."
            )
            step = recorder.interrupted.get(error, "run")
            return _record(job, _unfinished(pull, recorder, reason, failed_in=step), recorder)


def failed_run(job: PullJob, pull: PullRequest, step: str, error: Exception) -> RunResult:
    """A run that failed outside the pipeline, recorded so that `explain` knows it too."""
    recorder = Recorder(log_event)
    recorder.event("crashed", step=step, traceback="".join(traceback.format_exception(error)))
    job.store.usage.name(job.repository.key, job.repository.path)
    return _record(job, _unfinished(pull, recorder, cause_of(error), failed_in=step), recorder)


def cause_of(error: Exception) -> str:
    if isinstance(error, ExplainedError | LaterError):
        return str(error)
    return f"Testwright itself failed ({type(error).__name__}). Its log has the details."


def _run(job: PullJob, pull: PullRequest, work: Work, recorder: Recorder) -> RunResult:
    settings, store = job.settings, job.store
    deadline = Deadline.after(settings.max_run_seconds)

    def is_wanted() -> bool:
        # Asked from another thread, so through a client of its own.
        now = job.services.forge(job.repository).pull(pull.number)
        return is_unchanged(pull, now)

    with (
        claim(settings, recorder.run_id) as folder,
        job.job_try.watch(deadline, is_wanted) as checkpoint,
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
        )
        result = work(request, resources)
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
    return record.result


class _Progress:
    """Logs each event, and now and then shows the current step on the check."""

    def __init__(self, job: PullJob, head: str) -> None:
        self._job, self._head = job, head
        self._run_id = ""
        self._shown_at = -math.inf

    def __call__(self, event: Event) -> None:
        log_event(event)
        self._run_id = str(event.get("run_id", self._run_id))
        is_due = time.monotonic() > self._shown_at + _SECONDS_BETWEEN_UPDATES
        if event["event"] == "step_started" and is_due:
            self._shown_at = time.monotonic()
            with suppress(ForgeError):
                self._job.set_status(self._head, render_progress(str(event["step"]), self._run_id))
