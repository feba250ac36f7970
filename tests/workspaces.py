"""A workspace made straight from files, for code that only reads them."""

from gates.repo.workspace import Workspace
from tests.repos import write


def workspace_of(folder, files):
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
