"""Writing the files that are laid over a tree."""

import os
import zlib
from pathlib import Path, PurePosixPath

from gates.sandbox.output import is_inside, remove_folder
from gates.values import Overlay


def write_overlay(overlay: Overlay, folder: Path, *, modes_from: Path) -> None:
    """Whatever is in the way is replaced, links included, so nothing lands outside `folder`."""
    for name, content in sorted(overlay.items(), key=lambda item: item[1] is not None):
        if not is_inside(name):
            raise ValueError(f"{name!r} is not a path inside the tree")
        executable = os.access(modes_from / name, os.X_OK) and (modes_from / name).is_file()
        parents = [folder / parent for parent in reversed(PurePosixPath(name).parents[:-1])]
        if content is None:
            if not any(parent.is_symlink() for parent in parents):
                _clear(folder / name)
            continue
        for parent in parents:
            if parent.is_symlink() or not parent.is_dir():
                _clear(parent)
                parent.mkdir()
        path = folder / name
        _clear(path)
        path.write_bytes(content)
        path.chmod(0o755 if executable else 0o644)
        # Bytecode caches trust a file's size and second. A time drawn from the content keeps them
        # valid from run to run, and tells apart two mutants of one size written in one second.
        stamp = 1_000_000_000 + zlib.crc32(content) % 500_000_000
        os.utime(path, (stamp, stamp))


def _clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_folder(path)
    elif os.path.lexists(path):
        path.unlink()
