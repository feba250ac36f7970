"""The private Redis that `serve` runs when it is given none."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.settings import Settings
from bot.store.connection import private_socket
from gates.errors import UsageError


def find_server() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@contextmanager
def private_server(settings: Settings) -> Iterator[list[str]]:
    """Claims the data folder, and gives the command that runs a server on it."""
    program = find_server()
    if not program:
        raise UsageError(
            "Neither redis-server nor valkey-server is installed. Install one "
            "(sudo apt-get install redis-server), or set REDIS_URL."
        )
    folder, socket = settings.data_dir.absolute() / "redis", private_socket(settings)
    _make_private(folder)
    _make_private(socket.parent)
    with (folder / "serve.lock").open("w") as lock:
        try:
            # A lock of this kind is not inherited, so it goes with the process that took it.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise UsageError(
                f"Another `testwright serve` is using {folder}. Stop it, add workers to it with "
                "`testwright worker`, or set TESTWRIGHT_DATA_DIR to another folder."
            ) from None
        yield server_command(program, folder, socket)


def server_command(program: str, folder: Path, socket: Path) -> list[str]:
    return [
        *(program, "--port", "0", "--unixsocket", str(socket), "--unixsocketperm", "600"),
        *("--dir", str(folder), "--appendonly", "yes", "--save", "", "--loglevel", "warning"),
    ]


def _make_private(folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot create {folder}: {error.strerror}. "
            "Set TESTWRIGHT_DATA_DIR to a folder that you can write."
        ) from None
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise UsageError(f"{folder} is not a folder of yours. Remove it, or set REDIS_URL.")
    folder.chmod(0o700)
