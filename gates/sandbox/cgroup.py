"""How many commands a container's or a service's own limits leave room for."""

import math
from contextlib import suppress
from pathlib import Path

_BYTES_PER_COMMAND = 2 << 30  # The most that one process of a test may take.


def commands_allowed(most: int, root: Path = Path("/")) -> int:
    """One for each core of the CPU quota and each 2 GB of the memory limit, under cgroup v2."""
    try:
        own = (root / "proc/self/cgroup").read_text().partition("0::/")[2].partition("\n")[0]
    except OSError:
        return most
    for group in (Path(own), *Path(own).parents):
        folder = root / "sys/fs/cgroup" / group
        # A file that sets no limit holds the word `max`.
        with suppress(OSError, ValueError):
            quota, period = map(int, (folder / "cpu.max").read_text().split())
            most = min(most, math.ceil(quota / period))
        with suppress(OSError, ValueError):
            most = min(most, int((folder / "memory.max").read_text()) // _BYTES_PER_COMMAND)
    return max(1, most)
