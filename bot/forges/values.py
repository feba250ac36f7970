"""What we know of a forge's things, in the same words for every forge."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from gates.errors import ExplainedError
from gates.values import Frozen, TestFile

Reaction = Literal["seen", "done", "refused"]


class Repository(Frozen):
    forge: str  # a key of `open_hosts`
    id: int
    path: str  # owner/name; groups may nest
    installation: int | None = None

    @property
    def key(self) -> str:
        """Survives a rename."""
        return f"{self.forge}-{self.id}"


Activity = dict[Repository, datetime]  # when an open pull request was last updated in each


class User(Frozen):
    id: int
    login: str
    is_bot: bool = False  # as far as the forge shows; compare with `identity()` to know our own


class PullRequest(Frozen):
    number: int
    title: str
    description: str
    author: User
    is_open: bool
    is_draft: bool
    is_fork: bool
    labels: tuple[str, ...]
    head: str  # a commit
    head_branch: str
    base_branch: str
    head_ref: str  # fetches the head from the base repository, for forks too
    url: str
    updated_at: datetime


class Comment(Frozen):
    """Anything written on a pull request: a review, a reply or a remark on a line."""

    id: str  # opaque, and unique within the repository
    author: User
    body: str
    created_at: datetime  # by the forge's clock, which may count whole seconds
    edited: bool = False
    url: str = ""


class Checkout(Frozen):
    """A bare repository without credentials, and three commits in it."""

    repo: Path
    head: str
    base: str  # the target branch now; its history reaches the merge base
    trusted: str  # the default branch now


class NewCommit(Frozen):
    parent: str
    message: str
    files: tuple[TestFile, ...]


class CommitStatus(Frozen):
    """No state fails a pull request. Only `success` is green."""

    state: Literal["queued", "running", "success", "neutral"]
    title: str
    summary: str = ""  # Markdown


class AccessCheck(Frozen):
    name: str
    ok: bool
    detail: str
    fix: str = ""

    @classmethod
    def of(cls, name: str, *, ok: bool, detail: str, fix: str) -> "AccessCheck":
        return cls(name=name, ok=ok, detail=detail, fix="" if ok else fix)

    @classmethod
    def failed(cls, name: str, error: ExplainedError, fix: str) -> "AccessCheck":
        """`fix` serves where the error has no advice of its own."""
        return cls(name=name, ok=False, detail=error.for_author, fix=error.operator_advice or fix)
