"""What the scripts do about missing programs, on a pretend machine whose PATH we make."""

import shutil
import subprocess
from pathlib import Path

import pytest

INSTALL = Path(__file__).parents[2] / "script/install.sh"
COMMAND = "apt-get install -y -qq --no-install-recommends bubblewrap redis-server"


@pytest.fixture
def install(tmp_path):
    def run(user, **programs):
        for name in ("dirname", "sh"):
            (tmp_path / name).symlink_to(shutil.which(name))
        pretended = {"id": f"echo {user}", "uname": "echo Linux", "git": ":", **programs}
        for name, body in pretended.items():
            path = tmp_path / name.replace("_", "-")
            path.write_text(f"#!/bin/sh\n{body}\n")
            path.chmod(0o755)
        return subprocess.run(
            [
                shutil.which("bash"),
                "-c",
                '. "$0"; install_programs git bwrap redis-server',
                INSTALL,
            ],
            env={"PATH": str(tmp_path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


def test_root_installs_what_is_missing_and_says_so(install):
    done = install(0, apt_get='echo "ran apt-get $*"')

    assert (done.returncode, done.stdout) == (0, "")
    assert "Installing bubblewrap redis-server\n" in done.stderr
    assert f"ran {COMMAND}" in done.stderr


def test_a_user_installs_with_sudo(install):
    done = install(1000, apt_get='echo "ran apt-get $*"', sudo='[ "$1" = -n ] || exec "$@"')

    assert done.returncode == 0
    assert "with sudo" in done.stderr
    assert f"ran {COMMAND}" in done.stderr


@pytest.mark.parametrize("sudo", [{}, {"sudo": "exit 1"}])
def test_a_user_without_sudo_is_given_one_command(install, sudo):
    done = install(1000, apt_get="echo ran", **sudo)

    assert done.returncode == 1
    assert f"  sudo sh -c 'apt-get update -qq && {COMMAND}'\n" in done.stderr
    assert "ran" not in done.stderr.split()


def test_nothing_is_said_when_nothing_is_missing(install):
    done = install(1000, bwrap=":", valkey_server=":")

    assert (done.returncode, done.stderr) == (0, "")
