"""What we remember of one pull request: one signed record, edited under a lock."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal, cast

from pydantic import BaseModel, Field
from redis import Redis

from bot.forges.values import NewCommit
from bot.store.keys import key
from bot.store.ledger import Lease, LeaseLost
from bot.store.signing import Signer
from bot.values.proposal import OfferedTest
from bot.values.results import Answer, RunResult
from bot.values.updates import TestUpdate
from gates.values import Frozen

# The lock lasts as long as its holder's lease, so a dead worker's lock needs no timer of its own.
_LOCK = """
if redis.call('HGET', KEYS[2], ARGV[1]) ~= ARGV[2] then return -1 end
local task, token = unpack(redis.call('HMGET', KEYS[1], 'task', 'token'))
if token and token ~= ARGV[2] and redis.call('HGET', KEYS[2], task) == token then return 0 end
redis.call('HSET', KEYS[1], 'task', ARGV[1], 'token', ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return 1
"""
_UNLOCK = "if redis.call('HGET', KEYS[1], 'token') == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_SAVE = """
if redis.call('HGET', KEYS[2], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[3], 'EX', ARGV[4])
return 1
"""


class Ask(Frozen):
    """A writer's `/generate-tests` that has no answer yet."""

    comment: str
    guidance: str
    head: str


class Earlier(Frozen):
    """What the last finished run found, so that the same edits are not paid for twice."""

    tests: tuple[OfferedTest, ...] = ()  # those still on offer
    result: RunResult | None = None  # without its proposal and its candidates


class Publication(Frozen):
    """A result on its way to the forge. Whoever finds it here finishes posting it."""

    result: RunResult
    series: str | None  # names the review to post or edit; None when there is nothing to say
    is_new: bool
    asks: tuple[Ask, ...]
    is_setback: bool = False  # the run did not finish, so the live review stays and tells of it
    can_commit: bool = True


class Decision(Frozen):
    verdict: Literal["approved", "rejected"]
    comment: str  # the command that made it
    tests: int
    commit: str = ""
    proven_on: str = ""  # the head, if it was not the one reviewed
    pushed: NewCommit | None = None
    contents: tuple[OfferedTest, ...] = ()  # as they are named and placed in the commit
    updates: tuple[TestUpdate, ...] = ()  # if the commit edits tests, and adds none
    is_dropped: bool = False  # a force-push has taken the commit and its tests off the branch


class LiveReview(Frozen):
    series: str  # the same through edits in place, which never change what is on offer
    url: str
    posted_at: datetime  # by the forge's clock
    result: RunResult
    shown: tuple[int, ...]
    can_commit: bool = True
    approved: dict[int, str] = Field(default_factory=dict)  # commits, by the tests' numbers
    rejected: tuple[int, ...] = ()
    shows_updates: bool = False
    updated: str = ""  # the commit of its updates
    setback: RunResult | None = None  # a later run, which did not finish
    closure: Decision | None = None  # an older record's one decision, in place of the numbers

    @property
    def tests(self) -> tuple[OfferedTest, ...]:
        offered = self.result.proposal.tests if self.result.proposal else ()
        return tuple(test for test in offered if test.number in self.shown)

    @property
    def on_offer(self) -> tuple[OfferedTest, ...]:
        decided = self.shown if self.closure else (*self.approved, *self.rejected)
        return tuple(test for test in self.tests if test.number not in decided)

    @property
    def updates_on_offer(self) -> tuple[TestUpdate, ...]:
        return self.result.updates if self.shows_updates and not self.updated else ()

    @property
    def is_decided(self) -> bool:
        return bool(self.tests) and not self.on_offer


class Push(Frozen):
    """Written before pushing, so that a commit whose answer was lost is still known as ours."""

    comment: str
    commit: NewCommit
    tests: int
    proven_on: str
    series: str = ""
    numbers: tuple[int, ...] = ()  # in that review
    contents: tuple[OfferedTest, ...] = ()
    updates: tuple[TestUpdate, ...] = ()


class Retry(Frozen):
    """The last run met an outage or a cap, and is to be repeated."""

    count: int  # of the repetitions so far
    guidance: str
    is_due: bool = False


class PullState(BaseModel):
    version: Literal[1] = 1
    reviewed: str = ""  # the head and target branch of the last finished run
    checking: str = ""  # the head whose check still says that it is running
    runs_without_person: int = 0
    asks: list[Ask] = Field(default_factory=list)
    taken: list[str] = Field(default_factory=list)  # comments that became asks, answered or not
    earlier: Earlier = Earlier()
    publication: Publication | None = None
    live: LiveReview | None = None
    push: Push | None = None
    retry: Retry | None = None
    closures: list[Decision] = Field(default_factory=list)
    declined: list[str] = Field(default_factory=list)
    objections: list[str] = Field(default_factory=list)
    # A finding keeps its number for good, so that no edit of a review changes what an answer means.
    finding_numbers: dict[str, int] = Field(default_factory=dict)
    fixed_findings: list[int] = Field(default_factory=list)  # those that were counted as fixed
    answers: list[Answer] = Field(default_factory=list)  # the latest to each finding
    has_new_answers: bool = False  # no run has been given them yet
    was_unverified: bool = False  # an earlier record failed its signature, and was dropped


class Pulls:
    def __init__(self, redis: Redis, signer: Signer, seconds: int) -> None:
        self._redis, self._signer, self._seconds = redis, signer, seconds
        self._lock, self._unlock, self._save = map(redis.register_script, (_LOCK, _UNLOCK, _SAVE))

    def load(self, pull: str) -> PullState:
        sealed = cast(bytes | None, self._redis.get(key("pull", pull)))
        if sealed is None:
            return PullState()
        content = self._signer.unseal(pull, sealed)
        if content is None:
            return PullState(was_unverified=True)
        return PullState.model_validate_json(zlib.decompress(content))

    def save(self, pull: str, state: PullState, lease: Lease) -> None:
        sealed = self._signer.seal(pull, zlib.compress(state.model_dump_json().encode()))
        keys = [key("pull", pull), key("holders")]
        if not self._save(keys=keys, args=[lease.task_id, lease.token, sealed, self._seconds]):
            raise LeaseLost

    @contextmanager
    def locked(self, pull: str, lease: Lease) -> Iterator[None]:
        keys = [key("lock", pull), key("holders")]
        while not (got := self._lock(keys=keys, args=[lease.task_id, lease.token, self._seconds])):
            time.sleep(0.05)
        if got < 0:
            raise LeaseLost
        try:
            yield
        finally:
            self._unlock(keys=keys[:1], args=[lease.token])
