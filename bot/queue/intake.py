"""From an event to stored work. Nothing here talks to a forge, so a webhook is answered at once."""

import time
from fnmatch import fnmatchcase
from typing import Literal

from bot.forges.events import Event, PullChanged, RerunAsked
from bot.forges.values import Comment, Repository
from bot.queue.commands import read_command
from bot.queue.tasks import AnswerTask, CommandTask, RerunTask, ReviewTask, Task
from bot.settings import Settings
from bot.store import Store
from bot.store.keys import DAY

Receipt = Literal["queued", "repeat", "ignored"]

# As long as either forge lets a delivery be sent again.
_REMEMBER_SECONDS = 7 * DAY


class Intake:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def serves(self, repository: Repository) -> bool:
        patterns = [pattern.lower() for pattern in self._settings.allowed_repositories]
        path = repository.path.lower()
        return not patterns or any(
            fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in patterns
        )

    def accept(self, event: Event) -> Receipt:
        if not self.serves(event.repository):
            return "ignored"
        if isinstance(event, PullChanged):
            return self._accept_change(event)
        if isinstance(event, RerunAsked):
            return self._accept_rerun(event)
        return self.accept_comment(event.repository, event.number, event.comment)

    def accept_comment(self, repository: Repository, number: int, comment: Comment) -> Receipt:
        command = None if comment.edited or comment.author.is_bot else read_command(comment.body)
        if not command:
            return "ignored"
        task = AnswerTask(
            repository=repository,
            number=number,
            comment=comment.id,
            author=comment.author,
            command=command,
            written_at=comment.created_at.timestamp(),
            received_at=time.time(),
        )
        return "queued" if self.submit(task) else "repeat"

    def submit(
        self,
        task: Task,
        *,
        delay: float = 0,
        delivery: str = "",
        by_person: bool = False,
        replace: bool = True,
    ) -> bool:
        """A command is taken once for each comment, and anything else once for each delivery."""
        once = str(task.place) if isinstance(task, CommandTask) else delivery
        return self._store.ledger.submit(
            str(task.place),
            task.model_dump_json(),
            delay=delay,
            once=(once, _REMEMBER_SECONDS) if once else None,
            by_person=by_person,
            replace=replace,
        )

    def _accept_change(self, event: PullChanged) -> Receipt:
        task = ReviewTask(repository=event.repository, number=event.number, sender=event.sender)
        if not self.submit(
            task,
            delay=self._settings.debounce_seconds if event.action == "pushed" else 0,
            delivery=f"{task.pull}:{event.delivery}",
            by_person=not event.sender.is_bot,
        ):
            return "repeat"
        if event.action in ("opened", "pushed"):
            self._store.last_seen.note_head(task.pull, event.head)
        return "queued"

    def _accept_rerun(self, event: RerunAsked) -> Receipt:
        if event.sender.is_bot:
            return "ignored"
        task = RerunTask(
            repository=event.repository,
            head=event.head,
            sender=event.sender,
            received_at=time.time(),
        )
        return "queued" if self.submit(task, delivery=f"rerun:{event.delivery}") else "repeat"
