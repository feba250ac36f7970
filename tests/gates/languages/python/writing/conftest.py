from pathlib import Path

import pytest

from gates.contract.language import Project
from gates.contract.options import ProjectOptions
from gates.languages.python.environment import Environment
from gates.languages.python.writing import PythonWriter
from gates.repo.change import ChangedFile, Hunk
from tests.workspaces import workspace_of


@pytest.fixture
def writer_for(tmp_path):
    """A writer for these files. It only reads them, so nothing is installed."""

    def build(files, changed=None, package="."):
        workspace = workspace_of(tmp_path, files)
        sources = [
            ChangedFile(
                path=path,
                old_path=path,
                before=b"",
                after=b"",
                hunks=(Hunk(old_start=line, old_count=1, new_start=line, new_count=1),),
            )
            for path, line in (changed or {}).items()
        ]
        project = Project(workspace, sources, ProjectOptions(), None, tmp_path)
        roots = (f"{package}/src", package)
        environment = Environment(
            project=project,
            python=Path(),
            interpreter=None,
            installed={},
            instruments=Path(),
            package=package,
            source_roots=roots,
            read_only=(),
            env={},
            versions={},
        )
        tests = [
            path
            for path in files
            if "test" in Path(path).name and path.endswith(".py") and "conftest" not in path
        ]
        return PythonWriter(environment, tests)

    return build
