"""Writes a git tree to disk: its very bytes, through no filter or hook."""

import os
import posixpath
from pathlib import Path

from gates.errors import LimitError
from gates.repo.diff import printable
from gates.repo.history import Blob, History

MOST_TREE_BYTES = 2_000_000_000
LFS_POINTER = b"version https://git-lfs"
SUBMODULE, LINK, EXECUTABLE = "160000", "120000", "100755"


def export(history: History, tree: str, *folders: Path) -> tuple[frozenset[str], tuple[str, ...]]:
    """Returns the regular files, and the submodules and LFS pointers."""
    blobs = [blob for blob in history.blobs(tree).values() if _stays_inside(blob.path)]
    if sum(blob.size for blob in blobs) > MOST_TREE_BYTES:
        raise LimitError("The repository's files hold more than 2 GB, which is the limit.")
    absent = [blob.path for blob in blobs if blob.mode == SUBMODULE]
    for folder in folders:
        for path in (".", *absent, *{posixpath.dirname(blob.path) for blob in blobs}):
            (folder / path).mkdir(parents=True, exist_ok=True)
    # Folders exist before any link does, so nothing is ever written through one.
    for blob, content in history.contents([blob for blob in blobs if blob.mode != SUBMODULE]):
        if content.startswith(LFS_POINTER):
            absent.append(blob.path)
        for folder in folders:
            _write(folder / blob.path, blob, content)
    files = (blob.path for blob in blobs if blob.is_file and printable(blob.path) == blob.path)
    return frozenset(files), tuple(map(printable, absent))


def _stays_inside(path: str) -> bool:
    return not {part.lower() for part in path.split("/")} & {"", ".", "..", ".git"}


def _write(path: Path, blob: Blob, content: bytes) -> None:
    if os.path.lexists(path):
        return  # a tree that names a path twice, or a file system that ignores case
    if blob.mode == LINK:
        path.symlink_to(os.fsdecode(content))
    else:
        path.write_bytes(content)
        path.chmod(0o755 if blob.mode == EXECUTABLE else 0o644)
