import shutil

import pytest

from bot.generate.providers.containment import unchanged
from gates.errors import ExplainedError
from gates.repo.workspace import Workspace
from tests.repos import make_change, write


@pytest.fixture
def workspace(tmp_path):
    repo = make_change(tmp_path / "repo", {"a.py": "A = 1\n", ".gitignore": "*.log\n"}, {})
    for copy in ("tree", "pristine"):
        shutil.copytree(repo, tmp_path / copy)
    return Workspace(tmp_path / "tree", tmp_path, frozenset({"a.py"}), (), repo, "", "", "")


@pytest.mark.parametrize(
    ("folder", "files"),
    [("repo", {"a.py": "A = 22\n"}), ("repo", {"new.py": ""}), ("pristine", {"a.py": None})],
)
def test_a_touched_file_is_named(workspace, folder, files):
    with pytest.raises(ExplainedError, match=next(iter(files))), unchanged(workspace):
        write(getattr(workspace, folder), files)


def test_an_ignored_file_may_change(workspace):
    with unchanged(workspace):
        write(workspace.repo, {"server.log": "started"})
    assert (workspace.repo / "server.log").exists()
