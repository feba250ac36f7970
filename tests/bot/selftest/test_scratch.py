import subprocess
import sys
import tempfile

import pytest

from bot.selftest.scratch import clear_abandoned, scratch

PREFIX = "testwright-selftest-one"
DIES = f"""
import os
from bot.selftest.scratch import scratch
with scratch({PREFIX!r}, ["gitlab:acme/scratch"], None) as folder:
    (folder / "local/closed").mkdir(parents=True)
    (folder / "local").chmod(0o500)
    os._exit(1)
"""


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


class Targets(list):
    reachable = True

    def __call__(self, target, prefix):
        self.append((target, prefix))
        return self.reachable


def test_an_exception_tears_down_too(tmp_path):
    cleared = Targets()
    with pytest.raises(KeyError), scratch(PREFIX, ["github:acme/scratch"], cleared):
        raise KeyError

    assert cleared == [("github:acme/scratch", PREFIX)]
    assert not list(tmp_path.iterdir())


def test_the_next_self_test_clears_up_after_a_killed_one_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-c", DIES])
    bystanders = {tmp_path / "testwright-selftest-notes", tmp_path / "other"}
    for folder in bystanders:
        folder.mkdir()
    cleared = Targets()

    with scratch("testwright-selftest-running", [], cleared) as running:
        assert clear_abandoned(cleared) == [PREFIX]
        assert set(tmp_path.iterdir()) == {running, *bystanders}
    assert cleared == [("gitlab:acme/scratch", PREFIX)]


def test_a_forge_that_was_down_is_cleared_next_time(tmp_path):
    cleared = Targets()
    cleared.reachable = False
    with scratch(PREFIX, ["github:acme/scratch"], cleared) as folder:
        (folder / "local").mkdir()
    assert [path.name for path in folder.iterdir()] == ["manifest.json"]

    cleared.reachable = True
    assert clear_abandoned(cleared) == [PREFIX]
    assert not list(tmp_path.iterdir())
