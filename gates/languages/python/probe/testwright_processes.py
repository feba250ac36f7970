"""Forks that report through a pipe, and leave nothing running."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
Send = Callable[[Json], None]

PR_SET_CHILD_SUBREAPER = 36
# Tests freeze and move the clock; deadlines must not notice.
now = time.monotonic
pause = time.sleep


class Ending(NamedTuple):
    why: str  # empty when the work finished
    timed_out: bool = False
    our_fault: bool = False


def adopt_orphans() -> None:
    """Have daemonised descendants become our children, so that they can be found."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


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


def supervise(work: Callable[[Send], None], heard: Send, patience: float) -> Ending:
    """Run `work` in a fork. A message's `patience` is how long the next one may take."""
    spared = children()
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(reader)
        _be_the_child(work, writer)
    os.close(writer)
    try:
        ending = _listen(pid, reader, heard, patience)
    finally:
        os.close(reader)
        status = _end(pid, spared)
    if ending is not None:
        return ending
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGPROF:
        return Ending("it used up its processor time", timed_out=True)
    if os.WIFSIGNALED(status):
        return Ending(f"the process was ended by {signal.Signals(os.WTERMSIG(status)).name}")
    return Ending(f"it ended the test process (status {os.WEXITSTATUS(status)})")


def _be_the_child(work: Callable[[Send], None], writer: int) -> None:
    write, dumps, leave, getpid = os.write, json.JSONEncoder().encode, os._exit, os.getpid
    me = getpid()

    def send(message: Json) -> None:
        if getpid() != me:
            leave(0)  # a test forked, and its child ran on into our code
        data = (dumps(message) + "\n").encode()
        while data:
            data = data[write(writer, data) :]

    try:
        os.setsid()
        work(send)
        send({"finished": True})
    except BaseException as error:
        send({"finished": True, "error": f"the probe failed with {error!r}"})
    finally:
        leave(1)


def _listen(pid: int, reader: int, heard: Send, patience: float) -> Ending | None:
    """None when the child died. Its own children may hold the pipe open, so ask after it too."""
    deadline, pending = now() + patience, b""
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
                    return Ending("it wrote to a file descriptor that is not its own")
                if message.get("finished"):
                    return Ending(message.get("error", ""), our_fault="error" in message)
                patience = message.pop("patience", patience)
                deadline = now() + patience
                heard(message)
        elif hasattr(os, "waitid") and os.waitid(
            os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT
        ):
            return None
        if now() > deadline:
            return Ending(f"it did not finish within {patience:.0f} seconds", timed_out=True)


def _end(pid: int, spared: set[int]) -> int:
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
