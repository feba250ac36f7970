"""The kinds of work, as they are stored. A job reads the pull request afresh when it starts."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from bot.forges.values import Repository, User
from bot.queue.commands import CommentCommand
from gates.values import Frozen

QUEUES = ("commands", "approvals", "reviews", "sweeps", "upkeep")
COMMANDS, APPROVALS, REVIEWS, SWEEPS, UPKEEP = QUEUES


class TaskId(NamedTuple):
    """The parts of a task's id. Events with the same place fold into one task."""

    queue: str
    repository: str = ""
    number: str = ""
    name: str = ""

    @classmethod
    def of(cls, task_id: str) -> "TaskId":
        return cls(*task_id.split("|", 3))

    def __str__(self) -> str:
        return "|".join(self)


class _Task(Frozen):
    version: Literal[1] = 1


class PullTask(_Task):
    repository: Repository
    number: int

    @property
    def pull(self) -> str:
        return f"{self.repository.key}/{self.number}"


class ReviewTask(PullTask):
    """Bring the review in line with the pull request, whatever has happened to it."""

    kind: Literal["review"] = "review"
    sender: User | None = None  # of the latest event; None after a sweep or a command

    @property
    def place(self) -> TaskId:
        return TaskId(REVIEWS, self.repository.key, str(self.number))


class CommandTask(PullTask):
    queue: ClassVar[str]

    comment: str
    author: User
    command: CommentCommand
    written_at: float  # by the forge's clock
    received_at: float

    @property
    def place(self) -> TaskId:
        return TaskId(self.queue, self.repository.key, str(self.number), self.comment)


class AnswerTask(CommandTask):
    queue = COMMANDS
    kind: Literal["answer"] = "answer"


class ApproveTask(CommandTask):
    queue = APPROVALS
    kind: Literal["approve"] = "approve"


class UpkeepTask(PullTask):
    """Quick work about another job, which must not wait for a review worker."""

    kind: Literal["show_queued", "tell_cancelled", "review_again"]
    sender: User | None = None  # as in the review's task, or the writer of the command
    comment: str = ""  # if the other job is a command

    @property
    def place(self) -> TaskId:
        return TaskId(UPKEEP, self.repository.key, str(self.number), self.kind + self.comment)


class RerunTask(_Task):
    """A press of a check's Re-run button, which names a commit and no pull request."""

    kind: Literal["rerun"] = "rerun"
    repository: Repository
    head: str
    sender: User
    received_at: float

    @property
    def place(self) -> TaskId:
        return TaskId(COMMANDS, self.repository.key, self.head, str(self.sender.id))


class SweepForge(_Task):
    kind: Literal["sweep_forge"] = "sweep_forge"
    forge: str

    @property
    def place(self) -> TaskId:
        return TaskId(SWEEPS, self.forge)


class SweepRepository(_Task):
    kind: Literal["sweep_repository"] = "sweep_repository"
    repository: Repository

    @property
    def place(self) -> TaskId:
        return TaskId(SWEEPS, self.repository.key)


Task = ReviewTask | AnswerTask | ApproveTask | UpkeepTask | RerunTask | SweepForge | SweepRepository
TASKS: TypeAdapter[Task] = TypeAdapter(Annotated[Task, Field(discriminator="kind")])
