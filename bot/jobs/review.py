"""The review job: bring a pull request's one review in line with its head."""

from contextlib import suppress

from bot.forges.errors import PermanentError, RefusedError
from bot.forges.values import CommitStatus, PullRequest
from bot.jobs import findings, publishing, retrying
from bot.jobs.closing import settled
from bot.jobs.committed import heads_behind
from bot.jobs.context import PullJob
from bot.jobs.policy import anyone_may_have_pushed, decision_inputs, is_listed, reason_to_wait
from bot.jobs.running import cause_of, failed_run, is_unchanged, run
from bot.queue.job_try import LaterError, Superseded
from bot.queue.tasks import ReviewTask
from bot.report import replies
from bot.report.outcomes import is_cut_short
from bot.report.status import render_check
from bot.store.pulls import Earlier, PullState
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.errors import UsageError


def review(job: PullJob, task: ReviewTask) -> None:
    if retrying.is_reminder(job):
        retrying.make_due(job, task)
        return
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
        _conclude(job, pull, result, state)
    job.store.last_seen.note_settled(job.key, decision_inputs(pull))


def give_up(job: PullJob, error: Exception) -> None:
    """Leaves a visible end: a failed review or, if none can be posted, a check that says so."""
    pull, before = job.forge.pull(job.number), job.store.pulls.load(job.key)
    is_wanted = bool(before.asks) or before.has_new_answers or retrying.is_due(before)
    may_post = job.mode != "on_demand" or is_wanted
    cause = job.redactor.text(cause_of(error))
    if not before.publication and pull.is_open:
        result = failed_run(job, pull, "config" if isinstance(error, UsageError) else "job", error)
        with suppress(PermanentError, RefusedError):
            if may_post:
                _conclude(job, pull, result, before)
            else:
                job.set_status(pull.head, render_check(result))
    with job.editing() as state:
        if publication := state.publication:
            result, state.publication, state.checking = publication.result, None, ""
            summary = replies.unpublished(cause, result.run_id)
            status = CommitStatus(state="neutral", title=replies.UNPUBLISHED, summary=summary)
            job.set_status(result.head, status)
            job.save(state)
        for ask in [ask for ask in state.asks if ask in before.asks]:
            job.answer(ask.comment, replies.could_not_finish("generate", cause), "refused")
            state.asks.remove(ask)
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
    if state.retry and not (pull.is_open and is_reviewed(pull, state)):
        state.retry = None
        publishing.refresh(job, pull, state)
    if pull.is_open and not state.reviewed and not state.live:
        publishing.mark_expired(job)


def _is_due(job: PullJob, task: ReviewTask, pull: PullRequest, state: PullState) -> bool:
    if state.asks:
        state.runs_without_person = 0
        return True
    if retrying.is_due(state):
        return True
    # An answer allows another run on the reviewed code, and on no other.
    if state.has_new_answers and pull.is_open and is_reviewed(pull, state):
        state.runs_without_person = 0
        return True
    if not pull.is_open or state.reviewed == _subject(pull.head, pull):
        return False
    if is_reviewed(pull, state):
        job.set_status(pull.head, publishing.own_commit_status(state))
        return False
    is_approved = len(heads_behind(state, pull.head)) > 1
    # A sweep cannot tell who pushed, and a person's push must not be lost.
    is_wanted = task.sender is None or is_approved or is_listed(job, pull, task.sender)
    if job.job_try.entry.by_person or is_wanted:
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
    # Whoever asks wants more than the tests that there are, even for the same edits.
    wants_more = state.asks or retrying.is_due(state) or (earlier and earlier.retry_after)
    details = {
        "config": request.config.model_copy(update={"guidance": standing_guidance}),
        "guidance": _guidance(state),
        "earlier": state.earlier.tests,
        "earlier_result": earlier,
        "earlier_change": earlier.change_digest if earlier and not wants_more else "",
        "declined": frozenset(state.declined),
        "answers": tuple(state.answers),
        # After a worker's death the stored replies are those that this request has paid for.
        "is_asked_for": bool(state.asks) and not job.job_try.entry.deaths,
    }
    return job.services.pipeline.review(request.model_copy(update=details), resources)


def _guidance(state: PullState) -> str:
    asked = "\n".join(ask.guidance for ask in state.asks if ask.guidance)
    return asked or (state.retry.guidance if state.retry else "")


def _conclude(job: PullJob, pull: PullRequest, result: RunResult, before: PullState) -> None:
    """`before` is the record as the run found it. Commands may have changed it since."""
    job.store.usage.count_run(job.repository.key, result)
    offered = result.proposal.tests if result.proposal else ()
    with job.editing() as state:
        if result.outcome not in (Outcome.FAILED, Outcome.SKIPPED):
            state.earlier = _earlier(result, before, state)
            job.save(state)
        if any(test.fingerprint in state.declined for test in offered):
            raise LaterError("The tests were rejected while they were being proven again.")
        if not is_unchanged(pull, job.forge.pull(job.number)):
            raise LaterError
        state.reviewed = _subject(pull.head, pull)
        state.runs_without_person += 1
        state.has_new_answers = state.answers != before.answers
        result = findings.take_in(job, state, result)
        state.publication = publishing.plan(job, pull, state, result, before.asks)
        state.retry = retrying.schedule(job, result, before, _guidance(before))
        job.save(state)
        publishing.finish(job, pull, state)


def _earlier(result: RunResult, before: PullState, state: PullState) -> Earlier:
    """The tests to judge first next time: those on offer, and those that this run never judged."""
    given = {test.fingerprint for test in before.earlier.tests}
    decided = given - {test.fingerprint for test in state.earlier.tests} | {*state.declined}
    lost = publishing.disproven(result)
    tests = {test.fingerprint: test for test in (result.proposal.tests if result.proposal else ())}
    for test in state.earlier.tests:
        if test.fingerprint not in given or (is_cut_short(result) and test.name not in lost):
            tests.setdefault(test.fingerprint, test)
    return Earlier(
        tests=tuple(test for test in tests.values() if test.fingerprint not in decided),
        result=result.model_copy(update={"proposal": None, "tests": ()}),
    )


def is_reviewed(pull: PullRequest, state: PullState) -> bool:
    """Our own commits add nothing to review."""
    return state.reviewed in (_subject(head, pull) for head in heads_behind(state, pull.head))


def _subject(head: str, pull: PullRequest) -> str:
    return f"{head} {pull.base_branch}"
