"""Threads whose commands end when whoever waits for them gives up."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from gates.sandbox.cgroup import commands_allowed

_MOST_COMMANDS = 8
# One for each pool that this thread works for, directly or through another.
_abandoned = ContextVar[tuple[threading.Event, ...]]("abandoned", default=())


def commands_at_once(*, isolated: bool) -> int:
    """One for each core. Without a sandbox, two runs of a suite would compete for its ports."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return commands_allowed(min(cores or 1, _MOST_COMMANDS)) if isolated else 1


@contextmanager
def command_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C and a cancelled run reach only the main thread, and a command may take minutes.

    The threads start with the caller's context variables, such as its step's deadline.
    """
    abandoned, inherited = threading.Event(), copy_context()

    def start() -> None:
        for variable, value in inherited.items():
            variable.set(value)
        _abandoned.set((*_abandoned.get(), abandoned))

    pool = ThreadPoolExecutor(count, initializer=start)
    try:
        yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def raise_if_abandoned() -> None:
    if any(event.is_set() for event in _abandoned.get()):
        raise CancelledError
