"""Puts the data of the servers that Testwright started back as it was."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Iterator

_SCRIPT = os.environ.get("TESTWRIGHT_SERVER_DATA")


def save(name: str) -> None:
    _run("save", name)


@contextlib.contextmanager
def restoring(name: str) -> Iterator[None]:
    yield
    _run("restore", name)


def _run(*words: str) -> None:
    if _SCRIPT:
        subprocess.run(["/bin/sh", _SCRIPT, *words], capture_output=True, check=False)
