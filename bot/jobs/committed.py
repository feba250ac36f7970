"""Whether the tests that we committed are still on the branch. The record is locked."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from bot.forges.errors import RefusedError
from bot.forges.values import NewCommit, PullRequest
from bot.jobs import publishing
from bot.jobs.context import PullJob, marked
from bot.report import replies
from bot.store.pulls import Decision, PullState
from bot.values.proposal import OfferedTest
from bot.values.updates import TestUpdate
from gates.values import TestFile

Reader = Callable[[str], bytes | None]


def heads_behind(state: PullState, head: str) -> list[str]:
    """The head, and each earlier one from which it differs only by our own commits."""
    parents = {each.commit: each.pushed.parent for each in _kept(state) if each.pushed}
    heads = [head]
    while heads[-1] in parents:
        heads.append(parents.pop(heads[-1]))
    return heads


def is_on_branch(job: PullJob, pull: PullRequest, state: PullState, commit: str) -> bool:
    """That very commit. The branch itself is asked, since a pull request's head can lag."""
    if commit in heads_behind(state, pull.head):
        return True
    made = (each.pushed for each in _kept(state) if each.commit == commit)
    return any(pushed and job.forge.find_pushed(pull, pushed) == commit for pushed in made)


def take_back_dropped(job: PullJob, pull: PullRequest, state: PullState) -> None:
    """Offers again the tests of each commit that is gone and has left none of them behind.

    A rebase leaves the tests, and whoever deletes them on purpose leaves the commit.
    """
    if not pull.is_open:
        return
    read, at_the_tip = _reader(job, pull), heads_behind(state, pull.head)
    dropped = [
        each
        for each in _kept(state)
        if each.commit not in at_the_tip
        and not named_in(each.contents, read)
        and not any(_stands_in(update, read) for update in each.updates)
        and not is_on_branch(job, pull, state, each.commit)
    ]
    for decision in dropped:
        _take_back(job, state, decision)
    if dropped:
        publishing.refresh(job, pull, state)
        job.save(state)


def _take_back(job: PullJob, state: PullState, decision: Decision) -> None:
    ended = decision.model_copy(update={"is_dropped": True, "pushed": None, "contents": ()})
    state.closures = [ended if each is decision else each for each in state.closures]
    tests = {test.fingerprint: test for test in (*decision.contents, *state.earlier.tests)}
    state.earlier = state.earlier.model_copy(update={"tests": tuple(tests.values())})
    live, url = state.live, None
    if live and decision.commit in live.approved.values():
        left = {n: commit for n, commit in live.approved.items() if commit != decision.commit}
        state.live, url = live.model_copy(update={"approved": left}), live.url
    if live and decision.commit == live.updated:
        state.live, url = live.model_copy(update={"updated": ""}), live.url
    # An edit of the review would notify nobody.
    told = [post.name for post in job.posts() if post.kind == "dropped"]
    if not job.is_shadow and decision.comment not in told:
        with job.optional("telling of dropped tests"):
            text = replies.dropped(
                decision.tests, decision.commit, url, are_updates=bool(decision.updates)
            )
            job.writer.reply(job.number, marked(text, "dropped", decision.comment))


def complete_older_record(job: PullJob, pull: PullRequest, state: PullState) -> None:
    """Older records say how many tests a decision covered, but not which."""
    live = state.live
    if not live or not (proposal := live.result.proposal):
        return
    if (push := state.push) and not push.series:
        tests = named_in(live.tests, {file.path: file.content for file in push.commit.files}.get)
        numbers = tuple(test.number for test in tests)
        details = {"series": live.series, "numbers": numbers, "contents": tests}
        state.push = push.model_copy(update=details)
    if not (closure := live.closure):
        return
    if not closure.commit:
        state.live = live.model_copy(update={"closure": None, "rejected": live.shown})
        return
    tests = live.tests
    if closure.tests < len(tests):
        tests = named_in(tests, _reader(job, pull)) or tests
    files = tuple(TestFile(path=file.path, content=file.content) for file in proposal.files)
    parent = closure.proven_on or proposal.head
    pushed = NewCommit(parent=parent, message=proposal.message, files=files)
    whole = closure.model_copy(update={"pushed": pushed, "contents": tests})
    state.closures = [whole if each == closure else each for each in state.closures]
    approved = {test.number: closure.commit for test in tests}
    state.live = live.model_copy(update={"closure": None, "approved": approved})


def _kept(state: PullState) -> list[Decision]:
    return [decision for decision in state.closures if decision.pushed]


def _reader(job: PullJob, pull: PullRequest) -> Reader:
    @cache
    def read(path: str) -> bytes | None:
        try:
            return job.forge.read_file(path, pull.head)
        except RefusedError:
            # It is too large for the forge to hand out, so only the commit can tell.
            return None

    return read


def _stands_in(update: TestUpdate, read: Reader) -> bool:
    """Whatever its indentation and line endings."""
    content = (read(update.file) or b"").decode(errors="replace")
    before, after, whole = (
        f" {' '.join(text.split())} " for text in (update.before, update.after, content)
    )
    # An update may only take words away, and is then a part of the old test.
    return after in whole and (before not in whole or before in after)


def named_in(tests: Sequence[OfferedTest], read: Reader) -> tuple[OfferedTest, ...]:
    return tuple(test for test in tests if re.search(_name_pattern(test), read(test.file) or b""))


def _name_pattern(test: OfferedTest) -> bytes:
    """The longest part of its own name that reads the same in any quoting and encoding."""
    own = re.split(r"\[|\(?#\d", test.name)[0].rpartition("::")[2]
    plain = max(re.findall(r"\w+(?: \w+)*", own, re.ASCII), key=len, default="")
    return rf"\b{plain}\b".encode()
