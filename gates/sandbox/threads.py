"""Threads whose commands end when whoever waits for them gives up."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

from gates.sandbox.cgroup import commands_allowed

_MOST_COMMANDS = 8
_own = threading.local()


def commands_at_once(*, isolated: bool) -> int:
    """One for each core. Without a sandbox, two runs of a suite would compete for its ports."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return commands_allowed(min(cores or 1, _MOST_COMMANDS)) if isolated else 1


@contextmanager
def command_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C and a cancelled run reach only the main thread, and a command may take minutes."""
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_own, "abandoned", abandoned))
    try:
        yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def raise_if_abandoned() -> None:
    if hasattr(_own, "abandoned") and _own.abandoned.is_set():
        raise CancelledError
