import pytest

from bot.generate.prompt.codebase import Codebase
from bot.generate.prompt.tools import Toolbox
from bot.pipeline.context import Context
from bot.pipeline.reading import read_change
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from gates.baseline.package import InstalledPackage
from tests.bot.generate.reviewing import shop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


@pytest.fixture(scope="module")
def call(folder):
    (folder / "outside.txt").write_text("private words")
    (folder / "repo").mkdir()
    (folder / "repo/link.txt").symlink_to(folder / "outside.txt")
    (folder / "repo/linked").symlink_to(folder)
    repo = shop(folder / "repo", base={".gitignore": ".env\n", "logo.png": b"\x89PNG\0"})
    (repo / ".env").write_text("private words")
    resources = Resources(Settings(data_dir=folder / "data"), None, Recorder())
    scoped = read_change(Context(Request(repo=repo, base="main", repository="shop"), resources))
    (changed,) = scoped.scope.packages
    toolbox = Toolbox(
        Codebase(InstalledPackage(scoped.workspace, changed.language, None, changed.sources, {}))
    )
    return lambda name, arguments: toolbox.answer({"id": "1", "name": name, "input": arguments})


@pytest.mark.parametrize(
    ("name", "arguments", "content"),
    [
        ("read_file", {"path": "pyproject.toml", "first_line": 3}, '3 version = "1"'),
        ("list_folder", {"path": "shop/"}, "__init__.py\ncost.py"),
        ("list_folder", {"path": ""}, ".gitignore\nlogo.png\npyproject.toml\nshop/\ntests/"),
        (
            "find_symbol",
            {"name": "cost.label"},
            'shop/cost.py\n8 def label(count):\n9     return "%d items" % count',
        ),
    ],
)
def test_tracked_files_can_be_looked_up(call, name, arguments, content):
    assert call(name, arguments) == {"type": "tool_result", "tool_use_id": "1", "content": content}


@pytest.mark.parametrize("name", ["read_file", "list_folder"])
@pytest.mark.parametrize(
    "path",
    [
        *("..", "../outside.txt", "shop/../../outside.txt", "{folder}", "{folder}/outside.txt"),
        *("link.txt", "linked", "linked/outside.txt", ".env", ".git", ".git/config", "logo.png"),
        *(["shop/cost.py"], {"path": "shop"}, 3, None),
    ],
)
def test_nothing_else_can(call, folder, name, path):
    result = call(name, {"path": path.format(folder=folder) if isinstance(path, str) else path})
    assert result["is_error"]
    assert "private words" not in result["content"]


@pytest.mark.parametrize(
    ("name", "arguments"), [("find_symbol", {"name": 1}), ("read_file", "x"), ("run", {})]
)
def test_a_malformed_call_is_answered_with_an_error(call, name, arguments):
    assert call(name, arguments)["is_error"]
