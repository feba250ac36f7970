"""A run's id, its events and the facts that it ran under."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic import JsonValue

Event = dict[str, JsonValue]


class Recorder:
    def __init__(self, listener: Callable[[Event], None] | None = None) -> None:
        self.run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self.events: list[Event] = []
        self.meta: dict[str, JsonValue] = {}
        self.artifacts: dict[str, bytes] = {}
        self.seconds: dict[str, float] = {}
        self.current_step = ""
        self._listener = listener

    def event(self, name: str, **fields: JsonValue) -> None:
        event: Event = {"time": time.time(), "event": name, "step": self.current_step, **fields}
        self.events.append(event)
        if self._listener:
            self._listener(event)

    def note(self, **facts: JsonValue) -> None:
        """Facts for `run.meta.json`."""
        self.meta.update(facts)

    def keep(self, name: str, content: bytes) -> None:
        """A file for the run's folder, such as a prompt or a runner's report."""
        self.artifacts[name] = content

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Time a step. A step inside another is not counted twice."""
        outer, self.current_step = self.current_step, name
        self.event("step_started")
        started, counted = time.monotonic(), sum(self.seconds.values())
        try:
            yield
        finally:
            own = time.monotonic() - started - (sum(self.seconds.values()) - counted)
            self.seconds[name] = round(self.seconds.get(name, 0) + own, 3)
        self.event("step_finished", seconds=round(own, 3))
        self.current_step = outer
