"""Starting the sandbox on hosts that restrict it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.sandbox.advice import advice_for
from gates.sandbox.cgroup import commands_allowed

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root has a first stage")


@as_root
def test_root_starts_one_bubblewrap_and_without_privileges(monkeypatch, tmp_path, shell):
    """Ubuntu's profile denies every capability to what bubblewrap starts, so it must come last."""
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\n"
        '[ "$1" = --help ] && echo --disable-userns && exit\n'
        '[ "$(id -u) $(id -G)" = "65534 65534" ] || exit 1\n'
        "grep -E '^Cap(Inh|Prm|Eff|Amb):.*[1-9a-f]' /proc/$$/status && exit 1\n"
        f'exec {shutil.which("bwrap")} "$@"\n'
    )
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert shell(open_sandbox(Settings()), "cat kept.txt").stdout == b"original"


def test_starting_leaves_no_mount_descriptor_or_ignored_signal_behind(confined, shell, tmp_path):
    folder = tmp_path / "odd name\n#\\040\té,"
    folder.mkdir(mode=0o700)
    (folder / "kept.txt").touch()
    script = "grep SigIgn /proc/self/status; for fd in /proc/[0-9]*/fd/*; do ls -d $fd/.; done"
    done = shell(confined, script, writable=[folder])
    # A suite that was started in the background ignores some signals already.
    assert done.stdout == subprocess.check_output(["grep", "SigIgn", "/proc/self/status"])
    assert (folder / "kept.txt").exists()
    assert "gathered" not in Path("/proc/self/mountinfo").read_text()


def test_a_strict_umask_and_a_private_single_file_are_no_obstacle(confined, shell, tmp_path):
    before = os.umask(0o077)
    try:
        (tmp_path / "certificate").write_text("shown")
        done = shell(confined, f"cat {tmp_path}/certificate", read_only=[tmp_path / "certificate"])
    finally:
        os.umask(before)
    assert done.stdout == b"shown"


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


MASKED = {"proc/self/mountinfo": "9 8 0:5 /sys /proc/sys ro,nosuid - proc proc rw\n"}
UBUNTU = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}
SELINUX = {"proc/self/attr/current": "system_u:system_r:container_t:s0:c1,c2\0"}


@pytest.mark.parametrize(
    ("files", "variables", "said", "unsaid"),
    [
        ({}, {}, "max_user_namespaces", "container"),
        (MASKED, {"KUBERNETES_SERVICE_HOST": "x"}, "procMount: Unmasked", "sysctl"),
        (MASKED, {}, "systempaths=unconfined`", "sysctl"),
        (MASKED | SELINUX, {}, "label=disable", "sysctl"),
        (UBUNTU, {}, "bwrap-userns-restrict", "container"),
        (UBUNTU | {".dockerenv": ""}, {}, "userns=0", "bwrap-userns-restrict"),
    ],
)
def test_the_advice_fits_the_machine(tmp_path, files, variables, said, unsaid):
    advice = advice_for(machine(tmp_path, files), variables)
    assert said in advice
    assert unsaid not in advice


@pytest.mark.parametrize(
    ("limits", "commands"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"bot/worker/memory.max": str(8 << 30), "bot/cpu.max": "600000 100000"}, 4),
        ({"bot/memory.max": str(1 << 30)}, 1),
    ],
)
def test_a_quota_or_memory_limit_lowers_the_commands_at_once(tmp_path, limits, commands):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    root = machine(tmp_path, files | {"proc/self/cgroup": "0::/bot/worker\n"})
    assert commands_allowed(8, root) == commands
