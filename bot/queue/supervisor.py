"""Keeping the service's processes alive, and stopping them in order."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess

import structlog

_PR_SET_PDEATHSIG = 1
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_TICK_SECONDS = 0.1
_RESTART_SECONDS = 1

log = structlog.get_logger("service")


def die_with_parent(parent: int) -> None:
    """Otherwise a job could run on beside its replacement after its worker was killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


class Child:
    def __init__(self, name: str, main: Callable[[], object]) -> None:
        self.name, self._main = name, main
        self._process: BaseProcess | None = None
        self._started = 0.0

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def keep_alive(self) -> None:
        if self.is_alive or time.monotonic() < self._started + _RESTART_SECONDS:
            return
        if self._process:
            log.warning("process_ended", process=self.name, status=self._process.exitcode)
            self._process.close()
        self._started = time.monotonic()
        fork = multiprocessing.get_context("fork")
        self._process = fork.Process(target=self._run, args=(os.getpid(),), name=self.name)
        self._process.start()
        log.info("process_started", process=self.name, pid=self._process.pid)

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    def _run(self, parent: int) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # In a session of its own, so that Ctrl-C reaches only the supervisor.
        os.setsid()
        die_with_parent(parent)
        try:
            self._main()
        except Exception:
            log.exception("process_crashed", process=self.name)
            sys.exit(1)


class Supervisor:
    def __init__(self) -> None:
        self._signals = 0
        for number in _STOP_SIGNALS:
            signal.signal(number, self._count)

    def run(self, children: list[Child], *ticks: Callable[[], None]) -> None:
        """Until SIGTERM or SIGINT."""
        while not self._signals:
            for child in children:
                child.keep_alive()
            started = time.process_time()
            for tick in ticks:
                tick()
            # A long backlog makes a tick dear, just when the workers need the processor most.
            time.sleep(max(_TICK_SECONDS, 30 * (time.process_time() - started)))

    def stop(self, children: list[Child], seconds: float, *, can_hurry: bool = True) -> None:
        """Gives them `seconds` to finish what they are doing, or until a second signal."""
        deadline = time.monotonic() + seconds
        for child in children:
            child.ask_to_stop()
        while any(child.is_alive for child in children) and time.monotonic() < deadline:
            if can_hurry and self._signals > 1:
                break
            time.sleep(_TICK_SECONDS / 2)
        for child in children:
            child.kill()

    def _count(self, *_: object) -> None:
        self._signals += 1
