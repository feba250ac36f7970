"""What a webhook tells us. Events may be late, repeated or out of order: read the state again."""

from typing import Annotated, Literal

from pydantic import Field

from bot.forges.values import Comment, Repository, User
from gates.values import Frozen

PullAction = Literal["opened", "pushed", "ready", "retargeted", "drafted", "closed"]


class _Event(Frozen):
    version: Literal[1] = 1
    delivery: str  # the same when the forge sends it again
    repository: Repository


class PullChanged(_Event):
    kind: Literal["pull"] = "pull"
    number: int
    action: PullAction  # reopening is `opened`, and merging is `closed`
    head: str
    sender: User


class Commented(_Event):
    """A new comment by anyone, ourselves included. An edit is no event."""

    kind: Literal["comment"] = "comment"
    number: int
    comment: Comment


class RerunAsked(_Event):
    kind: Literal["rerun"] = "rerun"
    head: str
    sender: User


Event = Annotated[PullChanged | Commented | RerunAsked, Field(discriminator="kind")]
