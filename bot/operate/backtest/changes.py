"""A repository's merged changes, each remade without its tests in a repository of our own."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gates.contract.language import Role
from gates.errors import UsageError
from gates.languages.registry import classify
from gates.repo.git import git, git_text
from gates.repo.history import History

# Fixed, so that the same change is remade as the same commit.
_MAKER = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Testwright"), ("EMAIL", "none"), ("DATE", "@0 +0000"))
}


@dataclass(frozen=True)
class HiddenChange:
    repo: Path
    base: str
    head: str  # the change, with every test file as it is on the base
    message: str
    tests: dict[str, bytes | None]  # the authors' versions of those files


def merged_commits(repo: Path, last: int, named: Sequence[str]) -> list[str]:
    """Newest first. A merge commit stands for all that it brought in."""
    history = History(repo)
    if not named:
        options = ("--first-parent", "--min-parents=1", f"--max-count={last}")
        if commits := git_text(repo, "rev-list", *options, "HEAD", "--").split():
            return commits
        raise UsageError("This history holds no change. If the clone is shallow, deepen it.")
    commits = list(dict.fromkeys(map(history.commit, named)))
    for commit in commits:
        if not git_text(repo, "show", "--no-patch", "--format=%P", commit):
            raise UsageError(f"{commit[:7]} has no parent. If the clone is shallow, deepen it.")
    return commits


def hide_tests(repo: Path, commit: str, folder: Path) -> HiddenChange:
    """`folder` becomes a repository that borrows the checkout's objects and writes none there."""
    git(folder, "init", "--quiet", "--bare")
    objects = (repo / git_text(repo, "rev-parse", "--git-path", "objects")).resolve()
    (folder / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    base = History(repo).commit(f"{commit}^")
    (folder / "shallow").write_text(f"{base}\n")
    own = History(folder, {"GIT_INDEX_FILE": str(folder / "index"), **_MAKER})
    old, new = own.blobs(base), own.blobs(commit)
    hidden = [p for p in sorted(old | new) if old.get(p) != new.get(p) and _is_test(p)]
    entries = (
        f"{old[path].mode} {old[path].id}\t{path}\0" if path in old else f"0 {'0' * 40}\t{path}\0"
        for path in hidden
    )
    own.git("read-tree", commit)
    own.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))
    tree = own.git("write-tree").decode().strip()
    head = own.git("commit-tree", "-p", base, "-m", "Without its tests", tree).decode().strip()
    written = [new[path] for path in hidden if path in new and new[path].is_file]
    tests = dict.fromkeys(hidden) | {blob.path: text for blob, text in own.contents(written)}
    message = git_text(repo, "log", "--reverse", "--no-merges", "--format=%B", f"{base}..{commit}")
    return HiddenChange(folder, base, head, message, tests)


def _is_test(path: str) -> bool:
    found = classify(path)
    return found is not None and found[1] is Role.TEST
