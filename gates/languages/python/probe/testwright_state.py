"""Finds the state that a test leaves changed.

The code under test may fill caches and count things without the test being at fault. So a change
inside the repository's modules counts only where the test's text names the place or the new value.
"""

from __future__ import annotations

import locale
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import testwright_internals as internals
from testwright_processes import children
from testwright_repo import RepoFiles

SCALARS = (bool, int, float, str, bytes, type(None))
MOST_ITEMS = 500
ABSENT = object()
# pytest and the interpreter rebind things in these as a matter of course.
IGNORED_MODULES = (
    "sys",
    "coverage",
    "testwright_",
    "warnings",
    "__main__",
    *internals.PYTEST_MODULES,
)
AttributePath = tuple[Any, ...]


def _process() -> dict[str, Any]:
    mask = os.umask(0)
    os.umask(mask)
    decimal = sys.modules.get("decimal")
    context = decimal.getcontext() if decimal else None
    return {
        **{f"the variable {name}": value for name, value in os.environ.items()},
        "the variable PYTEST_CURRENT_TEST": None,
        "the working folder": os.path.realpath(os.curdir) if os.access(os.curdir, os.F_OK) else "",
        "sys.argv": tuple(sys.argv),
        "the recursion limit": sys.getrecursionlimit(),
        "the locale": locale.setlocale(locale.LC_ALL),
        "the time zone": time.tzname,
        "the umask": mask,
        "logging.disable": logging.root.manager.disable,
        "the decimal context": (context.prec, context.rounding)
        if context
        else (28, "ROUND_HALF_EVEN"),
    }


class Snapshot:
    def __init__(self, repo: RepoFiles, earlier: Snapshot | None = None) -> None:
        self.repo = repo
        self.process = _process()
        # A shared fixture is torn down with the last case, which so undoes what the first did.
        self.at_first: dict[str, Any] = earlier.at_first if earlier else self.process
        self.path = list(sys.path)
        self.modules = dict(sys.modules)
        self.threads = set(threading.enumerate())
        self.children = children()
        self.foreign: dict[str, dict[str, Any]] = {}
        self.own: list[str] = []
        for name, module in self.modules.items():
            if type(module) is not ModuleType or name.startswith(IGNORED_MODULES):
                continue
            file = vars(module).get("__file__") or ""
            if repo.is_source(file):
                self.own.append(name)
            elif not repo.is_test(file):
                self.foreign[name] = dict(vars(module))
        self.values = self._own_values()

    def _own_values(self) -> dict[AttributePath, Any]:
        seen: set[int] = set()
        return {
            where: value
            for name in self.own
            for where, value in self._within((name,), vars(self.modules[name]), seen)
        }

    def _within(
        self, where: AttributePath, names: Any, seen: set[int]
    ) -> Iterator[tuple[AttributePath, Any]]:
        for key, value in list(names.items())[: MOST_ITEMS if len(where) > 1 else None]:
            if type(key) not in SCALARS or str(key).startswith("__"):
                continue
            yield (*where, key), value
            kind = type(value)
            if kind in SCALARS or len(where) > 2 or id(value) in seen:
                continue
            seen.add(id(value))
            if issubclass(kind, dict):
                yield from self._within((*where, key), dict(dict.items(value)), seen)
            elif kind in (list, set):
                members = [item for item in value if type(item) in SCALARS][:MOST_ITEMS]
                yield from self._within((*where, key), dict.fromkeys(members, True), seen)
            elif (value if issubclass(kind, type) else kind).__module__ in self.own:
                inside = vars(value) if issubclass(kind, type) else _attributes(value)
                yield from self._within((*where, key), inside, seen)

    def leaks(self, text: str, *, loading: bool = False) -> list[str]:
        """What has changed since the snapshot. `text` is the test file's.

        While the file is `loading`, only changes to what it names are laid to it.
        """
        found = [*self._module_leaks(), *self._own_leaks(text, loading)]
        after = _process()
        for name in sorted({*self.process, *after}):
            named = name.rpartition(" ")[2] in text or not (loading or "variable" in name)
            ours = name.startswith("the variable") and not loading and name in self.process
            is_new = after.get(name) not in (self.process.get(name), self.at_first.get(name))
            if is_new and (named or ours):
                found.append(name)
        if not loading:
            found += ["sys.path"] if sys.path != self.path and "sys.path" in text else []
            found += self._left_running()
        return found

    def _left_running(self) -> Iterator[str]:
        for thread in set(threading.enumerate()) - self.threads:
            # Daemon threads and idle pools are the code's own business, and block no exit.
            if not thread.daemon and "Executor" not in thread.name:
                thread.join(0.5)
                if thread.is_alive():
                    yield "a running thread"
                    break
        if children() - self.children - {internals.resource_tracker_pid()}:
            yield "running processes"

    def _module_leaks(self) -> Iterator[str]:
        for name, module in list(sys.modules.items()):
            before = self.modules.get(name, ABSENT)
            if before is not module and (before is not ABSENT or _is_mock(module)):
                yield f"sys.modules[{name!r}]"
        yield from (f"sys.modules[{name!r}]" for name in self.own if name not in sys.modules)
        for name, names in self.foreign.items():
            for key, value in list(vars(self.modules[name]).items()):
                if names.get(key, ABSENT) is not value and self._is_from_a_test(value):
                    yield f"{name}.{key}"

    def _is_from_a_test(self, value: Any) -> bool:
        if _is_mock(value):
            return True
        origin = value if issubclass(type(value), type) else type(value)
        code = value.__code__ if origin.__name__ == "function" else None
        module = sys.modules.get(origin.__module__)
        file = code.co_filename if code else getattr(module, "__file__", None) or ""
        return self.repo.is_test(file) or origin.__module__.startswith("freezegun")

    def _own_leaks(self, text: str, loading: bool) -> Iterator[str]:
        words = set(re.findall(r"\w+", text))
        after = self._own_values()
        for where in [*self.values, *(where for where in after if where not in self.values)]:
            old, new = self.values.get(where, ABSENT), after.get(where, ABSENT)
            if old is new or (type(old) in SCALARS and type(old) is type(new) and old == new):
                continue
            if type(new) is ModuleType or re.search("cache|memo", str(where[1:]), re.IGNORECASE):
                continue
            if self._is_from_a_test(new) and not (loading and old is ABSENT):
                blamed = True
            elif old is ABSENT:
                registered = len(where) > 2 and not str(where[-2]).startswith("_")
                blamed = str(where[-1]) in words and (registered or str(where[1]) in words)
                blamed &= not loading
            else:
                given = type(new) in SCALARS and new is not None and old is not None
                counted = type(old) is int and type(new) is int and 0 < new - old < 10
                literal = given and not counted and (str(new) in words or repr(new)[1:-1] in words)
                blamed = literal or _is_assigned(
                    text, where[-1] if new is not ABSENT else where[-2]
                )
            if blamed:
                yield ".".join(map(str, where))


def _is_assigned(text: str, key: Any) -> bool:
    name = re.escape(str(key))
    pattern = rf"\.{name}\s*[-+*|]?=[^=]|[\"']{name}[\"']|\b{name}(\.(clear|pop|remove|discard)|\[)"
    return bool(re.search(pattern, text))


def _attributes(thing: Any) -> Any:
    """Reads `__dict__` without running a proxy's own attribute lookup."""
    try:
        return object.__getattribute__(thing, "__dict__")
    except AttributeError:
        return {}


def _is_mock(value: Any) -> bool:
    return (
        type(value).__module__ in ("unittest.mock", "mock.mock") and "Mock" in type(value).__name__
    )
