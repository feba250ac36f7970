import pytest

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.sandbox.command import Command


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/kept.txt").write_text("original")
    return tmp_path / "tree"


@pytest.fixture
def confined():
    return open_sandbox(Settings())


@pytest.fixture(params=["as found", "copying", "unconfined"])
def sandbox(request):
    sandbox = open_sandbox(Settings(), isolate=request.param != "unconfined")
    if request.param == "copying":
        sandbox.overlays = False
    return sandbox


@pytest.fixture
def shell(tree):
    def run(sandbox, script, **options):
        return sandbox.run(Command(["sh", "-c", script], tree, **options))

    return run
