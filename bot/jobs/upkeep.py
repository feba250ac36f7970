"""Quick jobs about other jobs: showing that one waits, was cancelled, or is wanted again."""

from contextlib import suppress

from bot.forges.values import CommitStatus, PullRequest
from bot.jobs import publishing
from bot.jobs.closing import announce, closed_by, settled
from bot.jobs.context import PullJob, Services
from bot.jobs.policy import decision_inputs, reason_to_wait
from bot.jobs.review import is_reviewed
from bot.queue.commands import CommentCommand
from bot.queue.tasks import AnswerTask, RerunTask, ReviewTask, UpkeepTask
from bot.report import replies
from bot.store.pulls import PullState
from gates.errors import UsageError

_QUEUED = CommitStatus(state="queued", title="Queued", summary="Waiting for a free worker.")
_CANCELLED = CommitStatus(
    state="neutral", title="Cancelled by the operator", summary=replies.SKIPPED_NEXT_STEP
)
_CANCELLED_REPLY = "The operator cancelled this command. It is safe to send it again."


def upkeep(job: PullJob, task: UpkeepTask) -> None:
    if task.kind == "show_queued":
        _show_queued(job, task)
    elif task.kind == "review_again":
        _review_again(job)
    elif task.comment:
        _answer_cancelled(job, task)
    else:
        _end_cancelled_review(job)


def rerun(services: Services, task: RerunTask) -> None:
    """As if the person had commented `/generate-tests`, with the same checks."""
    for pull in services.forge(task.repository).open_pulls():
        if pull.head == task.head:
            command = AnswerTask(
                repository=task.repository,
                number=pull.number,
                comment=f"rerun-{task.received_at:.3f}",
                author=task.sender,
                command=CommentCommand(name="generate"),
                written_at=task.received_at,
                received_at=task.received_at,
            )
            services.intake.submit(command)


def _show_queued(job: PullJob, task: UpkeepTask) -> None:
    """Runs again when the review starts. The lock keeps it from overwriting that review's check."""
    if job.is_shadow:
        return
    with job.editing() as state:
        pull = job.forge.pull(job.number)
        entries = job.store.ledger.look_up([str(_review(job).place)])
        is_waiting = bool(entries) and not entries[0].started and _will_run(job, task, pull, state)
        if is_waiting:
            if state.checking not in ("", pull.head):
                job.set_status(state.checking, CommitStatus(state="neutral", title=replies.STOPPED))
            state.checking = pull.head
            job.save(state)
            job.set_status(pull.head, _QUEUED)
        _mark_waiting(job, is_waiting=is_waiting)


def _will_run(job: PullJob, task: UpkeepTask, pull: PullRequest, state: PullState) -> bool:
    if not pull.is_open or state.asks:
        return pull.is_open
    with suppress(UsageError):
        return not is_reviewed(pull, state) and not reason_to_wait(job, pull, task.sender)
    return False


def _review_again(job: PullJob) -> None:
    """With no sender, the usual rules decide whether the head may run, as they do for a sweep."""
    with job.editing() as state:
        state.reviewed = ""
    job.services.intake.submit(_review(job), by_person=True)


def _end_cancelled_review(job: PullJob) -> None:
    with settled(job) as (pull, state):
        if job.store.ledger.owes(str(_review(job).place)):
            return
        if state.checking:
            job.set_status(state.checking, _CANCELLED)
        for ask in state.asks:
            job.answer(ask.comment, _CANCELLED_REPLY, "refused")
        had_retry, state.checking, state.asks, state.retry = state.retry, "", [], None
        if had_retry:
            publishing.refresh(job, pull, state)
        _mark_waiting(job, is_waiting=False)
    job.store.last_seen.note_settled(job.key, decision_inputs(pull))


def _answer_cancelled(job: PullJob, task: UpkeepTask) -> None:
    """The command may have taken effect before it was stopped."""
    with settled(job) as (pull, state):
        if closure := closed_by(state, task.comment):
            announce(job, pull, state, closure)
        elif task.comment in state.taken:
            job.services.intake.submit(_review(job), by_person=True, replace=False)
        elif task.sender and job.forge.can_write(task.sender):
            job.answer(task.comment, _CANCELLED_REPLY, "refused")


def _mark_waiting(job: PullJob, *, is_waiting: bool) -> None:
    if not job.is_shadow:
        with job.optional("the sign of waiting"):
            job.writer.mark_waiting(job.number, is_waiting=is_waiting)


def _review(job: PullJob) -> ReviewTask:
    return ReviewTask(repository=job.repository, number=job.number)
