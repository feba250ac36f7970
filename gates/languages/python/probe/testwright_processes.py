"""Forks that report through a pipe, and leave nothing running."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
Send = Callable[[Json], None]

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
# These are bound now, because a test may replace the functions of `time`.
pause = time.sleep
# It reads the clock of `time.monotonic`, a function that time-machine 2 alters in place.
now = partial(time.clock_gettime, getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC))


class ForkExit(NamedTuple):
    reason: str  # empty when the work finished
    timed_out: bool = False
    probe_failed: bool = False


def adopt_orphans() -> None:
    """Have daemonised descendants become our children, so that they can be found."""
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def children() -> set[int]:
    """Our living child processes. Where there is no /proc, only process groups are ended."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):
        return set()
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
            if int(parent) == os.getpid() and state != b"Z":
                found.add(int(stat.parent.name))
    return found


def supervise(work: Callable[[Send], None], on_message: Send, timeout: float) -> ForkExit:
    """Run `work` in a fork. A message may set the `timeout` for the next one, in seconds."""
    spared = children()
    reader, writer = os.pipe()
    parent, pid = os.getpid(), os.fork()
    if pid == 0:
        os.close(reader)
        _run_child(work, writer, parent)
    os.close(writer)
    try:
        fork_exit = _listen(pid, reader, on_message, timeout)
    finally:
        os.close(reader)
        status = _kill_and_wait(pid, spared)
    if fork_exit is not None:
        return fork_exit
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGPROF:
        return ForkExit("it used up its processor time", timed_out=True)
    if os.WIFSIGNALED(status):
        return ForkExit(f"the process was ended by {signal.Signals(os.WTERMSIG(status)).name}")
    return ForkExit(f"it ended the test process (status {os.WEXITSTATUS(status)})")


def _run_child(work: Callable[[Send], None], writer: int, parent: int) -> None:
    write, dumps, leave, getpid = os.write, json.JSONEncoder().encode, os._exit, os.getpid
    me = getpid()

    def send(message: Json) -> None:
        if getpid() != me:
            leave(0)  # a test forked, and its child ran on into our code
        data = (dumps(message) + "\n").encode()
        while data:
            data = data[write(writer, data) :]

    try:
        # Without a sandbox, nothing else would end a fork that has left the probe's process group.
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            return
        os.setsid()
        work(send)
        send({"finished": True})
    except BaseException:
        # The error behind it often names the cause, such as a server that does not answer.
        send({"finished": True, "error": traceback.format_exc(limit=-3)[-6000:]})
    finally:
        leave(1)


def _listen(pid: int, reader: int, on_message: Send, timeout: float) -> ForkExit | None:
    """Returns None if the child died. It is polled, as its children may hold the pipe open."""
    deadline, pending = now() + timeout, b""
    while True:
        if select.select([reader], [], [], 0.2)[0]:
            chunk = os.read(reader, 1 << 16)
            if not chunk:
                pause(0.02)  # let it finish dying, so that its own status is the one reported
                return None
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                try:
                    message = dict(json.loads(line))
                except (ValueError, TypeError):
                    return ForkExit("it wrote to a file descriptor that is not its own")
                if message.get("finished"):
                    return ForkExit(message.get("error", ""), probe_failed="error" in message)
                timeout = message.pop("timeout", timeout)
                deadline = now() + timeout
                on_message(message)
        elif hasattr(os, "waitid") and os.waitid(
            os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT
        ):
            return None
        if now() > deadline:
            return ForkExit(f"it did not finish within {timeout:.0f} seconds", timed_out=True)


def _kill_and_wait(pid: int, spared: set[int]) -> int:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    while strays := children() - spared:
        for stray in strays:
            with contextlib.suppress(OSError):
                os.kill(stray, signal.SIGKILL)
                os.waitpid(stray, 0)
    # Zombies count against the process limit.
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return status
