"""Keeping the operator's list of failed and abandoned jobs true."""

from bot.jobs.context import PullJob, Services
from bot.queue.job_try import JobTry
from bot.runs.redact import Redactor
from bot.store.ended import Ending
from bot.values.results import Outcome, RunResult
from gates.errors import ExplainedError


def note_error(services: Services, job_try: JobTry, ending: Ending, error: Exception) -> None:
    cause = describe(services, error)
    services.store.ended.add(job_try.lease.task_id, job_try.entry.payload, ending, cause)


def note_run(job: PullJob, result: RunResult) -> None:
    task_id, ended = job.job_try.lease.task_id, job.store.ended
    if result.outcome is Outcome.FAILED:
        cause = f"{result.reason} (run {result.run_id})"
        ended.add(task_id, job.job_try.entry.payload, "failed", cause)
    elif result.outcome is not Outcome.SKIPPED:
        ended.forget(task_id, "failed")


def describe(services: Services, error: Exception) -> str:
    text = str(error) if isinstance(error, ExplainedError) else f"{type(error).__name__}: {error}"
    return Redactor(services.settings.secrets()).text(text).encode(errors="replace").decode()
