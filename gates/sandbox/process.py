"""Waiting for one process, with a deadline and a cap on what it prints."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gates.sandbox.command import Completed
from gates.sandbox.threads import raise_if_abandoned
from gates.sandbox.watch import Watch

OUTPUT_LIMIT = 8_000_000
_TICK = 0.2
# The lifeline reads a process group's number from a pipe, and kills the group when the pipe closes.
_LIFELINE = 'read group || exit; read _; kill -s KILL -- "-$group"'
# The command writes that number itself before it starts, since we could be killed at any moment.
_JOIN_LIFELINE = 'echo $$ >&0 && exec "$@" <"$0"'


class _Capture:
    """Keeps the start and the end, where a tool says what it does and why it failed."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = False

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > OUTPUT_LIMIT:
            del self._kept[OUTPUT_LIMIT // 2 : -OUTPUT_LIMIT // 4]
            self._dropped = True

    def value(self) -> bytes:
        gap = b"\n[output dropped]\n" if self._dropped else b""
        return bytes(self._kept[: OUTPUT_LIMIT // 2] + gap + self._kept[OUTPUT_LIMIT // 2 :])


def run_process(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    stdin: bytes,
    timeout: float,
    cwd: Path = Path("/"),
    pass_fds: Sequence[int] = (),
    watch: Watch | None = None,
) -> Completed:
    start = time.monotonic()
    out, err = _Capture(), _Capture()
    timed_out, objection = False, ""
    with (
        tempfile.NamedTemporaryFile() as source,
        selectors.DefaultSelector() as pipes,
        _lifeline() as lifeline,
    ):
        source.write(stdin)
        source.flush()
        with subprocess.Popen(
            ["/bin/sh", "-c", _JOIN_LIFELINE, source.name, *argv],
            stdin=lifeline.stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            cwd=cwd,
            pass_fds=pass_fds,
            start_new_session=True,
        ) as process:
            with _killing_afterwards(process, watch):
                for pipe, capture in ((process.stdout, out), (process.stderr, err)):
                    assert pipe
                    pipes.register(pipe, selectors.EVENT_READ, capture)
                next_check = start + _TICK
                while process.poll() is None and not (timed_out or objection):
                    raise_if_abandoned()
                    if pipes.get_map():
                        _read(pipes, _TICK)
                    else:
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(_TICK)
                    if (now := time.monotonic()) >= next_check and process.poll() is None:
                        timed_out, next_check = now - start > timeout, now + _TICK
                        objection = watch.objection() if watch else ""
            give_up = time.monotonic() + 1
            while _read(pipes, 0) and time.monotonic() < give_up:
                pass
    if objection:
        err.add(f"\ntestwright: stopped, because {objection}\n".encode())
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return Completed(status, out.value(), err.value(), timed_out, time.monotonic() - start)


@contextmanager
def _lifeline() -> Iterator[subprocess.Popen[bytes]]:
    """A process that outlives us if we are killed, and then kills the command.

    bubblewrap's own --die-with-parent does not cross from root to another user.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", _LIFELINE],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    ) as lifeline:
        # After an exception it is left to do its work, as the command may have only just started.
        yield lifeline
        lifeline.kill()


@contextmanager
def _killing_afterwards(process: subprocess.Popen[bytes], watch: Watch | None) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            if watch:
                watch.stop(process)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _read(pipes: selectors.BaseSelector, wait: float) -> bool:
    ready = pipes.select(wait)
    for key, _ in ready:
        if chunk := os.read(key.fd, 1 << 16):
            key.data.add(chunk)
        else:
            pipes.unregister(key.fileobj)
    return bool(ready)
