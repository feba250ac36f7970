import pytest
from _pytest.config.findpaths import locate_config

from gates.languages.python.project.files import Files
from gates.languages.python.project.pytest_settings import pytest_settings
from tests.workspaces import workspace_of

ABOVE = {"setup.cfg": "[tool:pytest]\ntestpaths = above\n"}


@pytest.mark.parametrize(
    ("name", "text", "folder", "settings"),
    [
        ("pytest.ini", "", "app", {}),
        (".pytest.toml", "", "app", {}),
        ("pytest.toml", "[pytest]\ntestpaths = ['qa']", "app", {"testpaths": ["qa"]}),
        ("pyproject.toml", "[tool.pytest.ini_options]", "app", {}),
        ("pyproject.toml", "[tool.pytest]\ntestpaths = ['qa']", "app", {"testpaths": ["qa"]}),
        ("pyproject.toml", "[tool.pytest]", ".", {"testpaths": "above"}),
        ("tox.ini", "[pytest]", "app", {}),
        ("tox.ini", "[tox]", ".", {"testpaths": "above"}),
        ("setup.cfg", "[tool:pytest]", "app", {}),
    ],
)
def test_the_settings_are_those_that_pytest_itself_finds(tmp_path, name, text, folder, settings):
    workspace = workspace_of(tmp_path, ABOVE | {f"app/{name}": text})
    assert pytest_settings(Files(workspace), "app") == (folder, settings)
    root, _, found, _ = locate_config(workspace.pristine / "app", [])
    assert (root, found.keys()) == (workspace.pristine / folder, settings.keys())
