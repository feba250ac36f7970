"""Workspaces and changed files, made without the pipeline."""

import shutil
from difflib import SequenceMatcher

from gates.repo.change import ChangedFile, Hunk
from gates.repo.export import export
from gates.repo.history import History
from gates.repo.workspace import Workspace
from tests.repos import source, write


def workspace_of(folder, files):
    """Made straight from files, for code that only reads them."""
    for copy in ("tree", "pristine"):
        write(folder / copy, files)
    (folder / "scratch").mkdir(exist_ok=True)
    return Workspace(
        tree=folder / "tree",
        scratch=folder / "scratch",
        tracked=frozenset(files),
        absent=(),
        repo=folder,
        trusted_commit="main",
        repository="shop",
        scope="local",
    )


def exported(repo, folder, repository="shop", scope="local"):
    """The head of a git repository whose default branch is `main`."""
    tree, pristine, scratch = (folder / name for name in ("tree", "pristine", "scratch"))
    scratch.mkdir(parents=True)
    history = History(repo)
    tracked, absent = export(history, history.commit("HEAD"), pristine)
    shutil.copytree(pristine, tree, symlinks=True)
    return Workspace(tree, scratch, tracked, absent, repo, "main", repository, scope)


def changed(path, before, after):
    old, new = source(before).encode(), source(after).encode()
    edits = SequenceMatcher(None, old.splitlines(), new.splitlines()).get_opcodes()
    hunks = [
        Hunk(old_start=a + (b > a), old_count=b - a, new_start=c + (d > c), new_count=d - c)
        for kind, a, b, c, d in edits
        if kind != "equal"
    ]
    return ChangedFile(path=path, old_path=path, before=old, after=new, hunks=tuple(hunks))
