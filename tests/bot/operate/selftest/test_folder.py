import subprocess
import sys
import tempfile

import pytest

from bot.operate.selftest.folder import clear_abandoned, scratch

PREFIX = "testwright-selftest-one"
DIES = f"""
import os
from bot.operate.selftest.folder import scratch
with scratch({PREFIX!r}, ["gitlab:acme/scratch"]) as folder:
    (folder / "local/closed").mkdir(parents=True)
    (folder / "local").chmod(0o500)
    os._exit(1)
"""


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


def test_an_exception_tears_down_too(tmp_path):
    with pytest.raises(KeyError), scratch(PREFIX, []):
        raise KeyError

    assert not list(tmp_path.iterdir())


def test_the_next_self_test_clears_up_after_a_killed_one_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-c", DIES])
    bystanders = {tmp_path / "testwright-selftest-notes", tmp_path / "other"}
    for folder in bystanders:
        folder.mkdir()
    cleared = []

    with scratch("testwright-selftest-running", []) as running:
        assert clear_abandoned(lambda *what: cleared.append(what)) == [PREFIX]
        assert set(tmp_path.iterdir()) == {running, *bystanders}
    assert cleared == [("gitlab:acme/scratch", PREFIX)]
