"""Ending the live review, by a commit or by a rejection. Called with the record locked."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.forges.values import PullRequest
from bot.jobs import publishing
from bot.jobs.context import PullJob
from bot.queue.tasks import CommandTask, ReviewTask
from bot.report import replies
from bot.store.pulls import Decision, LiveReview, PullState

_CLOSURES_REMEMBERED = 20


class RefusalError(Exception):
    """Its text is the reply to the command."""


@contextmanager
def settled(job: PullJob) -> Iterator[tuple[PullRequest, PullState]]:
    """The pull request and its locked record, with whatever a dead worker left half done, done."""
    with job.editing() as state:
        pull = job.forge.pull(job.number)
        if state.push and pull.head != state.push.commit.parent:
            if commit := job.forge.find_pushed(pull, state.push.commit):
                note_pushed(job, state, commit)
            state.push = None
        publishing.finish(job, pull, state)
        yield pull, state


def review_meant(job: PullJob, task: CommandTask, state: PullState) -> LiveReview:
    """The open offer that the command's writer had above their comment."""
    live = state.live
    if not live or not live.tests:
        if state.was_unverified:
            raise RefusalError(replies.UNVERIFIED)
        coming = ReviewTask(repository=task.repository, number=task.number).place
        is_coming = job.store.ledger.owes(str(coming))
        raise RefusalError(replies.NOT_READY if is_coming else replies.NO_PROPOSAL)
    if task.written_at < live.posted_at.timestamp():
        raise RefusalError(replies.OLDER_THAN_REVIEW)
    if live.closure and live.closure.commit:
        raise RefusalError(replies.already_committed(live.closure.commit))
    if live.closure:
        raise RefusalError(replies.ALREADY_REJECTED)
    return live


def closed_by(state: PullState, comment: str) -> Decision | None:
    return next((closure for closure in state.closures if closure.comment == comment), None)


def note_pushed(job: PullJob, state: PullState, commit: str) -> None:
    if push := state.push:
        state.push = None
        closure = Decision(
            verdict="approved",
            comment=push.comment,
            tests=push.tests,
            commit=commit,
            proven_on=push.proven_on,
        )
        close(job, state, closure)


def close(job: PullJob, state: PullState, closure: Decision) -> None:
    state.closures = [*state.closures, closure][-_CLOSURES_REMEMBERED:]
    state.earlier = state.earlier.model_copy(update={"tests": ()})
    if state.live:
        state.live = state.live.model_copy(update={"closure": closure})
    job.store.usage.count_tests(
        job.repository.key, closure.verdict, closure.tests, f"{job.key}:{closure.comment}"
    )
    job.save(state)


def announce(job: PullJob, state: PullState, closure: Decision) -> None:
    if closure.commit:
        text = replies.committed(closure.tests, closure.commit, proven_on=closure.proven_on)
    else:
        text = replies.rejected(closure.tests)
    job.answer(closure.comment, text, "done")
    publishing.retire(job, state.live, job.posts())
