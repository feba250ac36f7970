"""A disposable copy of the head, and where it came from."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gates.repo.git import GitError, git

# The `scope` of a workspace that holds no pull request's code.
DEFAULT_BRANCH = "the default branch"


@dataclass(frozen=True)
class Workspace:
    tree: Path  # the head's files, without .git. Install steps may write here
    scratch: Path  # an empty folder that lasts as long as the run
    tracked: frozenset[str]  # the head's regular files
    absent: tuple[str, ...]  # submodules and LFS pointers, whose content is not fetched
    repo: Path  # the git repository. Never shown to the sandbox
    trusted_commit: str  # the default branch; locally, the merge base
    repository: str  # names the repository in cache keys
    scope: str  # names the pull request in cache keys

    def read(self, path: str) -> bytes | None:
        """A tracked file as it is on the head, whatever install steps did to the tree since."""
        return (self.pristine / path).read_bytes() if path in self.tracked else None

    def write_tree(self) -> None:
        """Left until something has to run, since most of a large repository's cost is here."""
        if not self.tree.exists():
            shutil.copytree(self.pristine, self.tree, symlinks=True)

    def read_trusted(self, path: str) -> bytes | None:
        if path not in self.trusted_paths:
            return None
        if path not in self._trusted_files:
            blob = f"{self.trusted_commit}:{path}"
            self._trusted_files[path] = git(self.repo, "cat-file", "blob", blob)
        return self._trusted_files[path]

    @cached_property
    def _trusted_files(self) -> dict[str, bytes]:
        return {}

    @cached_property
    def trusted_paths(self) -> frozenset[str]:
        try:
            listing = git(self.repo, "ls-tree", "-rz", "--full-tree", self.trusted_commit)
        except GitError:
            return frozenset()
        entries = (os.fsdecode(entry).partition("\t") for entry in listing.split(b"\0"))
        return frozenset(path for about, _, path in entries if " blob " in about)

    @property
    def pristine(self) -> Path:
        """A second copy of the head, which no sandbox can write."""
        return self.tree.with_name("pristine")
