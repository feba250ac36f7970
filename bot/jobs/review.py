"""The review job: bring a pull request's one review in line with its head."""

from contextlib import suppress

from bot.forges.errors import PermanentError, RefusedError
from bot.forges.values import CommitStatus, PullRequest
from bot.jobs import publishing
from bot.jobs.closing import settled
from bot.jobs.context import PullJob
from bot.jobs.policy import anyone_may_have_pushed, decision_inputs, reason_to_wait
from bot.jobs.running import cause_of, failed_run, is_unchanged, run
from bot.queue.job_try import LaterError, Superseded
from bot.queue.tasks import ReviewTask
from bot.report import replies
from bot.store.pulls import Ask, Earlier, PullState
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.errors import UsageError


def review(job: PullJob, task: ReviewTask) -> None:
    with settled(job) as (pull, state):
        _note_head(job, pull)
        _drop_stale(job, pull, state)
        is_due = _is_due(job, task, pull, state)
        if is_due:
            state.checking = pull.head
    if is_due:
        try:
            result = run(job, pull, lambda *given: _work(job, state, *given), show_progress=True)
        except Superseded:
            raise LaterError from None
        _conclude(job, pull, result, state.asks)
    job.store.last_seen.note_settled(job.key, decision_inputs(pull))


def give_up(job: PullJob, error: Exception) -> None:
    """Leaves a visible end: a failed review or, if none can be posted, a check that says so."""
    pull = job.forge.pull(job.number)
    state = job.store.pulls.load(job.key)
    if not state.publication and pull.is_open:
        step = "config" if isinstance(error, UsageError) else "job"
        with suppress(PermanentError, RefusedError):
            _conclude(job, pull, failed_run(job, pull, step, error), state.asks)
    with job.editing() as state:
        if publication := state.publication:
            cause = job.redactor.text(cause_of(error))
            result, state.publication, state.checking = publication.result, None, ""
            summary = replies.unpublished(cause, result.run_id)
            status = CommitStatus(state="neutral", title=replies.UNPUBLISHED, summary=summary)
            job.set_status(result.head, status)
            state.asks = [ask for ask in state.asks if ask not in publication.asks]
            job.save(state)
            for ask in publication.asks:
                job.answer(ask.comment, replies.could_not_finish("generate", cause), "refused")
    job.store.last_seen.note_settled(job.key, decision_inputs(pull))


def _note_head(job: PullJob, pull: PullRequest) -> None:
    seen = job.store.last_seen.head(job.key)
    if not seen or seen[0] != pull.head:
        job.store.last_seen.note_head(job.key, pull.head)


def _drop_stale(job: PullJob, pull: PullRequest, state: PullState) -> None:
    if state.checking and (state.checking != pull.head or not pull.is_open):
        job.set_status(state.checking, CommitStatus(state="neutral", title=replies.STOPPED))
        state.checking = ""
    for ask in tuple(state.asks):
        if not pull.is_open:
            job.answer(ask.comment, replies.CLOSED, "refused")
        elif ask.head != pull.head and anyone_may_have_pushed(job, pull):
            job.answer(ask.comment, replies.MOVED_SINCE_ASKED, "refused")
        else:
            continue
        state.asks.remove(ask)


def _is_due(job: PullJob, task: ReviewTask, pull: PullRequest, state: PullState) -> bool:
    if state.asks:
        state.runs_without_person = 0
        return True
    if not pull.is_open or state.reviewed == _subject(pull):
        return False
    if pull.head in (closure.commit for closure in state.closures):
        job.set_status(pull.head, CommitStatus(state="success", title=replies.OWN_COMMIT))
        return False
    # A sweep cannot tell who pushed, and a person's push must not be lost.
    if job.job_try.entry.by_person or task.sender is None:
        state.runs_without_person = 0
    reason = reason_to_wait(job, pull, task.sender)
    if not reason and state.runs_without_person >= job.settings.max_runs_without_person:
        reason = replies.SKIPPED_BOT
    if reason:
        summary = replies.SKIPPED_NEXT_STEP
        job.set_status(pull.head, CommitStatus(state="neutral", title=reason, summary=summary))
    return not reason


def _work(job: PullJob, state: PullState, request: Request, resources: Resources) -> RunResult:
    objections = (f"A maintainer rejected earlier tests: {text}" for text in state.objections)
    standing_guidance = "\n".join(filter(None, [request.config.guidance, *objections]))
    earlier = state.earlier.result
    details = {
        "config": request.config.model_copy(update={"guidance": standing_guidance}),
        "guidance": "\n".join(ask.guidance for ask in state.asks if ask.guidance),
        "earlier": state.earlier.tests,
        "earlier_result": earlier,
        # Whoever asks wants more than the tests that there are, even for the same edits.
        "earlier_change": earlier.change_digest if earlier and not state.asks else "",
        "declined": frozenset(state.declined),
    }
    return job.services.pipeline.review(request.model_copy(update=details), resources)


def _conclude(job: PullJob, pull: PullRequest, result: RunResult, asks: list[Ask]) -> None:
    job.store.usage.count_run(job.repository.key, result)
    offered = result.proposal.tests if result.proposal else ()
    with job.editing() as state:
        is_declined = any(test.fingerprint in state.declined for test in offered)
        if result.outcome not in (Outcome.FAILED, Outcome.SKIPPED):
            state.earlier = Earlier(
                tests=tuple(test for test in offered if test.fingerprint not in state.declined),
                result=result.model_copy(update={"proposal": None, "tests": ()}),
            )
            job.save(state)
        if is_declined:
            raise LaterError("The tests were rejected while they were being proven again.")
        if not is_unchanged(pull, job.forge.pull(job.number)):
            raise LaterError
        state.reviewed = _subject(pull)
        state.runs_without_person += 1
        state.publication = publishing.plan(job, pull, state.live, result, asks)
        job.save(state)
        publishing.finish(job, pull, state)


def _subject(pull: PullRequest) -> str:
    return f"{pull.head} {pull.base_branch}"
