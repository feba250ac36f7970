"""Showing a run's current step on its check."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.forges.values import CommitStatus
from bot.report.status import render_progress
from bot.runs.logs import log_event
from bot.values.recorder import Event

# Each update of a check counts against the forge's limit on writes.
_SECONDS_BETWEEN_UPDATES = 15


class Progress:
    """The first step is shown at once, and after that whichever is current at each interval."""

    def __init__(self, show: Callable[[CommitStatus], None]) -> None:
        self._show, self._showing = show, threading.Lock()
        self._run_id = self._current = self._shown = ""
        self._open_steps: list[str] = []  # the latest first

    def note(self, event: Event) -> None:
        log_event(event)
        step = str(event["step"])
        if event["event"] == "run_started":
            self._run_id = str(event["run_id"])
        elif event["event"] == "step_started":
            self._open_steps.insert(0, step)
        elif event["event"] == "step_finished" and step in self._open_steps:
            self._open_steps.remove(step)
        self._current = next(iter(self._open_steps), self._current)
        if not self._shown:
            self._update()

    @contextmanager
    def updating(self, seconds: float = _SECONDS_BETWEEN_UPDATES) -> Iterator[None]:
        done = threading.Event()

        def repeat() -> None:
            while not done.wait(seconds):
                self._update()

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            # An update that was still on its way would overwrite the outcome.
            thread.join()

    def _update(self) -> None:
        with self._showing:
            if self._current != self._shown:
                self._shown = self._current
                self._show(render_progress(self._shown, self._run_id))
