"""Reading commits, trees and the working tree from git, without changing the repository."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from gates.errors import UsageError
from gates.repo.git import GitError, git, git_text

BATCH_BYTES = 20_000_000
NEVER_WORK = ("node_modules/", "__pycache__/", ".tox/", ".nox/", "*.egg-info/")


@dataclass(frozen=True)
class Blob:
    path: str
    mode: str
    id: str
    size: int

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


@dataclass(frozen=True)
class History:
    repo: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        return git(self.repo, *args, stdin=stdin, env=self.env)

    def commit(self, ref: str) -> str:
        try:
            return git_text(
                self.repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
            )
        except GitError:
            raise UsageError(
                f"There is no commit `{ref}` in this repository. Fetch it, or name another branch."
            ) from None

    def merge_base(self, base: str, head: str) -> str:
        try:
            return git_text(self.repo, "merge-base", self.commit(base), head)
        except GitError:
            raise UsageError(
                f"`{base}` and the head share no history here. "
                "If the clone is shallow, run `git fetch --unshallow`."
            ) from None

    def blobs(self, tree: str) -> dict[str, Blob]:
        found = {}
        for entry in self.git("ls-tree", "-r", "-l", "-z", "--full-tree", tree).split(b"\0")[:-1]:
            facts, _, name = entry.partition(b"\t")
            mode, _, blob, size = facts.decode().split()
            path = name.decode(errors="surrogateescape")
            found[path] = Blob(path, mode, blob, int(size) if size.isdigit() else 0)
        return found

    def contents(self, blobs: Sequence[Blob]) -> Iterator[tuple[Blob, bytes]]:
        """In batches, so that a large repository is never all in memory."""
        batch: list[Blob] = []
        size = 0
        for number, blob in enumerate(blobs, 1):
            batch.append(blob)
            size += blob.size
            if size >= BATCH_BYTES or number == len(blobs):
                asked = "".join(f"{member.id}\n" for member in batch).encode()
                output, at = self.git("cat-file", "--batch", stdin=asked), 0
                for member in batch:
                    start = output.index(b"\n", at) + 1
                    yield member, output[start : start + member.size]
                    at = start + member.size + 1
                batch, size = [], 0

    def copy(self, blob: Blob, path: Path) -> None:
        """For a file too large to be held in memory."""
        with path.open("wb") as file:
            git(self.repo, "cat-file", "blob", blob.id, env=self.env, into=file)

    def with_working_tree(self, folder: Path) -> tuple["History", str]:
        """The working tree as a git tree, written to `folder` instead of the repository."""
        index, objects = (
            self.repo / git_text(self.repo, "rev-parse", "--git-path", name)
            for name in ("index", "objects")
        )
        (folder / "objects").mkdir(parents=True)
        with suppress(FileNotFoundError):
            shutil.copy2(index, folder / "index")
        (folder / "objects/info").mkdir()
        (folder / "objects/info/alternates").write_bytes(os.fsencode(objects.resolve()) + b"\n")
        env = {
            "GIT_INDEX_FILE": str(folder / "index"),
            "GIT_OBJECT_DIRECTORY": str(folder / "objects"),
        }
        private = replace(self, env=env)
        private.git("add", "--update")
        excluded = [f"--exclude={pattern}" for pattern in NEVER_WORK]
        new = private.git("ls-files", "--others", "--exclude-standard", *excluded, "-z").split(
            b"\0"
        )
        venvs = tuple(
            name.removesuffix(b"pyvenv.cfg") for name in new if name.endswith(b"/pyvenv.cfg")
        )
        files = [
            name for name in new[:-1] if not name.endswith(b"/") and not name.startswith(venvs)
        ]
        private.git(
            "update-index", "--add", "-z", "--stdin", stdin=b"".join(f + b"\0" for f in files)
        )
        return private, private.git("write-tree").decode().strip()
