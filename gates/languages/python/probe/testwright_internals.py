"""Every use that the probe makes of a private API of pytest, coverage.py or the standard library.

coverage.py is pinned, but pytest and Python are the project's own. A missing name raises
`UnsupportedError` while the tests load, so that it cannot pass for the result of a test.
"""

from __future__ import annotations

import contextlib
import importlib
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# These are the starts of modules' names.
PYTEST_MODULES = ("pytest", "_pytest")
PRIVATE_SOURCE_READERS = ("importlib._", "_py_warnings", "_pytest.")

frame_at_depth = sys._getframe


class UnsupportedError(Exception):
    pass


def _private(owner: Any, name: str, library: str) -> Any:
    if not hasattr(owner, name):
        raise UnsupportedError(
            f"Testwright needs `{name}`, which this version of {library} lacks. "
            f"Upgrade Testwright, or use an older {library}"
        )
    return getattr(owner, name)


def check(session: Any) -> None:
    """Tries what is otherwise first used in a trial, where an error would be laid to a test."""
    _private(_private(session, "_setupstate", "pytest"), "teardown_exact", "pytest")(None)
    for item in session.items[:1]:
        _private(item, "_repr_failure_py", "pytest")
    _capture_files(session.config)
    _private(random, "_urandom", "Python")
    resource_tracker_pid()


def import_pytest_plugins() -> None:
    for plugin in _private(importlib.import_module("_pytest.config"), "default_plugins", "pytest"):
        importlib.import_module(f"_pytest.{plugin}")


def keep_plugin_bytecode(root: Path) -> None:
    """pytest rewrites its plugins as they load, and cannot save that in a read-only environment."""
    rewrite: Any = importlib.import_module("_pytest.assertion.rewrite")
    usual = _private(rewrite, "get_cache_dir", "pytest")

    def get_cache_dir(file: Path) -> Any:
        if root in file.parents:
            return usual(file)
        return root.joinpath("__pycache__", *file.parts[1:-1])

    rewrite.get_cache_dir = get_cache_dir


def tear_down(item: Any, following: Any) -> None:
    """Ends the fixtures that `following` does not share. One that fails changes no result."""
    with contextlib.suppress(Exception):
        item.session._setupstate.teardown_exact(following)


def skip_failure_report(item: Any) -> None:
    """pytest's own account of a failure reads and parses the source, which takes too long."""
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"


def _capture_files(config: Any) -> list[Any]:
    """There are none under `-s` or `-p no:capture`."""
    manager = config.pluginmanager.getplugin("capturemanager")
    capturing = manager and _private(manager, "_global_capturing", "pytest")
    streams = [_private(capturing, name, "pytest") for name in ("out", "err") if capturing]
    return [_private(stream, "tmpfile", "pytest") for stream in streams if stream]


def empty_capture_files(config: Any) -> None:
    """Forks share pytest's capture files, and one that was killed may have filled them."""
    for file in _capture_files(config):
        with contextlib.suppress(OSError):
            file.seek(0)
            file.truncate()


def traced_lines(coverage: Any) -> dict[str, set[int]]:
    """The tracer's own table, by file. Changing it changes what coverage.py has seen."""
    collector = _private(coverage, "_collector", "coverage.py")
    table: dict[str, set[int]] = _private(collector, "data", "coverage.py")
    return table


def replace_system_randomness(urandom: Callable[[int], bytes]) -> None:
    """`random.SystemRandom`, and so `secrets`, hold their own reference to `os.urandom`."""
    random._urandom = urandom  # type: ignore[attr-defined]


def resource_tracker_pid() -> int | None:
    """multiprocessing starts this helper process on first use, and leaves it running."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    return module and _private(_private(module, "_resource_tracker", "Python"), "_pid", "Python")
