"""Small git repositories for tests."""

import os
import subprocess
from textwrap import dedent

IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Dev"), ("EMAIL", "dev@example.com"))
}


def git(repo, *args):
    done = subprocess.run(
        ["git", "-C", str(repo), *args], env=os.environ | IDENTITY, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(repo, files):
    """Text is dedented, bytes are written as they are, and None deletes."""
    for name, content in files.items():
        path = repo / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else source(content).encode())


def source(text):
    return dedent(text).lstrip("\n")


def commit(repo, files, message="Change"):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def make_change(repo, base, head, title="Change"):
    """Branch `main` holds `base`; branch `change`, checked out, adds `head`."""
    repo.mkdir(parents=True, exist_ok=True)
    git(repo, "init", "-qb", "main")
    commit(repo, base, "Base")
    git(repo, "switch", "-qc", "change")
    commit(repo, head, title)
    return repo
