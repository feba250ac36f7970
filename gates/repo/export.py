"""Writes a git tree to disk: its very bytes, through no filter or hook."""

import os
import posixpath
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gates.errors import LimitError
from gates.repo.diff import printable
from gates.repo.history import BATCH_BYTES, Blob, History

MOST_TREE_BYTES = 2_000_000_000
LFS_POINTER = b"version https://git-lfs"
SUBMODULE, LINK, EXECUTABLE = "160000", "120000", "100755"


def export(history: History, tree: str, folder: Path) -> tuple[frozenset[str], tuple[str, ...]]:
    """Returns the regular files, and the submodules and LFS pointers."""
    blobs = [blob for blob in history.blobs(tree).values() if _stays_inside(blob.path)]
    if sum(blob.size for blob in blobs) > MOST_TREE_BYTES:
        raise LimitError("The repository's files hold more than 2 GB, which is the limit.")
    absent = [blob.path for blob in blobs if blob.mode == SUBMODULE]
    for path in (".", *absent, *{posixpath.dirname(blob.path) for blob in blobs}):
        (folder / path).mkdir(parents=True, exist_ok=True)
    # Folders exist before any link does, so nothing is ever written through one.
    large = {blob for blob in blobs if blob.is_file and blob.size > BATCH_BYTES}
    for blob in large:
        _write(folder / blob.path, blob, partial(history.copy, blob))
    small = [blob for blob in blobs if blob.mode != SUBMODULE and blob not in large]
    for blob, content in history.contents(small):
        if content.startswith(LFS_POINTER):
            absent.append(blob.path)
        if blob.mode != LINK:
            _write(folder / blob.path, blob, partial(Path.write_bytes, data=content))
        elif not os.path.lexists(folder / blob.path):
            (folder / blob.path).symlink_to(os.fsdecode(content))
    files = (blob.path for blob in blobs if blob.is_file and printable(blob.path) == blob.path)
    return frozenset(files), tuple(map(printable, absent))


def _stays_inside(path: str) -> bool:
    return not {part.lower() for part in path.split("/")} & {"", ".", "..", ".git"}


def _write(path: Path, blob: Blob, fill: Callable[[Path], object]) -> None:
    # A tree may name a path twice, and a file system may ignore case.
    if not os.path.lexists(path):
        fill(path)
        path.chmod(0o755 if blob.mode == EXECUTABLE else 0o644)
