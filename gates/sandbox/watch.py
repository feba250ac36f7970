"""Holding a running sandbox to the limits that the kernel sets only process by process."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

MEGABYTE = 1 << 20
# A test runner may start a few workers, each of which has the command's own limit.
_PROCESSES_AT_LIMIT = 2


class Watch:
    def __init__(self, info: int, memory_mb: int, layer: str | None) -> None:
        """`info` is the file that bubblewrap describes itself in; `layer`, an unsized RAM disk."""
        self._info, self._memory_mb, self._layer = info, memory_mb, layer
        self._own_root = Path("/").stat().st_dev

    def _first_process(self) -> int | None:
        with suppress(ValueError):
            return int(json.loads(os.pread(self._info, 4096, 0))["child-pid"])
        return None

    def objection(self) -> str:
        """Why the sandbox must be stopped now; empty while it may go on."""
        root = Path(f"/proc/{self._first_process()}/root")
        with suppress(OSError):
            # Until the sandbox is built, this still leads to the machine's own files.
            if not (root / "sandbox").is_dir() or root.stat().st_dev == self._own_root:
                return ""
            if self._layer:
                space = os.statvfs(f"{root}{self._layer}")
                if (space.f_blocks - space.f_bfree) * space.f_frsize > self._memory_mb * MEGABYTE:
                    return f"it wrote more than {self._memory_mb} MB into the repository"
            allowed = self._memory_mb * _PROCESSES_AT_LIMIT
            processes = list(root.glob("proc/[0-9]*"))
            # The first figure is quick, but counts what forked processes share once for each.
            if all(
                sum(_kilobytes(process / file, field) for process in processes) > allowed * 1024
                for file, field in (("status", "VmRSS"), ("smaps_rollup", "Pss"))
            ):
                return f"its processes together used more than {allowed} MB of memory"
        return ""

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """The kernel ends a namespace with its first process, and bubblewrap waits for that."""
        if process.poll() is None and (first := self._first_process()):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(first, signal.SIGKILL)
                process.wait(10)


def _kilobytes(file: Path, field: str) -> int:
    try:
        found = re.search(rf"^{field}:\s+(\d+)".encode(), file.read_bytes(), re.MULTILINE)
    except OSError:
        return 0
    return int(found[1]) if found else 0
