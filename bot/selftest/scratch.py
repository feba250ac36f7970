"""A self-test's folder, named by its prefix, and the clearing of what a dead one left."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from gates.sandbox.output import remove_folder
from gates.values import Frozen

_MANIFEST = "manifest.json"

# Deletes what carries a prefix from a live target, and says whether all of it is gone.
ClearTarget = Callable[[str, str], bool]


class Manifest(Frozen):
    version: Literal[1] = 1
    targets: tuple[str, ...] = ()  # where things with this prefix may have been made


def scratch_folder(prefix: str) -> Path:
    # Not in the data folder, which by default lies in the real home.
    return Path(tempfile.gettempdir(), prefix)


@contextmanager
def scratch(prefix: str, targets: Sequence[str], clear_target: ClearTarget) -> Iterator[Path]:
    """The lock lasts exactly as long as this process, which tells a running test from a dead one."""
    folder = scratch_folder(prefix)
    folder.mkdir(mode=0o700)
    manifest = Manifest(targets=tuple(targets))
    with (folder / f"{_MANIFEST}.new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write(manifest.model_dump_json())
        lock.flush()
        Path(lock.name).rename(folder / _MANIFEST)
        try:
            yield folder
        finally:
            _clear(folder, manifest, clear_target)


def clear_abandoned(clear_target: ClearTarget) -> list[str]:
    """Tears down after this user's self-tests that were killed. Returns their prefixes."""
    cleared = []
    for folder in sorted(Path(tempfile.gettempdir()).glob("testwright-selftest-*")):
        try:
            found = folder.lstat()
            if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
                continue
            with (folder / _MANIFEST).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _clear(folder, Manifest.model_validate_json(lock.read()), clear_target):
                    cleared.append(folder.name)
        except (OSError, ValueError):
            continue  # still running, cleared by another just now, or not a self-test's at all
    return cleared


def _clear(folder: Path, manifest: Manifest, clear_target: ClearTarget) -> bool:
    """While a target still holds something, the manifest stays for the next self-test to find."""
    gone = [clear_target(target, folder.name) for target in manifest.targets]
    if all(gone):
        remove_folder(folder)
    else:
        for entry in folder.iterdir():
            if entry.is_dir():
                remove_folder(entry)
    return all(gone)
