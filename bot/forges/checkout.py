"""Fetching a pull request with as little history as its merge base needs."""

from pathlib import Path

from bot.forges.remote import Remote, init_bare
from bot.forges.values import Checkout, PullRequest
from gates.repo.git import git_text

_DEPTHS = (64, 1024, 2**31 - 1)  # git reads the last as "everything"


def fetch_pull(remote: Remote, pull: PullRequest, folder: Path) -> Checkout:
    repo = init_bare(folder)
    sources = {"head": pull.head_ref, "base": f"refs/heads/{pull.base_branch}", "trusted": "HEAD"}
    refspecs = [f"+{source}:refs/heads/{name}" for name, source in sources.items()]
    for depth in _DEPTHS:
        remote.fetch(repo, f"--depth={depth}", *refspecs)
        if _reaches_merge_base(repo):
            break
    git_text(repo, "symbolic-ref", "HEAD", "refs/heads/head")
    tips = git_text(repo, "rev-parse", *(f"refs/heads/{name}" for name in sources)).split()
    return Checkout(repo=repo, head=tips[0], base=tips[1], trusted=tips[2])


def _reaches_merge_base(repo: Path) -> bool:
    """Finding some common ancestor is not enough: a nearer one could lie beyond the cut."""
    cut = repo / "shallow"
    if not cut.exists():
        return True
    unshared = git_text(repo, "rev-list", "refs/heads/base...refs/heads/head").split()
    return set(cut.read_text().split()).isdisjoint(unshared)
