"""Saving settings where only their owner can read them."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dotenv import set_key

from gates.errors import UsageError


def save(path: Path, values: Mapping[str, str]) -> None:
    """Every other line stays. With no values, it proves that saving will work."""
    with _replacing(path) as draft:
        if path.exists():
            shutil.copyfile(path, draft)
        for name, value in values.items():
            # Unquoted and on one line, which is all that `docker run --env-file` understands.
            set_key(draft, name, value.strip().replace("\n", "\\n"), quote_mode="never")


def back_up(path: Path) -> Path:
    copies = (path.with_name(f"{path.name}.{number}.old") for number in range(1, 10**6))
    copy = next(one for one in copies if not one.exists())
    with _replacing(copy) as draft:
        shutil.copyfile(path, draft)
    return copy


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise UsageError(f"{path} is not a regular file. Name one with --env-file.")
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch()
            yield draft
            draft.chmod(0o600)
            if target.exists() and os.geteuid() == 0:  # under sudo, the service must still read it
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            draft.replace(target)
    except OSError as error:
        raise UsageError(
            f"{path} cannot be written ({error.strerror}). Name another file with --env-file."
        ) from None
