import pytest

from gates.errors import SetupError
from gates.languages.python.project.files import Files
from tests.workspaces import workspace_of


def test_each_format_is_read_and_only_the_files_read_are_recorded(tmp_path):
    contents = {
        "Pipfile": b"[a]\nb = 'c'\n",
        "setup.cfg": b"[a]\r\nb = c\r\n",
        "hooks.yaml": b"a: {b: c}\n",
        "pyrightconfig.json": b'{"a": {"b": "c"}}',
    }
    files = Files(workspace_of(tmp_path, contents | {"tox.ini": b"[a]\n"}))
    assert [files.section(path, "a") for path in contents] == [{"b": "c"}] * 4
    assert files.document("missing.toml") == {}
    assert files.consulted == contents


def test_a_malformed_file_has_no_section_and_is_an_error_when_read_whole(tmp_path):
    files = Files(workspace_of(tmp_path, {"pyproject.toml": "[tool.ruff"}))
    assert files.section("pyproject.toml", "tool", "ruff") is None
    with pytest.raises(SetupError, match="not valid TOML"):
        files.document("pyproject.toml")
