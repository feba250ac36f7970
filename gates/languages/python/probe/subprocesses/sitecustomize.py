"""Counts the lines that a Python process started by a test runs in the watched files."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import threading
from types import FrameType
from typing import Any


def _trace(log_path: str, *watched: str) -> None:
    log = os.open(log_path, os.O_WRONLY | os.O_APPEND)
    os.write(log, b"started\n")
    names: dict[str, bool] = {}
    seen: set[tuple[str, int]] = set()

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        place = frame.f_code.co_filename, frame.f_lineno
        if event == "line" and place not in seen:
            seen.add(place)
            with contextlib.suppress(OSError):
                os.write(log, os.fsencode(f"{place[1]} {os.path.realpath(place[0])}\n"))
        return on_line

    def on_call(frame: FrameType, *_: object) -> Any:
        name = frame.f_code.co_filename
        if name not in names:
            names[name] = os.path.realpath(name) in watched
        return on_line if names[name] else None

    threading.settrace(on_call)
    sys.settrace(on_call)


with contextlib.suppress(KeyError, OSError):
    _trace(*os.environ["TESTWRIGHT_TRACE"].split("\n"))

# The project may have a sitecustomize of its own.
sys.path[:] = [entry for entry in sys.path if entry != __file__.rpartition(os.sep)[0]]
_ours = sys.modules.pop(__name__)
with contextlib.suppress(ImportError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _ours)
