"""A run's id, its events and the facts that it ran under."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic import JsonValue

from bot.values.results import Cost

Event = dict[str, JsonValue]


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
        self._step = ""
        self._listener = listener

    def event(self, name: str, **fields: JsonValue) -> None:
        event: Event = {"time": time.time(), "event": name, "step": self._step, **fields}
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
    def step(self, name: str) -> Iterator[None]:
        """Time a step. A step inside another is not counted twice."""
        outer, self._step = self._step, name
        self.event("step_started")
        started, counted = time.monotonic(), sum(self.seconds.values())
        try:
            yield
        except BaseException as error:
            self.interrupted.setdefault(error, name)
            raise
        finally:
            self._step = outer
            own = time.monotonic() - started - (sum(self.seconds.values()) - counted)
            self.seconds[name] = round(self.seconds.get(name, 0) + own, 3)
        self.event("step_finished", step=name, seconds=round(own, 3))
