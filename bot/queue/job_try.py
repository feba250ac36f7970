"""One worker's try at one task: keeping its lease, and stopping a run that is no longer wanted."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from bot.forges.errors import ForgeError
from bot.store.ledger import Lease, LeaseLost, Ledger, LedgerEntry
from bot.values.request import Cancelled
from gates.deadline import Deadline
from gates.errors import ExplainedError

# A run that reaches no checkpoint for this long after being told to stop is interrupted.
_GRACE_SECONDS = 2


class LaterError(ExplainedError):
    """Try again later. With a text the tries are counted, and it is shown when they run out."""


class Superseded(Cancelled):
    """The pull request has moved on, or is closed."""


class Displaced(Cancelled):
    """Another repository needs this worker. The run starts again later, with its stored replies."""


class OutOfTime(Cancelled):
    pass


class JobTry:
    def __init__(self, ledger: Ledger, lease: Lease, entry: LedgerEntry) -> None:
        self.lease, self.entry = lease, entry
        self._ledger = ledger
        self._revision: int | None = entry.revision
        self._is_displaced = False

    def fence(self) -> None:
        """Called before each write to a forge, which an old worker must not make."""
        if self._ledger.renew(self.lease) is None:
            raise LeaseLost

    @contextmanager
    def heartbeat(self, lease_seconds: float) -> Iterator[None]:
        def beat() -> None:
            with suppress(RedisError):
                self._revision = self._ledger.renew(self.lease)
                self._is_displaced = self._ledger.is_displaced(self.lease)

        with every(min(0.5, lease_seconds / 4), beat):
            yield

    @contextmanager
    def watch(
        self, deadline: Deadline, is_wanted: Callable[[], bool]
    ) -> Iterator[Callable[[], None]]:
        """Gives a checkpoint. `is_wanted` is asked only after a new event, which may be stale."""
        checked = self.entry.revision
        stop: Cancelled | None = None
        interrupt_at: float | None = None
        watching = True

        def look() -> None:
            nonlocal checked, stop, interrupt_at
            revision = self._revision
            if stop:
                if interrupt_at and time.monotonic() > interrupt_at:
                    interrupt_at = None
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
                return
            if revision is None:
                stop = LeaseLost()
            elif self._is_displaced:
                stop = Displaced()
            elif not deadline.seconds_left:
                stop = OutOfTime()
            elif revision != checked:
                checked = revision
                with suppress(ForgeError):
                    stop = None if is_wanted() else Superseded()
            interrupt_at = time.monotonic() + _GRACE_SECONDS

        def checkpoint() -> None:
            nonlocal interrupt_at
            if stop and watching:
                # Now that the run is unwinding, an interruption would only cut its clean-up short.
                if threading.current_thread() is threading.main_thread():
                    interrupt_at = None
                raise stop

        signal.signal(signal.SIGUSR1, lambda *_: checkpoint())
        with every(0.1, look):
            try:
                yield checkpoint
            finally:
                watching = False


@contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
