"""A disposable copy of the head, and where it came from."""

from dataclasses import dataclass
from pathlib import Path

from gates.repo.git import GitError, git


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

    def read_trusted(self, path: str) -> bytes | None:
        try:
            return git(self.repo, "cat-file", "blob", f"{self.trusted_commit}:{path}")
        except GitError:
            return None

    @property
    def pristine(self) -> Path:
        """A second copy of the head, which no sandbox can write."""
        return self.tree.with_name("pristine")
