"""Checking that a provider which runs on this machine left the checkout alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import fsdecode

from gates.errors import ExplainedError
from gates.repo.git import GitError, git
from gates.repo.workspace import Workspace


@contextmanager
def unchanged(workspace: Workspace) -> Iterator[None]:
    before = _snapshot(workspace)
    yield
    touched = sorted({name for name, _ in before ^ _snapshot(workspace)})
    if touched:
        raise ExplainedError(
            f"The checkout changed while the model was being asked ({', '.join(touched[:5])}), so "
            "its reply was not used. Check those files; if the edits are yours, run again."
        )


def _snapshot(workspace: Workspace) -> set[tuple[str, tuple[int, ...]]]:
    copies = (workspace.tree, workspace.pristine)
    files = [(folder, name) for folder in copies for name in workspace.tracked]
    with suppress(GitError):  # a bare repository has no files of its own
        listed = git(workspace.repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        files += [(workspace.repo, fsdecode(name)) for name in listed.split(b"\0") if name]
    found = set[tuple[str, tuple[int, ...]]]()
    for folder, name in files:
        with suppress(OSError):
            status = (folder / name).lstat()
            found.add((name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode)))
    return found
