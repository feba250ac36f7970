"""Handling folders that untrusted code could write."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath


def read_regular(folder: Path, name: str, limit: int) -> bytes | None:
    """None unless `name` is a regular file of at most `limit` bytes, reached through no link."""
    if not is_inside(name):
        return None
    *parents, leaf = PurePosixPath(name).parts
    try:
        with ExitStack() as opened:
            at = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, at)
            for part in parents:
                at = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=at)
                opened.callback(os.close, at)
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            at = os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at)
            opened.callback(os.close, at)
            found = os.fstat(at)
            if not stat.S_ISREG(found.st_mode) or found.st_size > limit:
                return None
            with open(at, "rb", closefd=False) as file:
                return file.read(found.st_size)
    except OSError:
        return None


def is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name
    )


def unlock_folders(root: Path) -> None:
    """Undo any `chmod` that would keep us from listing or deleting what is below."""
    pending = [str(root)]
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            mode = os.lstat(folder).st_mode
            if stat.S_ISDIR(mode):
                if mode & stat.S_IRWXU != stat.S_IRWXU:
                    Path(folder).chmod(mode | stat.S_IRWXU)
                with os.scandir(folder) as entries:
                    pending += [e.path for e in entries if e.is_dir(follow_symlinks=False)]


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        unlock_folders(folder)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="testwright-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        remove_folder(folder)


def disk_use(root: Path) -> int:
    """Bytes below `root`, counting a file with several names once."""
    blocks: dict[int, int] = {}
    pending = [str(root)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                found = entry.stat(follow_symlinks=False)
                blocks[found.st_ino] = found.st_blocks
                if stat.S_ISDIR(found.st_mode):
                    pending.append(entry.path)
    return sum(blocks.values()) * 512
