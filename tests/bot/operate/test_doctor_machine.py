import pytest

from bot.operate.doctor.machine import check_commit_signing, check_programs
from bot.settings import Settings


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def add(name, printed=""):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {printed}\n")
        (tmp_path / name).chmod(0o755)

    return add


@pytest.mark.parametrize(("version", "status"), [("v20.20.2", "warning"), ("v24.1.0", "ok")])
def test_a_node_too_old_for_current_tools_is_warned_of(install, version, status):
    install("node", version)
    assert [each.status for each in check_programs() if each.name == "node"] == [status]


def test_a_commit_key_needs_ssh_keygen(install, tmp_path):
    signing = Settings(gitlab_commit_key_file=tmp_path / "key")
    assert check_commit_signing(Settings()) == []
    (finding,) = check_commit_signing(signing)
    assert finding.failed and "openssh-client" in finding.fix
    install("ssh-keygen")
    assert [each.status for each in check_commit_signing(signing)] == ["ok"]
