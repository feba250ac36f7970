"""Changing the tree for a while, and noticing what a test did to it."""

from __future__ import annotations

import base64
import contextlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from testwright_processes import Json

OUR_TEMP = "testwright-pytest"
CACHES = frozenset(
    [
        "__pycache__",
        ".pytest_cache",
        ".hypothesis",
        ".cache",
        ".git",
        ".benchmarks",
        "node_modules",
        OUR_TEMP,
    ]
)
RESTORABLE_BYTES = 50_000_000


def mutated(root: Path, mutant: Json) -> bytes:
    source = Path(root, mutant["path"]).read_bytes()
    replacement = base64.b64decode(mutant["replacement"])
    return source[: mutant["start"]] + replacement + source[mutant["end"] :]


@contextlib.contextmanager
def laid_over(root: Path, overlay: Json, mutant: Json | None = None) -> Iterator[None]:
    files = {path: text and base64.b64decode(text) for path, text in overlay.items()}
    if mutant:
        files[mutant["path"]] = mutated(root, mutant)
    saved = {path: _saved(root / path) for path in files}
    try:
        for path, content in files.items():
            # Bytecode caches go by time and size, so other content needs another time.
            stamp = 10**9 + zlib.crc32(content or b"") % 10**8
            _put(root / path, None if content is None else (content or b"", stamp * 10**9))
        yield
    finally:
        for path, before in saved.items():
            _put(root / path, before)


def _saved(path: Path) -> tuple[bytes, int] | None:
    return (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() else None


def _put(path: Path, file: tuple[bytes, int] | None) -> None:
    if file is None or path.is_symlink():
        path.unlink(missing_ok=True)
    if file is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file[0])
        os.utime(path, ns=(file[1], file[1]))


class TreeWatcher:
    """Knows the files in the tree, the home folder and the temporary folder."""

    def __init__(self, root: Path, *, restore: bool = False) -> None:
        self.root = root
        self.folders = {str(root), str(Path.home()), tempfile.gettempdir()}
        self.known = self._scan()
        self.copies: dict[str, tuple[bytes, int] | None] = {}
        room = RESTORABLE_BYTES if restore else 0
        for path, (size, _) in sorted(self.known.items(), key=lambda entry: entry[1]):
            if 0 <= size < room:
                room -= size
                with contextlib.suppress(OSError):
                    self.copies[path] = _saved(Path(path))

    def _scan(self) -> dict[str, tuple[int, int]]:
        found = {}
        pending = list(self.folders)
        while pending:
            with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.name in CACHES or entry.path in self.folders or entry.path in _SERVERS:
                        continue
                    if not entry.is_dir(follow_symlinks=False):
                        stat = entry.stat(follow_symlinks=False)
                        found[entry.path] = (stat.st_size, stat.st_mtime_ns)
                    elif entry.path not in _MOUNTS:
                        found[entry.path] = (-1, 0)
                        pending.append(entry.path)
        return found

    def sweep(self, keep: Collection[str] = ()) -> list[str]:
        """Undo what can be undone, and name every path that was made, changed or removed."""
        kept = {
            str(part) for path in keep for part in (self.root / path, *(self.root / path).parents)
        }
        current = self._scan()
        touched = {path for path, _ in current.items() ^ self.known.items()} - kept
        left = []
        for path in sorted(touched):
            with contextlib.suppress(OSError):
                if path not in self.known:
                    left.append(path)
                    shutil.rmtree(path) if current[path][0] < 0 else Path(path).unlink()
                elif path in self.copies:
                    if (_saved(Path(path)) or [None])[0] != (self.copies[path] or [None])[0]:
                        left.append(path)
                    _put(Path(path), self.copies[path])
                else:
                    left.append(path)
                    self.known.pop(path)
                    if path in current:
                        self.known[path] = current[path]
        return left


def _mounts() -> frozenset[str]:
    """Environments and the job's own folder may be mounted below the temporary folder."""
    try:
        table = Path("/proc/self/mountinfo").read_bytes().splitlines()
    except OSError:
        return frozenset()
    points = (line.split()[4].replace(b"\\040", b" ") for line in table)
    return frozenset(map(os.fsdecode, points))


_MOUNTS = _mounts()
# A sandbox starts with these folders empty, so what is there now belongs to the servers.
_SERVERS = {
    str(path) for top in (Path.home(), Path(tempfile.gettempdir())) for path in top.glob("*")
}
