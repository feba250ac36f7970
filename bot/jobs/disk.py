"""A job's folders, and room for them.

A lock shows that their job lives, so those of a dead one can be removed.
"""

import errno
import fcntl
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.pipeline.sandbox import cache_folder
from bot.queue.job_try import LaterError, every
from bot.settings import Settings
from bot.values.results import Outcome, RunResult
from gates.sandbox.cache import evict
from gates.sandbox.output import remove_folder

_KEPT_RUNS = 5
_MB = 1_000_000
_MIN_FREE_FILES = 10_000
_FULL_BYTES, _SHORT_BYTES = 8 * _MB, 500 * _MB
_LOOK_SECONDS = 0.25


def checkouts(settings: Settings) -> Path:
    return settings.data_dir.absolute() / "jobs"


@contextmanager
def claim(settings: Settings, name: str) -> Iterator[Path]:
    """Owns the folders called `name`: a checkout, the pipeline's work and temporary files."""
    checkouts(settings).mkdir(parents=True, exist_ok=True)
    lock_path = checkouts(settings) / f"{name}.lock"
    draft = lock_path.with_suffix(".draft")
    with draft.open("w") as lock:
        # Locked before it gets its name, or a clean-up could take it for a dead job's.
        fcntl.flock(lock, fcntl.LOCK_EX)
        draft.rename(lock_path)
        try:
            yield checkouts(settings) / name
        finally:
            _remove(settings, name)


@contextmanager
def own_temporary_folder(settings: Settings, name: str) -> Iterator[None]:
    """Makes all temporary files of this process go where a clean-up will find them."""
    with claim(settings, name) as link:
        # Outside the data folder, whose path may be too long to hold a socket.
        folder = Path(tempfile.mkdtemp(prefix="testwright-job-"))
        link.symlink_to(folder)
        folder.chmod(0o711)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        yield


def keep(settings: Settings, name: str) -> None:
    """Spares a claimed run's folders, in place of those of the oldest run that was spared."""
    (checkouts(settings) / f"{name}.kept").touch()
    # Run ids begin with their time.
    for path in sorted(checkouts(settings).glob("*.kept"))[:-_KEPT_RUNS]:
        path.unlink(missing_ok=True)
        _remove(settings, path.stem)


def clear_leftovers(settings: Settings) -> None:
    for path in checkouts(settings).glob("*.lock"):
        with suppress(BlockingIOError, FileNotFoundError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(settings, path.stem)


def require_room(settings: Settings) -> None:
    clear_leftovers(settings)
    if not _make_room(settings):
        free = free_bytes(settings.data_dir) // _MB
        raise LaterError(
            "The worker has too little free disk space.",
            operator_advice=f"It has {free} MB with no idle cache left, and needs "
            f"{settings.min_free_mb} MB and {_MIN_FREE_FILES} inodes. "
            "Free some, or lower TESTWRIGHT_MIN_FREE_MB.",
        )


def watching_room(settings: Settings, run: Callable[[], RunResult]) -> RunResult:
    """The cache gives way during a run too. If the disk fills all the same, the run is repeated."""
    lowest = free_bytes(settings.data_dir)
    is_full = False

    def look() -> None:
        nonlocal lowest, is_full
        lowest = min(lowest, free_bytes(settings.data_dir))
        is_full = is_full or lowest < _FULL_BYTES or not _free_files(settings.data_dir)
        with suppress(OSError):
            _make_room(settings)

    with every(_LOOK_SECONDS, look):
        result = run()
    # A repository's code can print these words too, so they count only if space was short.
    output = result.reason + (result.failure.output if result.failure else "")
    says_so = os.strerror(errno.ENOSPC) in output and lowest < _SHORT_BYTES
    if result.outcome is not Outcome.PROPOSED and (is_full or says_so):
        raise _filled_up()
    return result


@contextmanager
def retrying_on_full_disk(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        with suppress(OSError):
            _make_room(settings)
        raise _filled_up() from error


def free_bytes(folder: Path) -> int:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return 0


def _free_files(folder: Path) -> float:
    with suppress(OSError):
        # Some file systems have no fixed number of inodes, and report none.
        if (found := os.statvfs(folder)).f_files:
            return found.f_favail
    return math.inf


def _make_room(settings: Settings) -> bool:
    def has_room() -> bool:
        has_files = _free_files(settings.data_dir) >= _MIN_FREE_FILES
        return has_files and free_bytes(settings.data_dir) >= settings.min_free_mb * _MB

    if not has_room():
        evict(cache_folder(settings), settings.max_cache_mb * _MB, has_room)
    return has_room()


def _filled_up() -> LaterError:
    advice = "Give it more space, or raise TESTWRIGHT_MIN_FREE_MB to what a run needs."
    return LaterError("The worker's disk filled up.", operator_advice=advice)


def _remove(settings: Settings, name: str) -> None:
    own = checkouts(settings) / name
    if own.is_symlink():
        remove_folder(own.readlink())
        own.unlink()
    if not own.with_name(f"{name}.kept").exists():
        remove_folder(own)
        remove_folder(settings.data_dir / "work" / name)
    own.with_name(f"{name}.lock").unlink(missing_ok=True)
