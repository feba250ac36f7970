"""Small bundled changes. Each fixes a known bug: `main` has the bug, and `change` the fix."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from gates.repo.git import git
from gates.values import Frozen

BASE_BRANCH = "main"
HEAD_BRANCH = "change"
FIRST_REVIEW = "sizes"
REPOSITORY_NAME = "example"

# Fixed, so that an example has the same commits on every machine, whatever git's settings there.
_COMMITTER = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (
        ("NAME", "Testwright"),
        ("EMAIL", "testwright@example.com"),
        ("DATE", "2026-01-01T12:00:00Z"),
    )
} | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


class Example(Frozen):
    name: str
    title: str
    base: dict[str, str]  # every file, by path
    head: dict[str, str]  # the files that the fix changes


def example_names() -> list[str]:
    entries = files(__name__).joinpath("changes").iterdir()
    return sorted(entry.name.removesuffix(".toml") for entry in entries)


def load_example(name: str = FIRST_REVIEW) -> Example:
    text = files(__name__).joinpath("changes", f"{name}.toml").read_text(encoding="utf-8")
    return Example(name=name, **tomllib.loads(text))


def build_example(folder: Path, name: str = FIRST_REVIEW) -> Path:
    """Makes `folder` a git repository with `change` checked out, and returns it."""
    example = load_example(name)
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", BASE_BRANCH, env=_COMMITTER)
    _commit(folder, example.base, "Start the project")
    git(folder, "switch", "-q", "-c", HEAD_BRANCH, env=_COMMITTER)
    _commit(folder, example.head, example.title)
    return folder


def write_files(folder: Path, contents: Mapping[str, str]) -> None:
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _commit(repo: Path, contents: Mapping[str, str], message: str) -> None:
    write_files(repo, contents)
    git(repo, "add", "--force", "--", *contents, env=_COMMITTER)
    git(repo, "commit", "-q", "-m", message, env=_COMMITTER)
