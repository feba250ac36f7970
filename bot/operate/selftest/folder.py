"""A self-test's folder, named by its prefix, and the clearing of what a dead one left."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from gates.sandbox.output import remove_folder
from gates.values import Frozen

_MANIFEST = "manifest.json"


class CreatedThings(Frozen):
    version: Literal[1] = 1
    targets: tuple[str, ...] = ()  # where things with this prefix may have been made


@contextmanager
def scratch(prefix: str, targets: Sequence[str]) -> Iterator[Path]:
    """The lock goes with this process, which tells a running self-test from a dead one."""
    # Not in the data folder, which by default lies in the real home.
    folder = Path(tempfile.gettempdir(), prefix)
    folder.mkdir(mode=0o700)
    manifest = CreatedThings(targets=tuple(targets))
    with (folder / f"{_MANIFEST}.new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write(manifest.model_dump_json())
        lock.flush()
        Path(lock.name).rename(folder / _MANIFEST)
        try:
            yield folder
        finally:
            _remove_with_namesakes(folder)


def clear_abandoned(clear_target: Callable[[str, str], None]) -> list[str]:
    """Tears down after this user's self-tests that were killed. Returns their prefixes."""
    cleared = []
    for folder in _own_folders("testwright-selftest-*"):
        try:
            with (folder / _MANIFEST).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for target in CreatedThings.model_validate_json(lock.read()).targets:
                    clear_target(target, folder.name)
                _remove_with_namesakes(folder)
                cleared.append(folder.name)
        except (OSError, ValueError):
            continue  # still running, cleared by another just now, or not a self-test's at all
    return cleared


def _remove_with_namesakes(folder: Path) -> None:
    """The one with the manifest goes last, so that a crash in between is cleared up too."""
    for each in (*_own_folders(f"{folder.name}-*"), folder):
        remove_folder(each)


def _own_folders(pattern: str) -> list[Path]:
    folders = []
    for path in sorted(Path(tempfile.gettempdir()).glob(pattern)):
        with suppress(FileNotFoundError):
            found = path.lstat()
            if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode):
                folders.append(path)
    return folders
