"""The folder in which a type checker keeps what it has checked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gates.contract.language import Project
from gates.repo.workspace import DEFAULT_BRANCH
from gates.sandbox.cache import Cache, Reach


@contextmanager
def lint_cache(project: Project, key: object) -> Iterator[Path]:
    """A pull request's code can write here, through a plugin, so each has a folder of its own.

    It starts as a copy of the default branch's.
    """
    workspace = project.workspace
    with Cache(project.cache, workspace).writable("lint", key, Reach.PULL_REQUEST) as own:
        if workspace.scope != DEFAULT_BRANCH and not any(own.iterdir()):
            default = replace(workspace, scope=DEFAULT_BRANCH)
            shared = Cache(project.cache, default).writable("lint", key, Reach.PULL_REQUEST)
            # A checker treats a file that is missing or damaged as not checked yet.
            with shared as folder, suppress(OSError):
                shutil.copytree(folder, own, symlinks=True, dirs_exist_ok=True)
        yield own
