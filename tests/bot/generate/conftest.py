import fcntl
import shutil
import subprocess

import pytest

from bot.generate.loop import caller
from gates.sandbox.output import remove_folder
from tests.bot.generate.reviewing import VARIANTS, Prepared, shop

CLAUDE_CODE_VERSION = "2.1.358"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(caller, "_PAUSES", (0, 0, 0))


@pytest.fixture(scope="session")
def separate_claude(data_dir):
    """The folder of a copy of Claude Code that is installed for these tests alone."""
    if not shutil.which("npm"):
        pytest.skip("npm is needed to install Claude Code")
    folder = data_dir / f"claude-code-{CLAUDE_CODE_VERSION}"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            package = f"@anthropic-ai/claude-code@{CLAUDE_CODE_VERSION}"
            subprocess.run(["npm", "install", "--prefix", folder, package], check=True)
            (folder / "installed").touch()
    return folder / "node_modules/.bin"


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, data_dir):
    changes = {}

    def prepare(variant="plain"):
        if variant not in changes:
            repo = shop(tmp_path_factory.mktemp("shop"), **VARIANTS[variant])
            changes[variant] = Prepared(repo, data_dir)
        return changes[variant]

    yield prepare
    for change in changes.values():
        remove_folder(change.context.folder)
