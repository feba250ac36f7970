"""The part of a Forge that is the same everywhere, because git or our own rules decide it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from bot.forges.anchors import FileDiff, Replacement, replacements
from bot.forges.commits import find_commit
from bot.forges.errors import (
    ForkError,
    HeadMovedError,
    NotFoundError,
    ProtectedBranchError,
    RefusedError,
    TransientError,
)
from bot.forges.protocol import Forge
from bot.forges.remote import MissingRefError, Remote, clean_repository
from bot.forges.values import Checkout, Comment, NewCommit, PullRequest
from gates.values import TestFile

EMOJI = {"seen": "eyes", "done": "rocket", "refused": "confused"}
_SEARCHED_COMMITS = 100
_IN_A_FORK = "The branch is in a fork, where Testwright does not push."
_PROTECTED = "The branch is protected."


class BaseForge(Forge, ABC):
    @abstractmethod
    def _remote(self) -> Remote: ...

    @abstractmethod
    def _branch(self, name: str) -> tuple[str, bool]:
        """Its tip, and whether some writers may not push to it. Raises NotFoundError."""

    @abstractmethod
    def _commit(self, pull: PullRequest, commit: NewCommit) -> str:
        """The compare-and-swap itself."""

    @abstractmethod
    def _file_diff(self, pull: PullRequest, path: str) -> FileDiff | None: ...

    @abstractmethod
    def _remark(self, pull: PullRequest, diff: FileDiff, line: int, body: str) -> Comment | None:
        pass

    @abstractmethod
    def _suggest(
        self, pull: PullRequest, diff: FileDiff, change: Replacement, body: str
    ) -> Comment | None: ...

    def checkout(self, pull: PullRequest, folder: Path) -> Checkout:
        try:
            checkout = self._remote().fetch_pull(pull, folder)
            if checkout.head == pull.head:
                return checkout
        except MissingRefError as error:
            if pull.head_ref not in str(error):
                raise
        if self.pull(pull.number).head != pull.head:
            raise HeadMovedError("The pull request has a newer head.")
        # Forges update this ref in the background, a moment after a push.
        raise TransientError(f"{pull.head_ref} is not yet at {pull.head[:7]}.", retry_after=5)

    def post_inline(self, pull: PullRequest, path: str, line: int, body: str) -> Comment | None:
        diff = self._file_diff(pull, path)
        if diff is None or line not in diff.lines:
            return None
        try:
            return self._remark(pull, diff, line, body)
        except RefusedError:
            return None

    def suggest(self, pull: PullRequest, file: TestFile, body: str) -> Comment | None:
        diff = self._file_diff(pull, file.path)
        if diff is None or not diff.hunks:
            return None
        try:
            for change in replacements(self.read_file(file.path, pull.head) or b"", file.content):
                if comment := self._suggest(pull, diff, change, body):
                    return comment
        except RefusedError:
            return None
        return None

    def commit_refusal(self, pull: PullRequest) -> ForkError | ProtectedBranchError | None:
        if pull.is_fork:
            return ForkError(_IN_A_FORK)
        try:
            _, is_restricted = self._branch(pull.head_branch)
        except NotFoundError:  # deleting the branch closes the pull request
            return None
        return ProtectedBranchError(_PROTECTED) if is_restricted else None

    def push(self, pull: PullRequest, commit: NewCommit) -> str:
        if pull.is_fork:
            raise ForkError(_IN_A_FORK)
        try:
            self._require_pushable(pull, commit)
            return self._commit_or_explain(pull, commit)
        except HeadMovedError:
            if earlier := self.find_pushed(pull, commit):
                return earlier
            raise

    def find_pushed(self, pull: PullRequest, commit: NewCommit) -> str | None:
        if pull.is_fork:
            return None
        with clean_repository() as repo:
            tip = self._remote().fetch_branch(repo, pull.head_branch, _SEARCHED_COMMITS)
            return find_commit(repo, tip, commit) if tip else None

    def _commit_or_explain(self, pull: PullRequest, commit: NewCommit) -> str:
        try:
            return self._commit(pull, commit)
        except (RefusedError, NotFoundError):
            # A race lost inside the forge reads like any refusal, so look at the branch again.
            self._require_pushable(pull, commit)
            raise

    def _require_pushable(self, pull: PullRequest, commit: NewCommit) -> None:
        try:
            tip, is_restricted = self._branch(pull.head_branch)
        except NotFoundError:
            raise HeadMovedError("The branch was deleted.") from None
        if tip != commit.parent:
            raise HeadMovedError(f"The branch is at {tip[:7]}, not {commit.parent[:7]}.")
        if not pull.is_open:
            raise RefusedError("The pull request is closed.")
        # We may hold a right to push there that the person who approved does not.
        if is_restricted:
            raise ProtectedBranchError(_PROTECTED)

    def _ours(self, comments: Iterable[Comment], marker: str) -> list[Comment]:
        me = self.identity().id
        return in_order(one for one in comments if one.author.id == me and marker in one.body)


def in_order(comments: Iterable[Comment], since: datetime | None = None) -> list[Comment]:
    recent = (one for one in comments if since is None or one.created_at >= since)
    return sorted(recent, key=lambda comment: comment.created_at)
