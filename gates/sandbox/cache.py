"""Installed things, kept between runs, under the rule of who may have written them.

An entry is built in place, since a virtual environment cannot move, and counts only once its
record has been renamed in beside it. Workers coordinate through file locks, which die with them.
"""

import fcntl
import hashlib
import json
import os
import subprocess
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from gates.repo.workspace import Workspace
from gates.sandbox.output import disk_use, remove_folder

_FORMAT = "v1"
_RECORD = "record.json"
# Dependencies without a pin are resolved afresh after this long.
_MAX_AGE = 14 * 24 * 3600


class Reach(StrEnum):
    """Whom an entry may serve. Its build must run nothing that is less trusted."""

    EVERYONE = "everyone"  # built from the operator's index alone, and from no repository's files
    REPOSITORY = "repository"  # built from the default branch's files alone
    PULL_REQUEST = "pull_request"


class Cache:
    """No folder that this hands out is evicted while the workspace object lives."""

    def __init__(self, root: Path, workspace: Workspace) -> None:
        self._root, self._workspace = root.resolve() / _FORMAT, workspace

    def reach_of(self, files: Mapping[str, bytes | None]) -> Reach:
        """For a build that is shown these files and no others."""
        same = all(self._workspace.read_trusted(path) == data for path, data in files.items())
        return Reach.REPOSITORY if same else Reach.PULL_REQUEST

    def entry(self, kind: str, key: object, reach: Reach, build: Callable[[Path], None]) -> Path:
        """The folder that `build` filled, now or earlier. Show it to later commands read-only.

        `key` is anything that JSON can hold, and bytes and paths. If `build` raises, nothing stays.
        """
        slot = self._claim(kind, key, reach)
        content = slot / "content"
        if not _is_ready(slot):
            with (slot / "building").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _is_ready(slot):
                    remove_folder(content)
                    content.mkdir()
                    try:
                        build(content)
                    except BaseException:
                        remove_folder(content)
                        raise
                    _record(slot)
        return content

    def downloads(self, kind: str, reach: Reach) -> AbstractContextManager[Path]:
        """For a package manager's own cache."""
        return self.writable(f"{kind}-downloads", None, reach)

    @contextmanager
    def writable(self, kind: str, key: object, reach: Reach) -> Iterator[Path]:
        """A folder that stays writable, and that several workers may use at once."""
        slot = self._claim(kind, key, reach)
        (slot / "content").mkdir(exist_ok=True)
        try:
            yield slot / "content"
        finally:
            _record(slot)

    def _claim(self, kind: str, key: object, reach: Reach) -> Path:
        owner = {
            Reach.EVERYONE: [],
            Reach.REPOSITORY: [self._workspace.repository],
            Reach.PULL_REQUEST: [self._workspace.repository, self._workspace.scope],
        }[reach]
        text = json.dumps([owner, key], sort_keys=True, default=_as_text)
        slot = self._root / f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:24]}"
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            slot.mkdir(exist_ok=True)
            if (lock := _lock(slot, fcntl.LOCK_SH)) is not None:
                weakref.finalize(self._workspace, os.close, lock)
                os.utime(slot)
                return slot


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"a cache key cannot hold {type(value).__name__}")


def _lock(slot: Path, how: int) -> int | None:
    """None if the slot is busy, or was evicted while we waited."""
    with suppress(FileNotFoundError):
        lock = os.open(slot, os.O_RDONLY)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(lock, how)
            if os.path.samestat(os.fstat(lock), slot.stat()):
                return lock
        os.close(lock)
    return None


def _is_ready(slot: Path) -> bool:
    return (slot / _RECORD).exists() and (slot / "content").is_dir()


def _record(slot: Path) -> None:
    draft = slot / f"draft-{uuid.uuid4().hex}"
    draft.write_text(json.dumps({"bytes": disk_use(slot / "content"), "built": time.time()}))
    draft.replace(slot / _RECORD)


@dataclass(frozen=True)
class _Slot:
    path: Path
    used: float
    size: int
    expired: bool  # too old, or never finished


def _describe(path: Path) -> _Slot:
    used = path.stat().st_mtime
    try:
        record = json.loads((path / _RECORD).read_bytes())
        return _Slot(path, used, int(record["bytes"]), time.time() - record["built"] > _MAX_AGE)
    except (OSError, ValueError, KeyError, TypeError):
        return _Slot(path, used, 0, expired=True)


def evict(
    root: Path, max_bytes: int, has_room: Callable[[], bool] = lambda: True, *, wait: bool = True
) -> int:
    """Remove what was used longest ago, until the cache is small enough and the disk has room.

    What a run is using always stays. Returns the bytes left.
    """
    slots = []
    for path in (root / _FORMAT).glob("*"):
        with suppress(FileNotFoundError):
            slots.append(_describe(path))
    total = sum(slot.size for slot in slots)
    for slot in sorted(slots, key=lambda slot: (not slot.expired, slot.used)):
        if not slot.expired and total <= max_bytes and has_room():
            break
        if (lock := _lock(slot.path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
            continue
        try:
            (slot.path / _RECORD).unlink(missing_ok=True)
            evicted = slot.path.rename(slot.path.with_name(f"evicted-{uuid.uuid4().hex}"))
            if wait:
                remove_folder(evicted)
            else:
                _start_removing(evicted, lock)
            total -= slot.size
        finally:
            os.close(lock)
    return total


def _start_removing(folder: Path, lock: int) -> None:
    """The process keeps the lock. If it is stopped, the next eviction takes up what is left."""
    script = '{ chmod -R -- u+rwx "$0"; rm -rf -- "$0"; } > /dev/null 2>&1 &'
    subprocess.run(
        ["/bin/sh", "-c", script, folder], pass_fds=[lock], start_new_session=True, check=False
    )
