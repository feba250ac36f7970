"""Deciding on the live review's tests, by a commit or a rejection. The record is locked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bot.forges.values import PullRequest
from bot.jobs import findings, publishing
from bot.jobs.committed import complete_older_record, is_on_branch, take_back_dropped
from bot.jobs.context import PullJob
from bot.queue.tasks import CommandTask, ReviewTask
from bot.report import replies
from bot.store.pulls import Decision, LiveReview, PullState
from bot.store.usage import TestFate
from bot.values.proposal import OfferedTest
from bot.values.updates import TestUpdate

_CLOSURES_REMEMBERED = 20


class RefusalError(Exception):
    """Its text is the reply to the command."""


@contextmanager
def settled(job: PullJob) -> Iterator[tuple[PullRequest, PullState]]:
    """The pull request, and its locked record brought in line with the branch.

    Whatever a dead worker left half done is done first.
    """
    with job.editing() as state:
        pull = job.forge.pull(job.number)
        complete_older_record(job, pull, state)
        findings.number_older_record(job, state)
        if state.push and pull.head != state.push.commit.parent:
            if commit := job.forge.find_pushed(pull, state.push.commit):
                note_pushed(job, state, commit)
            state.push = None
        publishing.finish(job, pull, state)
        take_back_dropped(job, pull, state)
        yield pull, state


def tests_meant(
    job: PullJob, task: CommandTask, pull: PullRequest, state: PullState
) -> tuple[LiveReview, tuple[OfferedTest, ...]]:
    """The review that the command's writer had above their comment, and its undecided tests."""
    live = state.live
    if live and not live.on_offer and live.updates_on_offer and not task.command.numbers:
        raise RefusalError(replies.ONLY_UPDATES)
    if not live or not live.tests:
        raise RefusalError(_why_no_offer(job, task, state))
    if task.written_at < live.posted_at.timestamp():
        raise RefusalError(replies.OLDER_THAN_REVIEW)
    numbers = task.command.numbers or live.shown
    if unknown := [number for number in numbers if number not in live.shown]:
        raise RefusalError(replies.unknown_numbers(unknown, live.shown))
    if tests := tuple(test for test in live.on_offer if test.number in numbers):
        return live, tests
    if rejected := [number for number in numbers if number in live.rejected]:
        raise RefusalError(replies.already_rejected(rejected if live.approved else ()))
    commits = list(dict.fromkeys(live.approved[number] for number in numbers))
    are_there = all(is_on_branch(job, pull, state, commit) for commit in commits)
    raise RefusalError(replies.already_committed(commits) if are_there else replies.REWRITTEN)


def updates_meant(
    job: PullJob, task: CommandTask, pull: PullRequest, state: PullState
) -> tuple[LiveReview, tuple[TestUpdate, ...]]:
    """As `tests_meant`, for the updates, which are approved all together."""
    live = state.live
    if not live:
        raise RefusalError(_why_no_offer(job, task, state))
    if not live.shows_updates:
        raise RefusalError(replies.NO_UPDATES)
    if task.written_at < live.posted_at.timestamp():
        raise RefusalError(replies.OLDER_THAN_REVIEW)
    if live.updated:
        is_there = is_on_branch(job, pull, state, live.updated)
        raise RefusalError(replies.already_updated(live.updated if is_there else None))
    return live, live.updates_on_offer


def _why_no_offer(job: PullJob, task: CommandTask, state: PullState) -> str:
    has_expired = not state.live and publishing.mark_expired(job)
    if state.was_unverified:
        return replies.UNVERIFIED
    if has_expired:
        return replies.EXPIRED
    coming = ReviewTask(repository=task.repository, number=task.number).place
    return replies.NOT_READY if job.store.ledger.owes(str(coming)) else replies.NO_PROPOSAL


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
            pushed=push.commit,
            contents=push.contents,
            updates=push.updates,
        )
        is_live = state.live and state.live.series == push.series
        if state.live and is_live and push.updates:
            state.live = state.live.model_copy(update={"updated": commit})
        decide(job, state, closure, push.numbers if is_live else ())


def decide(job: PullJob, state: PullState, closure: Decision, numbers: Sequence[int]) -> None:
    """Takes the live review's tests with these numbers off offer."""
    state.closures = [*state.closures, closure][-_CLOSURES_REMEMBERED:]
    decided = list(closure.contents)
    if live := state.live:
        decided += [test for test in live.tests if test.number in numbers]
        approved = {"approved": live.approved | dict.fromkeys(numbers, closure.commit)}
        rejected = {"rejected": (*live.rejected, *numbers)}
        state.live = live.model_copy(update=approved if closure.commit else rejected)
    gone = {test.fingerprint for test in decided}
    left = tuple(test for test in state.earlier.tests if test.fingerprint not in gone)
    state.earlier = state.earlier.model_copy(update={"tests": left})
    fate: TestFate = "updated" if closure.updates else closure.verdict
    occasion = f"{job.key}:{closure.comment}"
    job.store.usage.count_tests(job.repository.key, fate, closure.tests, occasion)
    job.save(state)


def announce(job: PullJob, pull: PullRequest, state: PullState, closure: Decision) -> None:
    if closure.commit:
        text = replies.committed(
            closure.tests,
            closure.commit,
            proven_on=closure.proven_on,
            is_dropped=closure.is_dropped,
            are_updates=bool(closure.updates),
        )
    else:
        text = replies.rejected(closure.tests)
    job.answer(closure.comment, text, "done")
    publishing.refresh(job, pull, state)
