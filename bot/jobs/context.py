"""What a job works with."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import structlog

from bot.forges.errors import ForgeError, TransientError
from bot.forges.protocol import Forge, Host
from bot.forges.values import Comment, CommitStatus, Reaction, Repository
from bot.queue.intake import Intake
from bot.queue.job_try import JobTry, LaterError
from bot.queue.tasks import PullTask
from bot.runs.redact import Redactor
from bot.settings import Settings
from bot.settings.intended_mode import intended_mode
from bot.settings.repository import CONFIG_FILE, RepoConfig, parse_config
from bot.store import Store
from bot.store.pulls import PullState
from bot.values.proposal import OfferedTest
from bot.values.request import Request, Resources
from bot.values.results import RunResult
from bot.values.updates import TestUpdate
from gates.errors import ExplainedError, UsageError

MARKER_BYTES = 200
MAX_FAILURES = 10
# A job's failures are counted together, so a write that comes late needs a higher bound.
_TRIES_FOR_EXTRAS = 3
_TRIES_FOR_LAST_STATUS = 6
_MARKER = "<!-- testwright:"
_OWN_MARKER = re.compile(rf"{_MARKER}(\w+) (\S+) -->")

log = structlog.get_logger("job")


@dataclass(frozen=True)
class Pipeline:
    review: Callable[[Request, Resources], RunResult]
    prove_again: Callable[[Request, Sequence[OfferedTest], Resources], RunResult]
    prove_updates_again: Callable[[Request, Sequence[TestUpdate], Resources], RunResult]


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    hosts: Mapping[str, Host]
    pipeline: Pipeline
    keep_state: bool = False

    @property
    def intake(self) -> Intake:
        return Intake(self.settings, self.store)

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise LaterError(f"This worker has no credentials for {name}.")
        return self.hosts[name]

    def forge(self, repository: Repository) -> Forge:
        return self.host(repository.forge).open(repository)


@dataclass(frozen=True)
class Post:
    """One of our own posts, known by its author and its marker."""

    kind: str
    name: str
    comment: Comment


def marker(kind: str, name: str) -> str:
    return f"{_MARKER}{kind} {name} -->"


def marked(body: str, kind: str, name: str) -> str:
    return f"{body.rstrip()}\n\n{marker(kind, name)}"


class PullJob:
    """A job on one pull request."""

    def __init__(self, services: Services, job_try: JobTry, task: PullTask) -> None:
        self.services, self.job_try = services, job_try
        self.settings, self.store = services.settings, services.store
        self.repository, self.number, self.key = task.repository, task.number, task.pull
        self.forge = services.forge(task.repository)
        self.redactor = Redactor(self.settings.secrets())

    @property
    def writer(self) -> Forge:
        """The forge, for one write, if this worker still holds the job."""
        self.job_try.fence()
        return self.forge

    @cached_property
    def _config_file(self) -> bytes:
        return self.forge.read_file(CONFIG_FILE) or b""

    @cached_property
    def config(self) -> RepoConfig:
        """From the default branch. Raises UsageError for a mistake in it."""
        return parse_config(self._config_file).within(self.settings)

    @cached_property
    def mode(self) -> str:
        """Raises if the file cannot be read, since it may forbid every post."""
        try:
            return self.config.mode
        except UsageError:
            return intended_mode(self._config_file)

    @property
    def is_shadow(self) -> bool:
        return self.mode == "shadow"

    def for_author(self, error: ExplainedError) -> str:
        """What may be posted of an error. The rest goes to the log."""
        if error.operator_advice:
            log.warning("operator_advice", cause=error.for_author, advice=error.operator_advice)
        return self.redactor.text(error.for_author)

    @contextmanager
    def editing(self) -> Iterator[PullState]:
        """The record, under its lock. Saved at the end, unless something is raised."""
        with self.store.pulls.locked(self.key, self.job_try.lease):
            state = self.store.pulls.load(self.key)
            yield state
            self.save(state)

    def save(self, state: PullState) -> None:
        self.store.pulls.save(self.key, state, self.job_try.lease)

    @contextmanager
    def optional(self, what: str, tries: int = _TRIES_FOR_EXTRAS) -> Iterator[None]:
        """For extras, which are worth a few more tries but never cost the job."""
        try:
            yield
        except ForgeError as error:
            has_tries = self.job_try.entry.failures + 1 < tries
            if has_tries and isinstance(error, TransientError):
                raise
            log.warning("extra_failed", what=what, cause=str(error))

    def posts(self) -> list[Post]:
        posts = []
        for comment in self.forge.own_comments(self.number, _MARKER):
            # Only the first or last line counts: a marker may also stand in code that we show.
            lines = comment.body.strip().splitlines()
            if found := _OWN_MARKER.fullmatch(lines[0]) or _OWN_MARKER.fullmatch(lines[-1]):
                posts.append(Post(found[1], found[2], comment))
        return posts

    def has_answered(self, comment: str) -> bool:
        return any((post.kind, post.name) == ("reply", comment) for post in self.posts())

    def answer(self, comment: str, text: str, reaction: Reaction) -> None:
        """The one reply to a command, however often its job is repeated."""
        if self.is_shadow:
            return
        if not self.has_answered(comment):
            self.writer.reply(self.number, marked(text, "reply", comment))
        self.react(comment, reaction)

    def react(self, comment: str, reaction: Reaction) -> None:
        try:
            if not self.is_shadow:
                self.writer.react(self.number, comment, reaction)
        except ForgeError as error:
            log.warning("reaction_failed", cause=str(error))

    def set_status(self, head: str, status: CommitStatus) -> None:
        if not self.is_shadow:
            is_last = status.state in ("success", "neutral")
            with self.optional("status", _TRIES_FOR_LAST_STATUS if is_last else _TRIES_FOR_EXTRAS):
                self.writer.set_status(head, status)
