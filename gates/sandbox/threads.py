"""Threads whose commands end when whoever waits for them gives up."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

_own = threading.local()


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
