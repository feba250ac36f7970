"""The approval job: the reviewed tests become one commit on the head that they were proven on."""

from bot.forges.errors import (
    ForgeError,
    ForkError,
    HeadMovedError,
    ProtectedBranchError,
    RefusedError,
)
from bot.forges.values import NewCommit, PullRequest
from bot.jobs.answer import require_writer
from bot.jobs.closing import RefusalError, announce, closed_by, note_pushed, settled, tests_meant
from bot.jobs.committed import heads_behind
from bot.jobs.context import PullJob
from bot.jobs.policy import anyone_may_have_pushed
from bot.jobs.publishing import room
from bot.jobs.running import run
from bot.queue.job_try import LaterError, Superseded
from bot.queue.tasks import ApproveTask
from bot.report import replies
from bot.store.pulls import LiveReview, PullState, Push
from bot.values.proposal import OfferedTest, Proposal
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from gates.values import TestFile

_MOVING = "The branch kept moving while the tests were being proven on it."


def approve(job: PullJob, task: ApproveTask) -> None:
    with settled(job) as (pull, state):
        if closure := closed_by(state, task.comment):
            announce(job, pull, state, closure)
            return
        posts = job.posts()
        if ("reply", task.comment) in ((post.kind, post.name) for post in posts):
            return
        if not pull.is_open:
            raise RefusalError(replies.CLOSED)
        live, tests = tests_meant(job, task, pull, state)
        reviews = [post.name for post in posts if post.kind == "review"]
        if reviews[-1:] not in ([], [live.series]):
            raise RefusalError(replies.OLDER_THAN_REVIEW)
        proposal = live.result.proposal
        if proposal and proposal.head == pull.head and proposal.tests == tests:
            _push(job, task, pull, state, live, tests, proposal)
            return
        is_moved = live.result.head not in heads_behind(state, pull.head)
        if is_moved and anyone_may_have_pushed(job, pull):
            raise RefusalError(replies.MOVED_AND_UNTRUSTED)
    proposal = _prove(job, pull, tests)
    with settled(job) as (pull, state):
        now, still_meant = tests_meant(job, task, pull, state)
        if now.series != live.series:
            raise RefusalError(replies.OLDER_THAN_REVIEW)
        if pull.head != proposal.head or len(still_meant) != len(tests):
            raise LaterError(_MOVING)
        _push(job, task, pull, state, now, tests, proposal)


def _prove(job: PullJob, pull: PullRequest, tests: tuple[OfferedTest, ...]) -> Proposal:
    """A part of the tests is a file that nobody has run yet, and so is proven like a new head."""

    def work(request: Request, resources: Resources) -> RunResult:
        return job.services.pipeline.prove_again(request, tests, resources)

    try:
        result = run(job, pull, work, show_progress=False)
    except Superseded:
        raise LaterError(_MOVING) from None
    if result.outcome is not Outcome.PROPOSED or not result.proposal:
        raise RefusalError(replies.no_longer_holds(result))
    return result.proposal


def _push(
    job: PullJob,
    task: ApproveTask,
    pull: PullRequest,
    state: PullState,
    live: LiveReview,
    tests: tuple[OfferedTest, ...],
    proposal: Proposal,
) -> None:
    if job.is_shadow:
        return
    require_writer(job, task)
    files = tuple(TestFile(path=file.path, content=file.content) for file in proposal.files)
    commit = NewCommit(parent=proposal.head, message=proposal.message, files=files)
    state.push = Push(
        comment=task.comment,
        commit=commit,
        tests=len(proposal.tests),
        proven_on=proposal.head if proposal.head != live.result.head else "",
        series=live.series,
        numbers=tuple(test.number for test in tests),
        contents=proposal.tests,
    )
    job.save(state)
    try:
        pushed = job.writer.push(pull, commit)
    except (HeadMovedError, RefusedError) as error:
        state.push = None
        job.save(state)
        raise RefusalError(_refusal(job, error, proposal)) from None
    note_pushed(job, state, pushed)
    announce(job, pull, state, state.closures[-1])


def _refusal(job: PullJob, error: ForgeError, proposal: Proposal) -> str:
    cause = job.for_author(error)
    match error:
        case HeadMovedError():
            return replies.moved_during_push(cause)
        case ForkError():
            return replies.with_patch(replies.IN_A_FORK, proposal, room(job))
        case ProtectedBranchError():
            return replies.with_patch(replies.PROTECTED, proposal, room(job))
    return replies.with_patch(replies.push_refused(cause), proposal, room(job))
