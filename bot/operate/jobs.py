"""Listing, cancelling and retrying the service's work."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from fnmatch import fnmatchcase
from typing import Any

from pydantic import ValidationError

from bot.queue.dispatch import running_tasks
from bot.queue.intake import Intake
from bot.queue.tasks import (
    TASKS,
    CommandTask,
    PullTask,
    ReviewTask,
    SweepForge,
    Task,
    TaskId,
    UpkeepTask,
)
from bot.settings import Settings
from bot.store import Store
from bot.store.ended import ENDINGS
from gates.errors import UsageError

OWED = ("running", "waiting", "delayed")
STATES = (*OWED, *ENDINGS)
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


@dataclass(frozen=True)
class Job:
    task_id: str
    payload: bytes
    state: str
    at: datetime  # when it started, is due or ended
    cause: str

    @property
    def id(self) -> str:
        """Short, and free of the characters in a task's id that a shell would act on."""
        return hashlib.sha256(self.task_id.encode()).hexdigest()[:10]

    @property
    def task(self) -> Task | None:
        """None if a later Testwright wrote it."""
        with suppress(ValidationError):
            return TASKS.validate_json(self.payload)
        return None

    def describe(self) -> dict[str, Any]:
        task, place = self.task, TaskId.of(self.task_id)
        kind = task.kind if task else place.queue
        where = place.repository
        if task and not isinstance(task, SweepForge):
            where = task.repository.path
        return {
            "id": self.id,
            "state": self.state,
            "kind": task.command.name if isinstance(task, CommandTask) else kind,
            "repository": where,
            "number": task.number if isinstance(task, PullTask) else None,
            "time": self.at.isoformat(timespec="seconds"),
            "cause": self.cause,
        }


@dataclass(frozen=True)
class Selection:
    ids: Collection[str] = ()
    states: Collection[str] = ()
    since: datetime | None = None
    repository: str = ""

    def holds(self, job: Job) -> bool:
        return (
            (not self.ids or job.id in self.ids)
            and (not self.states or job.state in self.states)
            and (not self.since or job.at >= self.since)
            and (
                not self.repository
                or fnmatchcase(job.describe()["repository"].lower(), self.repository.lower())
            )
        )


def read_time(text: str, now: datetime) -> datetime:
    """`14:00` is the last time that this machine's clock showed it."""
    with suppress(ValueError, OverflowError):
        if span := re.fullmatch(r"(\d+)([mhd])", text):
            return now - timedelta(**{_UNITS[span[2]]: int(span[1])})
        if clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
            today = datetime.combine(now.date(), time(int(clock[1]), int(clock[2])))
            is_past = today.astimezone() <= now
            return (today if is_past else today - timedelta(days=1)).astimezone()
        return datetime.fromisoformat(text).astimezone()
    raise UsageError(f"{text!r} is no time. Write it as 14:00, 2027-01-31T14:00, 30m, 2h or 3d.")


class Jobs:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store, self._intake = store, Intake(settings, store)
        self._lease_seconds = settings.lease_seconds

    def find(self, selection: Selection) -> list[Job]:
        """Oldest first. A task that is owed again is listed as that, and not by its last ending."""
        if unknown := set(selection.states) - set(STATES):
            raise UsageError(f"There is no state {min(unknown)!r}. Use {', '.join(STATES)}.")
        ledger, running = self._store.ledger, running_tasks(self._store)
        found = {
            job.task_id: Job(
                job.task_id, job.payload.encode(), job.ending, _moment(job.at), job.cause
            )
            for job in self._store.ended.all()
        }
        owed, now = ledger.look_up([*running.union(ledger.waiting())]), ledger.now()
        for entry in owed:
            if entry.task_id in running:
                state, at = "running", entry.started or now
            else:
                at = entry.due or now
                state = "waiting" if at <= now else "delayed"
            found[entry.task_id] = Job(
                entry.task_id, entry.payload, state, _moment(at), entry.cause
            )
        if missing := set(selection.ids) - {job.id for job in found.values()}:
            raise UsageError(f"There is no job {min(missing)!r}. `testwright jobs` lists them.")
        return sorted(filter(selection.holds, found.values()), key=lambda job: job.at)

    def cancel(self, job: Job) -> str | None:
        """Returns why not, if it could not. Of a job that has ended, only the record changes."""
        if job.state == "cancelled":
            return "it is cancelled already"
        if job.state in OWED and not self._store.ledger.cancel(job.task_id):
            return "it has finished meanwhile"
        self._store.ended.add(job.task_id, job.payload, "cancelled", job.cause)
        task = job.task
        if job.state in OWED and isinstance(task, ReviewTask | CommandTask):
            notice = UpkeepTask(
                kind="tell_cancelled", repository=task.repository, number=task.number
            )
            if isinstance(task, CommandTask):
                notice = notice.model_copy(update={"comment": task.comment, "sender": task.author})
            # A push that is under way must have landed before we say what became of it.
            may_be_pushing = job.state == "running" and isinstance(task, CommandTask)
            self._intake.submit(notice, delay=self._lease_seconds if may_be_pushing else 0)
        return None

    def retry(self, job: Job) -> str | None:
        """Returns why not, if it could not."""
        task = job.task
        if job.state == "delayed":
            self._store.ledger.hurry(job.task_id)
            return None
        if job.state in OWED:
            return f"it is {job.state} already"
        if isinstance(task, CommandTask) and job.state != "abandoned":
            return "a command that was answered or cancelled must be sent again by a person"
        if isinstance(task, ReviewTask):
            again = UpkeepTask(kind="review_again", repository=task.repository, number=task.number)
            self._intake.submit(again)
        else:
            self._store.ledger.submit(job.task_id, job.payload.decode(), replace=False)
        self._store.ended.forget(job.task_id, *ENDINGS)
        return None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
