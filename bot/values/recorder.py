"""A run's id, its events and the facts that it ran under."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import JsonValue

from bot.values.results import Cost

Event = dict[str, JsonValue]


@dataclass(eq=False)
class _OpenStep:
    seconds: float = 0


class Recorder:
    def __init__(self, listener: Callable[[Event], None] | None = None) -> None:
        self.run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self.events: list[Event] = []
        self.meta: dict[str, JsonValue] = {}
        self.artifacts: dict[str, bytes] = {}
        self.seconds: dict[str, float] = {}
        self.generator, self.cost = "", Cost()
        # For each exception that ended a step, the innermost such step.
        self.interrupted: dict[BaseException, str] = {}
        self._step = ContextVar("step", default="")
        self._open: list[_OpenStep] = []
        self._timed_until, self._lock = time.monotonic(), threading.Lock()
        self._listener = listener

    def event(self, name: str, **fields: JsonValue) -> None:
        event: Event = {"time": time.time(), "event": name, "step": self._step.get(), **fields}
        self.events.append(event)
        if self._listener:
            self._listener(event)

    def note(self, **facts: JsonValue) -> None:
        """Facts for `run.meta.json`."""
        self.meta.update(facts)

    def table(self, name: str) -> dict[str, JsonValue]:
        """One of the tables among the facts, such as `commits`."""
        found = self.meta.get(name)
        return found if isinstance(found, dict) else {}

    def generated(self, generator: str, cost: Cost) -> None:
        """Kept here so that what was spent is known even if the run fails."""
        self.generator, self.cost = generator, cost

    def keep(self, name: str, content: bytes) -> None:
        """A file for the run's folder, such as a prompt or a runner's report."""
        self.artifacts[name] = content

    @contextmanager
    def step(self, name: str, *, mostly_waits: bool = False) -> Iterator[None]:
        """Time a step. Each second counts once, for the step that began last.

        A step that `mostly_waits` gets only the time that no other uses.
        """
        outer, step = self._step.set(name), _OpenStep()
        self.event("step_started")
        with self._timing():
            self._open.insert(0 if mostly_waits else len(self._open), step)
        try:
            yield
        except BaseException as error:
            self.interrupted.setdefault(error, name)
            raise
        finally:
            self._step.reset(outer)
            with self._timing():
                self._open.remove(step)
                self.seconds[name] = round(self.seconds.get(name, 0) + step.seconds, 3)
        self.event("step_finished", step=name, seconds=round(step.seconds, 3))

    @contextmanager
    def _timing(self) -> Iterator[None]:
        """Counts the time up to now, before the open steps change."""
        with self._lock:
            before, self._timed_until = self._timed_until, time.monotonic()
            for step in self._open[-1:]:
                step.seconds += self._timed_until - before
            yield
