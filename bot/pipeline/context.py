"""What every step of a run is given. No step changes it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bot.generate.contract import Generator
from bot.settings import Settings
from bot.settings.repository import RepoConfig
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from gates.baseline.package import Limits
from gates.deadline import Deadline
from gates.errors import DeadlineError, ExplainedError
from gates.sandbox.command import Command, Completed, Sandbox


class TimedSandbox:
    """A sandbox whose commands end at a deadline, and start only while the run is wanted."""

    def __init__(self, sandbox: Sandbox, checkpoint: Callable[[], None], until: Deadline) -> None:
        self.sandbox, self.checkpoint = sandbox, checkpoint
        # Steps that run side by side each have their own.
        self._deadline = ContextVar("deadline", default=until)

    @property
    def isolates(self) -> bool:
        return self.sandbox.isolates

    def run(self, command: Command) -> Completed:
        self.checkpoint()
        if left := self._deadline.get().seconds_left:
            done = self.sandbox.run(replace(command, timeout=min(command.timeout, left)))
            if not done.timed_out or command.timeout < left:
                return done
        raise DeadlineError(
            "The run's time was up before this step ended. A later run reuses what was installed.",
            operator_advice="To allow more, raise --max-seconds or TESTWRIGHT_MAX_RUN_SECONDS.",
        )

    @contextmanager
    def until(self, deadline: Deadline) -> Iterator[None]:
        usual = self._deadline.set(deadline)
        try:
            yield
        finally:
            self._deadline.reset(usual)


@dataclass(frozen=True)
class Context:
    request: Request
    resources: Resources
    uses_learned_config: bool = True
    _cores: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def recorder(self) -> Recorder:
        return self.resources.recorder

    @property
    def settings(self) -> Settings:
        return self.resources.settings

    @cached_property
    def deadline(self) -> Deadline:
        own = self.config.max_seconds
        return min(self.resources.deadline, Deadline.after(own) if own else Deadline())

    @cached_property
    def config(self) -> RepoConfig:
        """The repository's config, within the operator's limits."""
        return self.request.config.within(self.settings)

    @property
    def limits(self) -> Limits:
        return Limits(self.deadline, self.config.max_test_seconds, self.settings.max_test_seconds)

    @property
    def folder(self) -> Path:
        return self.settings.data_dir.resolve() / "work" / self.recorder.run_id

    @cached_property
    def sandbox(self) -> TimedSandbox:
        return TimedSandbox(self.resources.sandbox, self.resources.checkpoint, self.deadline)

    @cached_property
    def generator(self) -> Generator:
        """One for the whole run, which has one budget."""
        from bot.generate.registry import make_generator  # `gate` never needs this slow import.

        return make_generator(self.request, self.resources)

    @property
    def writes_remotely(self) -> bool:
        """Whether the generator leaves this machine's cores and files alone while it thinks."""
        from bot.generate.registry import uses_the_api

        return uses_the_api(self.request, self.settings)

    def expect_generator(self) -> None:
        from bot.generate.registry import load_early

        load_early(self.request, self.settings)

    @contextmanager
    def busy_step(self, name: str) -> Iterator[None]:
        """Steps that fill the cores take turns, so that none runs short of time or memory."""
        with self._cores, self.recorder.step(name):
            yield

    def progress(self, text: str) -> None:
        self.resources.checkpoint()
        self.recorder.event("progress", text=text)

    def explain(self, error: ExplainedError) -> str:
        """An author is not shown a step that only the operator can take."""
        if not (self.resources.is_for_authors and error.operator_advice):
            return str(error)
        self.recorder.event("operator_advice", text=str(error))
        return error.for_author
