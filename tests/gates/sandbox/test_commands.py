import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import CancelledError

import pytest

from gates.errors import SetupError
from gates.sandbox.command import TREE, Command
from gates.sandbox.process import OUTPUT_LIMIT
from gates.sandbox.services import check_services, with_services
from gates.sandbox.threads import command_threads


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    return tmp_path / "out"


def is_released(lock):
    """The lock is free once every process that held it has ended."""
    with lock.open() as file:
        for _ in range(600):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                time.sleep(0.05)
    return False


def test_status_input_and_both_outputs_come_back(sandbox, shell):
    done = shell(sandbox, "cat; echo oops >&2; exit 3", stdin=b"given")
    assert (done.status, done.stdout, done.stderr, done.ok) == (3, b"given", b"oops\n", False)


def test_a_missing_program_is_a_status(sandbox, tree):
    assert sandbox.run(Command(["no-such-program"], tree)).status == 127


def test_writes_to_the_tree_are_thrown_away(sandbox, shell, tree):
    done = shell(sandbox, "echo more >> kept.txt && touch new && cat kept.txt")
    assert done.stdout == b"originalmore\n"
    assert {path.name: path.read_text() for path in tree.iterdir()} == {"kept.txt": "original"}


def test_writes_are_kept_on_request(sandbox, shell, tree):
    shell(sandbox, "cp laid copy", keep_writes=True, overlay={"laid": b"over"})
    assert (tree / "copy").read_text() == "over"


def test_a_file_added_between_commands_can_be_changed(sandbox, shell, tree):
    (tree / "deep").mkdir()
    for _ in range(3):
        shell(sandbox, "sleep 0.1")
    (tree / "deep/late").write_text("a")
    assert shell(sandbox, "echo b >> deep/late && cat deep/late").stdout == b"ab\n"


def test_an_overlay_adds_replaces_and_removes(sandbox, shell, tree):
    (tree / "gone").touch()
    (tree / "script").touch(mode=0o755)
    overlay = {"a b/größe": b"new", "kept.txt": b"-", "gone": None, "script": b"#!/bin/sh\necho +"}
    done = shell(sandbox, "cat 'a b/größe' kept.txt; ./script; ls gone", overlay=overlay)
    assert (done.stdout, done.ok) == (b"new-+\n", False)


def test_an_overlay_is_not_written_through_a_link(sandbox, shell, tree, out):
    (out / "file").write_text("mine")
    (tree / "link").symlink_to(out / "file")
    (tree / "folder").symlink_to(out)
    overlay = {"link": b"x", "folder/file": b"y"}
    done = shell(sandbox, "cat link folder/file", overlay=overlay, keep_writes=True)
    assert (done.stdout, (out / "file").read_text()) == (b"xy", "mine")


@pytest.mark.parametrize("name", ["../up", "/absolute", ""])
def test_an_overlay_outside_the_tree_is_refused(sandbox, shell, name):
    with pytest.raises(ValueError, match="not a path inside"):
        shell(sandbox, "true", overlay={name: b""})


def test_times_follow_content_so_that_bytecode_is_never_stale(sandbox, shell, tree):
    os.utime(tree / "kept.txt", (1234, 1234))
    first, again, other = (
        shell(sandbox, "stat -c %Y kept.txt laid", overlay={"laid": content}).stdout.split()
        for content in (b"a < b", b"a < b", b"a > b")
    )
    assert first == again
    assert (other[0], other[1] != first[1]) == (b"1234", True)


def test_the_tree_is_found_by_its_placeholder(sandbox, tree):
    (tree / "sub").mkdir()
    (tree / "sub/tool").write_text('#!/bin/sh\ncat "$1" "$WHERE" ../kept.txt')
    (tree / "sub/tool").chmod(0o755)
    env = {"WHERE": f"{TREE}/kept.txt", "PATH": f"{TREE}/sub"}
    done = sandbox.run(Command(["tool", f"{TREE}/kept.txt"], tree, cwd="sub", env=env))
    assert done.stdout == b"original" * 3


def test_private_folders_work_and_can_be_deleted_afterwards(sandbox, shell, tmp_path, out):
    given = tmp_path / "given"
    given.mkdir(mode=0o700)
    (given / "file").touch(mode=0o600)
    script = f"mkdir {out}/locked && cp {given}/file {out}/locked && chmod 0 {out}/locked"
    assert shell(sandbox, script, read_only=[given], writable=[out]).ok
    assert (out / "locked/file").exists()
    assert given.stat().st_uid == os.getuid()
    shutil.rmtree(out)


def test_output_keeps_its_start_and_end_within_a_cap(sandbox, shell):
    done = shell(sandbox, f"echo first; head -c {3 * OUTPUT_LIMIT} /dev/zero; echo last")
    assert len(done.stdout) < OUTPUT_LIMIT + 100
    assert (done.stdout[:5], done.stdout[-5:]) == (b"first", b"last\n")


@pytest.mark.parametrize(("rest", "timeout"), [("", 60), ("sleep 600", 3)])
def test_nothing_outlives_a_command(sandbox, shell, out, rest, timeout):
    script = f"exec 9> {out}/lock; flock 9; sleep 600 & {rest}"
    done = shell(sandbox, script, writable=[out], timeout=timeout)
    assert done.timed_out == bool(rest)
    assert is_released(out / "lock")


def test_an_interruption_while_waiting_ends_the_command(sandbox, shell, out):
    def interrupt(*_):
        if (out / "ready").exists():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    script = f"exec 9> {out}/lock; flock 9; touch {out}/ready; sleep 600"
    try:
        with pytest.raises(KeyboardInterrupt):
            shell(sandbox, script, writable=[out])
    finally:
        signal.signal(signal.SIGALRM, before)
    assert is_released(out / "lock")


WORKER = """
import signal
import subprocess
import sys
from pathlib import Path
from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.sandbox.command import Command

tree, out = map(Path, sys.argv[3:])
script = f"exec 9> {out}/lock; flock 9; sleep 600 & echo > {out}/ready; sleep 600"
sandbox = open_sandbox(Settings(), isolate=sys.argv[1] == "True")

class Stalling(subprocess.Popen):
    def __init__(self, argv, **options):
        super().__init__(argv, **options)
        if script in argv:
            signal.pause()

if sys.argv[2] == "True":
    subprocess.Popen = Stalling
sandbox.run(Command(["sh", "-c", script], tree, writable=[out]))
"""


@pytest.mark.parametrize("stalls", [False, True], ids=["waiting", "stalled"])
@pytest.mark.parametrize("isolate", [True, False])
def test_a_command_dies_with_its_worker(isolate, stalls, tree, out, tmp_path):
    """A stalled worker gets no further than starting the command, as on a busy machine."""
    os.mkfifo(out / "ready")
    ready = os.open(out / "ready", os.O_RDWR)
    argv = [sys.executable, "-c", WORKER, str(isolate), str(stalls), tree, out]
    with subprocess.Popen(argv, env=os.environ | {"TMPDIR": str(tmp_path)}) as worker:
        started = select.select([ready], [], [], 120)[0]
        worker.kill()
    os.close(ready)
    assert started
    assert is_released(out / "lock")


def test_services_start_first_and_keep_their_output_apart(sandbox, tree):
    argv = with_services(["cat", "socket"], "echo noise; echo up > socket; sleep 600 &")
    assert sandbox.run(Command(argv, tree)).stdout == b"up\n"


def test_a_failing_services_command_is_explained(sandbox, tree):
    done = sandbox.run(Command(with_services(["true"], "no-such-server --start"), tree))
    with pytest.raises(SetupError, match="Starting the services failed") as error:
        check_services(done)
    assert "no-such-server: not found" in error.value.output


def in_a_further_thread(*work, **named):
    with command_threads(1) as pool:
        return pool.submit(*work, **named).result()


@pytest.mark.parametrize("through", [[], [in_a_further_thread]])
def test_a_command_in_a_thread_ends_when_its_caller_is_interrupted(sandbox, shell, out, through):
    script = f"exec 9>{out}/lock; flock 9; touch {out}/started; sleep 600"
    with pytest.raises(KeyboardInterrupt), command_threads(1) as pool:
        running = pool.submit(*through, shell, sandbox, script, writable=[out], timeout=120)
        while not (out / "started").exists() and not running.done():
            time.sleep(0.05)
        raise KeyboardInterrupt

    assert isinstance(running.exception(), CancelledError)
    assert is_released(out / "lock")
