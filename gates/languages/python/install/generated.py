"""Keeping the files that an install step writes into the tree, for the runs that skip the step."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gates.contract.language import Project
from gates.errors import SetupError
from gates.repo.workspace import Workspace
from gates.sandbox.command import Command

_ARCHIVE = "generated/files.tar"


def digest(workspace: Workspace, matters: Callable[[str], bool]) -> str:
    total = hashlib.sha256()
    for path in sorted(filter(matters, workspace.tracked)):
        total.update(
            os.fsencode(path) + b"\0" + hashlib.sha256(workspace.read(path) or b"").digest()
        )
    return total.hexdigest()


def _listing(tree: Path) -> dict[str, tuple[int, int]]:
    found = {}
    for folder, folders, names in os.walk(tree):
        folders[:] = [f for f in folders if f != "__pycache__" and not f.endswith(".egg-info")]
        for path in (Path(folder, name) for name in (*names, *folders)):
            status = path.lstat()
            found[path.relative_to(tree).as_posix()] = status.st_mtime_ns, status.st_size
    return found


@contextmanager
def keeping_generated(
    project: Project, entry: Path, in_key: Callable[[str], bool]
) -> Iterator[None]:
    """A tracked file is kept only if `in_key`, or a later edit to it would be overwritten."""
    workspace = project.workspace
    before = _listing(workspace.tree)
    yield
    written = [
        path
        for path, status in _listing(workspace.tree).items()
        if before.get(path) != status and (path not in workspace.tracked or in_key(path))
    ]
    if written:
        archive = entry / _ARCHIVE
        archive.parent.mkdir()
        names = b"".join(os.fsencode(f"./{path}\0") for path in written)
        argv = ["tar", "-cf", str(archive), "--no-recursion", "--null", "-T", "-"]
        _tar(project, Command(argv, workspace.tree, writable=[archive.parent], stdin=names))


def restore_generated(project: Project, entry: Path) -> None:
    if (archive := entry / _ARCHIVE).exists():
        argv, tree = ["tar", "-xf", str(archive)], project.workspace.tree
        _tar(project, Command(argv, tree, keep_writes=True, read_only=[archive.parent]))


def _tar(project: Project, command: Command) -> None:
    # In the sandbox, since the files and their links are the pull request's.
    if not (done := project.sandbox.run(command)).ok:
        cause = "tar could not copy them. Check that it is installed and that the disk has room"
        raise SetupError("Keeping the generated files", cause, output=done.tail())
