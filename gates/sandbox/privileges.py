"""Starting the sandbox from root, as a user who owns nothing else.

Root keeps too much inside a user namespace: it reads root's files and ignores the process limit.
But `nobody` cannot reach folders below a private home. So a first stage, as root, gathers what the
command needs under one open folder, and bubblewrap starts from there as `nobody`. That stage cannot
be a bubblewrap too: on Ubuntu, AppArmor denies every capability to what bubblewrap starts.
"""

import os
import re
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

NOBODY = 65534
# Inside the first stage's own mount namespace, the gathered folders take the place of this one.
_OPEN_FOLDER = "/tmp"
_MOUNT_THEN_RUN = 'mount --all --no-mtab --no-canonicalize --fstab "$0" && exec "$@"'
_SYSTEM_FOLDERS = (Path("/usr/bin"), Path("/usr/local/bin"), Path("/bin"))
_SETTLED_NS = 100_000_000


class Handover:
    """Gives folders to `nobody`. Remembers them, since one tree serves many commands."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, int], tuple[int, list[str]]] = {}

    def give(self, path: Path) -> None:
        if len(self._seen) > 200_000:
            self._seen.clear()
        if path.is_dir():
            self._give_folder(str(path.resolve()), None)
        else:
            os.chown(path, NOBODY, NOBODY, follow_symlinks=False)

    def _give_folder(self, name: str, parent: int | None) -> None:
        # By descriptor, since running code could swap a folder for a link while we walk.
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            found = os.fstat(folder)
            changed, children = self._seen.get((found.st_dev, found.st_ino), (0, []))
            if changed != found.st_ctime_ns:
                children = _give_entries(folder, found)
                # A change within the same clock tick as ours would leave no trace.
                if time.time_ns() - found.st_ctime_ns > _SETTLED_NS:
                    self._seen[found.st_dev, found.st_ino] = found.st_ctime_ns, children
            for child in children:
                with suppress(OSError, RecursionError):
                    self._give_folder(child, folder)
        finally:
            os.close(folder)


def _give_entries(folder: int, found: os.stat_result) -> list[str]:
    if (found.st_uid, found.st_gid) != (NOBODY, NOBODY):
        os.fchown(folder, NOBODY, NOBODY)
    children = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    children.append(entry.name)
                elif entry.stat(follow_symlinks=False).st_uid != NOBODY:
                    os.chown(entry.name, NOBODY, NOBODY, dir_fd=folder, follow_symlinks=False)
    return children


class FirstStage:
    def __init__(self, handover: Handover, staging: Path) -> None:
        self._handover, self._staging = handover, staging
        self._binds: list[tuple[Path, Path]] = []
        self._gathered = staging / "gathered"
        self._gathered.mkdir()
        self._gathered.chmod(0o755)

    def owned(self, path: Path) -> str:
        self._handover.give(path)
        return self._gather(path)

    def readable(self, path: Path) -> str:
        """What `nobody` may not read is copied: it could be the operator's, and must stay so."""
        if _is_open(path) and (not path.is_dir() or all(map(_is_open, path.iterdir()))):
            return self._gather(path)
        copy = self._staging / f"copy-{len(self._binds)}"
        if path.is_dir():
            shutil.copytree(path, copy, symlinks=True)
        else:
            shutil.copy2(path, copy)
        return self.owned(copy)

    def _gather(self, path: Path) -> str:
        place = self._gathered / str(len(self._binds))
        if path.is_dir():
            place.mkdir()
        else:
            place.touch()
        self._binds.append((path, place))
        return f"{_OPEN_FOLDER}/{place.name}"

    def launcher(self, bwrap: str) -> list[str]:
        # AppArmor knows the system's bubblewrap by its path, so only another one is gathered.
        real = Path(bwrap).resolve()
        program = str(real) if real.parent in _SYSTEM_FOLDERS else self._gather(real)
        binds = [*self._binds, (self._gathered, Path(_OPEN_FOLDER))]
        table = self._staging / "fstab"
        table.write_bytes(
            b"".join(b"%s %s none rbind\n" % (_field(a), _field(b)) for a, b in binds)
        )
        return [
            # With shared mounts, removing the staging folder would empty the gathered ones.
            *("unshare", "--mount", "--propagation", "private"),
            *("/bin/sh", "-c", _MOUNT_THEN_RUN, str(table)),
            *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
            *("--inh-caps=-all", program),
        ]


def _field(path: Path) -> bytes:
    """As fstab wants it, with anything unusual in octal."""
    return re.sub(rb"[^\w/.-]", lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))


class SameUser:
    """An ordinary user needs no first stage."""

    def owned(self, path: Path) -> str:
        return str(path)

    readable = owned

    def launcher(self, bwrap: str) -> list[str]:
        return [bwrap]


def _is_open(path: Path) -> bool:
    try:
        found = path.stat()
    except OSError:
        return True
    needed = stat.S_IROTH | (stat.S_IXOTH if found.st_mode & stat.S_IXUSR else 0)
    return found.st_uid == NOBODY or found.st_mode & needed == needed
