import os

import pytest

from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.errors import SandboxError
from gates.sandbox.output import read_regular
from tests.gates.sandbox.programs import listener, python


@pytest.mark.parametrize("network", [False, True])
def test_no_variable_of_the_worker_can_be_read(monkeypatch, shell, network):
    monkeypatch.setenv("SOME_NEW_TOKEN", "dummy-secret")
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    done = shell(open_sandbox(Settings()), script, network=network)
    assert b"HOME=" in done.stdout
    assert b"dummy-secret" not in done.stdout


def test_only_the_folders_given_are_seen(confined, shell, tmp_path):
    for name in ("shown", "hidden"):
        (tmp_path / name).mkdir()
    done = shell(
        confined, f"ls {tmp_path}; touch {tmp_path}/shown/x", read_only=[tmp_path / "shown"]
    )
    assert done.stdout == b"shown\n"
    assert b"Read-only file system" in done.stderr


def test_the_command_has_no_privileges_and_is_not_root(confined, shell, tree):
    done = shell(
        confined, "touch mine; grep CapEff /proc/self/status; unshare -U true", keep_writes=True
    )
    assert done.stdout.split() == [b"CapEff:", b"0" * 16]
    assert not done.ok
    assert (tree / "mine").stat().st_uid != 0


def test_a_listener_on_the_machine_gets_no_connection(confined, tree):
    with listener() as server:
        code = f"import socket; socket.create_connection(('127.0.0.1', {server.server_port}))"
        for network in (False, True):
            assert "ConnectionRefusedError" in python(confined, tree, code, network=network).tail()
    assert server.requests == []


def test_loopback_a_user_time_zones_and_shared_memory_are_there(confined, tree):
    code = """
        import multiprocessing, os, pwd, socket, time
        server = socket.create_server(("localhost", 0))
        socket.create_connection((socket.gethostname(), server.getsockname()[1]))
        multiprocessing.Lock()
        print(pwd.getpwuid(os.getuid()).pw_dir == os.environ["HOME"], time.timezone)
    """
    assert python(confined, tree, code, env={"TZ": "Asia/Tokyo"}).tail() == "True -32400"


def test_a_daemon_ends_with_the_command(confined, shell, tree):
    shell(confined, "exec 9> lock; flock 9; setsid sleep 600 &", keep_writes=True)
    assert shell(confined, "flock -n lock true", keep_writes=True).ok


def test_a_process_cannot_pass_the_memory_limit(confined, tree):
    assert "MemoryError" in python(confined, tree, "bytearray(200_000_000)", memory_mb=64).tail()


def test_shared_memory_counts_too(confined, tree):
    code = """
        import mmap, time
        memory = mmap.mmap(-1, 200_000_000)
        for at in range(0, len(memory), 4096):
            memory[at] = 1
        time.sleep(600)
    """
    assert "together used more than 128 MB" in python(confined, tree, code, memory_mb=64).tail()


@pytest.mark.parametrize("folder", [".", "/tmp", "$HOME"])
def test_no_folder_in_memory_grows_without_bound(confined, shell, folder):
    script = f"for n in $(seq 10); do head -c 9M /dev/zero > {folder}/$n || exit; done; sleep 600"
    done = shell(confined, script, memory_mb=32)
    assert "No space left" in done.tail() or "wrote more than 32 MB" in done.tail()


def test_the_number_of_processes_is_limited(confined, tree):
    code = """
        import resource, subprocess
        print(resource.getrlimit(resource.RLIMIT_NPROC)[1] <= 1024, flush=True)
        resource.setrlimit(resource.RLIMIT_NPROC, (10, 10))
        [subprocess.Popen(["sleep", "600"]) for _ in range(20)]
    """
    done = python(confined, tree, code)
    assert (done.stdout, b"BlockingIOError" in done.stderr) == (b"True\n", True)


def test_a_link_left_in_a_writable_folder_is_not_mounted(confined, shell, tree, tmp_path):
    (tree / "modules").symlink_to(tmp_path)
    with pytest.raises(SandboxError, match="leads out of"):
        shell(confined, "true", read_only=[tree / "modules"])


@pytest.mark.parametrize(
    "name", ["link", "linked/kept.txt", "pipe", "folder", "large", "absent", "../tree/kept.txt"]
)
def test_only_small_regular_files_are_read_back(tree, name):
    (tree / "link").symlink_to("kept.txt")
    (tree / "linked").symlink_to(".")
    (tree / "folder").mkdir()
    (tree / "large").write_text("123456789")
    os.mkfifo(tree / "pipe")
    assert read_regular(tree, name, 8) is None
    assert read_regular(tree, "kept.txt", 8) == b"original"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "not installed.*apt-get install bubblewrap"),
        ("echo --unshare-all", "too old.*0.8 or later"),
        ("echo --disable-userns; echo no namespaces >&2; exit 1", "does not work.*no namespaces"),
    ],
)
def test_a_missing_or_broken_bubblewrap_is_explained(monkeypatch, tmp_path, script, message):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=f"(?s){message}.*--no-sandbox"):
        open_sandbox(Settings())
