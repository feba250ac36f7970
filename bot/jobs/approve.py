"""The approval job: the reviewed tests become one commit on the head that they were proven on."""

from dataclasses import dataclass

from bot.forges.errors import (
    ForgeError,
    ForkError,
    HeadMovedError,
    ProtectedBranchError,
    RefusedError,
)
from bot.forges.values import NewCommit, PullRequest
from bot.jobs.answer import require_writer
from bot.jobs.closing import (
    RefusalError,
    announce,
    closed_by,
    note_pushed,
    settled,
    tests_meant,
    updates_meant,
)
from bot.jobs.committed import heads_behind
from bot.jobs.context import PullJob
from bot.jobs.policy import anyone_may_have_pushed
from bot.jobs.publishing import edits_of, room
from bot.jobs.running import run
from bot.queue.job_try import LaterError, Superseded
from bot.queue.tasks import ApproveTask
from bot.report import replies
from bot.store.pulls import LiveReview, PullState, Push
from bot.values.proposal import OfferedTest, Proposal
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from bot.values.updates import TestUpdate, UpdateProposal, count_tests
from gates.values import TestFile

_MOVING = "The branch kept moving while the tests were being proven on it."


@dataclass(frozen=True)
class _Choice:
    """What a command approves of a review: new tests or updates, and never both."""

    live: LiveReview
    tests: tuple[OfferedTest, ...] = ()
    updates: tuple[TestUpdate, ...] = ()

    def proposal_in(self, result: RunResult) -> Proposal | UpdateProposal | None:
        if self.updates:
            are_the_same = edits_of(result.updates) == edits_of(self.updates)
            return result.update_proposal if are_the_same else None
        return result.proposal if result.outcome is Outcome.PROPOSED else None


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
        choice = _choose(job, task, pull, state)
        live = choice.live
        reviews = [post.name for post in posts if post.kind == "review"]
        if reviews[-1:] not in ([], [live.series]):
            raise RefusalError(replies.OLDER_THAN_REVIEW)
        proposal = choice.proposal_in(live.result)
        is_whole = not isinstance(proposal, Proposal) or proposal.tests == choice.tests
        if proposal and proposal.head == pull.head and is_whole:
            _push(job, task, pull, state, choice, proposal)
            return
        is_moved = live.result.head not in heads_behind(state, pull.head)
        if is_moved and anyone_may_have_pushed(job, pull):
            raise RefusalError(replies.MOVED_AND_UNTRUSTED)
    proposal = _prove(job, pull, choice)
    with settled(job) as (pull, state):
        now = _choose(job, task, pull, state)
        if now.live.series != live.series:
            raise RefusalError(replies.OLDER_THAN_REVIEW)
        if pull.head != proposal.head or len(now.tests) != len(choice.tests):
            raise LaterError(_MOVING)
        _push(job, task, pull, state, now, proposal)


def _choose(job: PullJob, task: ApproveTask, pull: PullRequest, state: PullState) -> _Choice:
    if task.command.name == "updates":
        live, updates = updates_meant(job, task, pull, state)
        return _Choice(live, updates=updates)
    live, tests = tests_meant(job, task, pull, state)
    return _Choice(live, tests=tests)


def _prove(job: PullJob, pull: PullRequest, choice: _Choice) -> Proposal | UpdateProposal:
    """A part of the tests is a file that nobody has run yet, and so is proven like a new head."""
    pipeline = job.services.pipeline

    def work(request: Request, resources: Resources) -> RunResult:
        if choice.updates:
            return pipeline.prove_updates_again(request, choice.updates, resources)
        return pipeline.prove_again(request, choice.tests, resources)

    try:
        result = run(job, pull, work, show_progress=False)
    except Superseded:
        raise LaterError(_MOVING) from None
    if proposal := choice.proposal_in(result):
        return proposal
    raise RefusalError(replies.no_longer_holds(result, are_updates=bool(choice.updates)))


def _push(
    job: PullJob,
    task: ApproveTask,
    pull: PullRequest,
    state: PullState,
    choice: _Choice,
    proposal: Proposal | UpdateProposal,
) -> None:
    if job.is_shadow:
        return
    require_writer(job, task)
    files = tuple(TestFile(path=file.path, content=file.content) for file in proposal.files)
    commit = NewCommit(parent=proposal.head, message=proposal.message, files=files)
    added = proposal.tests if isinstance(proposal, Proposal) else ()
    state.push = Push(
        comment=task.comment,
        commit=commit,
        tests=len(added) or count_tests(choice.updates),
        proven_on=proposal.head if proposal.head != choice.live.result.head else "",
        series=choice.live.series,
        numbers=tuple(test.number for test in choice.tests),
        contents=added,
        updates=choice.updates,
    )
    job.save(state)
    try:
        pushed = job.writer.push(pull, commit)
    except (HeadMovedError, RefusedError) as error:
        state.push = None
        job.save(state)
        raise RefusalError(_refusal(job, task, error, proposal)) from None
    note_pushed(job, state, pushed)
    announce(job, pull, state, state.closures[-1])


def _refusal(
    job: PullJob, task: ApproveTask, error: ForgeError, proposal: Proposal | UpdateProposal
) -> str:
    cause = job.for_author(error)
    match error:
        case HeadMovedError():
            return replies.moved_during_push(task.command.name, cause)
        case ForkError():
            return replies.with_patch(replies.IN_A_FORK, proposal, room(job))
        case ProtectedBranchError():
            return replies.with_patch(replies.PROTECTED, proposal, room(job))
    return replies.with_patch(replies.push_refused(cause), proposal, room(job))
