"""A job's folders. A lock shows that their job lives, so those of a dead one can be removed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.pipeline.sandbox import trim_cache
from bot.queue.job_try import LaterError
from bot.settings import Settings
from gates.sandbox.output import remove_folder

_KEPT_RUNS = 5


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
    if _free_mb(settings) >= settings.min_free_mb:
        return
    trim_cache(settings)
    if (free := _free_mb(settings)) < settings.min_free_mb:
        raise LaterError(
            f"The worker has {free} MB of free disk space and needs {settings.min_free_mb} MB. "
            "The operator should free some, or lower TESTWRIGHT_MAX_CACHE_MB."
        )


def _free_mb(settings: Settings) -> int:
    return shutil.disk_usage(settings.data_dir).free // 1_000_000


def _remove(settings: Settings, name: str) -> None:
    own = checkouts(settings) / name
    if own.is_symlink():
        remove_folder(own.readlink())
        own.unlink()
    if not own.with_name(f"{name}.kept").exists():
        remove_folder(own)
        remove_folder(settings.data_dir / "work" / name)
    own.with_name(f"{name}.lock").unlink(missing_ok=True)
