"""What the bot needs of a forge. Every method may raise one of `bot.forges.errors`.

Nothing here repeats a write that may have happened. Tokens are minted and renewed as they are
needed, and the only wait is for a new one to take effect.
"""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Protocol

from bot.forges.errors import ForkError, ProtectedBranchError
from bot.forges.values import (
    AccessCheck,
    Activity,
    Checkout,
    Comment,
    CommitStatus,
    NewCommit,
    PullRequest,
    Reaction,
    Repository,
    User,
)
from gates.values import TestFile


class Forge(Protocol):
    """One repository."""

    max_body_bytes: int

    def identity(self) -> User:
        """The account that our posts and pushes come from."""

    def pull(self, number: int) -> PullRequest: ...

    def open_pulls(self, since: datetime | None = None) -> list[PullRequest]:
        """Those updated since then, most recently updated first."""

    def can_write(self, user: User) -> bool:
        """As of now. A failed lookup raises, and so is never a yes."""

    def read_file(self, path: str, commit: str | None = None) -> bytes | None:
        """From the default branch unless a commit is given. None if there is no such file."""

    def checkout(self, pull: PullRequest, folder: Path) -> Checkout:
        """Fetch into `folder`, which the caller removes. HeadMovedError if `pull` is stale."""

    def comments(self, number: int, since: datetime | None = None) -> list[Comment]:
        """By anyone, from all pages, oldest first."""

    def own_comments(self, number: int, marker: str) -> list[Comment]:
        """Our reviews, replies and inline remarks that hold `marker`, oldest first."""

    def post_review(self, pull: PullRequest, body: str) -> Comment: ...

    def reply(self, number: int, body: str) -> Comment: ...

    def edit(self, number: int, comment_id: str, body: str) -> None:
        """NotFoundError if someone deleted it."""

    def react(self, number: int, comment_id: str, reaction: Reaction) -> None:
        """Safe to repeat."""

    def post_inline(self, pull: PullRequest, path: str, line: int, body: str) -> Comment | None:
        """None where the forge allows no remark on that line."""

    def suggest(self, pull: PullRequest, file: TestFile, body: str) -> Comment | None:
        """One native suggestion that turns the head's file into `file`, or None if none can."""

    def set_status(self, head: str, status: CommitStatus) -> None:
        """Safe to repeat. Does nothing where a status could pass for CI or block a merge."""

    def mark_waiting(self, number: int, *, is_waiting: bool) -> None:
        """Safe to repeat. Shows that a review is queued, where `set_status` shows nothing."""

    def commit_refusal(self, pull: PullRequest) -> ForkError | ProtectedBranchError | None:
        """What `push` would raise, as far as reading can tell. A push rule may still refuse."""

    def push(self, pull: PullRequest, commit: NewCommit) -> str:
        """Add the commit, only if the branch is still at its parent, and return its hash.

        Safe to repeat: a commit that is already there is found and returned.
        Raises HeadMovedError, ForkError, ProtectedBranchError or another RefusedError.
        """

    def find_pushed(self, pull: PullRequest, commit: NewCommit) -> str | None:
        """The hash of this very commit, if an earlier `push` put it on the branch."""


class Host(Protocol):
    """One forge, with the operator's credentials for it."""

    def activity(self, since: datetime, serves: Callable[[Repository], bool]) -> Activity:
        """Of the repositories that the bot was installed on or made a member of, in few requests.

        One with no update since then may be left out. So is one that refuses us, with a log line.
        """

    def open(self, repository: Repository) -> Forge:
        """Makes no request."""

    def check_access(self) -> list[AccessCheck]:
        """Credentials and permissions, by reading only. Reports failures instead of raising."""
