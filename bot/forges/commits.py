"""Building a commit, and recognising it again, without a working tree."""

from pathlib import Path

from bot.forges.errors import PermanentError
from bot.forges.values import NewCommit
from gates.repo.git import GitError, git, git_text
from gates.values import Frozen


class Author(Frozen):
    name: str
    email: str
    signing_key: Path | None = None  # an SSH private key


def build_commit(repo: Path, commit: NewCommit, author: Author) -> str:
    env = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", author.name), ("EMAIL", author.email))
    }
    signing = f"--gpg-sign={author.signing_key}" if author.signing_key else "--no-gpg-sign"
    env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "gpg.format", "GIT_CONFIG_VALUE_0": "ssh"}
    message = commit.message.strip().encode() + b"\n"
    try:
        tree = _build_tree(repo, commit)
        made = git(repo, "commit-tree", signing, "-p", commit.parent, tree, stdin=message, env=env)
    except GitError as error:
        raise PermanentError(f"The commit could not be made: {error.output}") from None
    return made.decode().strip()


def find_commit(repo: Path, tip: str, commit: NewCommit) -> str | None:
    """The ancestor of `tip` that has this parent and subject, and changes exactly these files."""
    for line in git_text(repo, "rev-list", "--parents", tip).splitlines():
        found, *parents = line.split()
        if parents != [commit.parent]:
            continue
        subject = git_text(repo, "log", "-1", "--format=%B", found).partition("\n")[0]
        if subject.strip() != commit.message.strip().partition("\n")[0].strip():
            continue
        # Contents alone, since a forge that builds the commit chooses the modes.
        differences = git_text(repo, "diff-tree", "-r", _build_tree(repo, commit), found)
        if all(entry.split()[2] == entry.split()[3] for entry in differences.splitlines()):
            return found
    return None


def _build_tree(repo: Path, commit: NewCommit) -> str:
    git(repo, "read-tree", commit.parent)
    for file in commit.files:
        blob = git(repo, "hash-object", "-w", "--no-filters", "--stdin", stdin=file.content)
        before = git_text(repo, "ls-tree", commit.parent, "--", f":(literal){file.path}")
        mode = "100755" if before.startswith("100755") else "100644"
        git(repo, "update-index", "--add", "--cacheinfo", mode, blob.decode().strip(), file.path)
    return git_text(repo, "write-tree")
