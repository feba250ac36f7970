"""What an error says about a test."""

from __future__ import annotations

import builtins
import contextlib
import errno
import re
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from testwright_repo import RepoFiles

MESSAGE_LENGTH = 700
LIMITS = {
    errno.ENOMEM: "memory",
    errno.EAGAIN: "processes",
    errno.EFBIG: "output and file size",
    errno.ENOSPC: "output and file size",
}
NO_SUCH_PARAMETER = re.compile(r"unexpected keyword argument|takes .* positional argument")


def classify(
    error: BaseException, repo: RepoFiles, *, wrong_on_purpose: bool = False
) -> tuple[str, str]:
    """The status and a message.

    Where the code is `wrong_on_purpose`, a library's own error is its way of asserting, as when a
    query that the test makes finds no row.
    """
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if repo.relative(frame.f_code.co_filename)
    ]
    in_test = not frames or repo.is_test(frames[-1][0])
    where = f" ({repo.relative(frames[-1][0])}:{frames[-1][1]})" if frames else ""
    try:
        text = str(error)
    except Exception:
        text = ""
    name = type(error).__name__
    message = repo.scrub(f"{name}: {text}" if text else name)[:MESSAGE_LENGTH].strip() + where
    limit = LIMITS.get(getattr(error, "errno", 0) or 0) if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or limit or "can't start new thread" in text:
        what = limit or ("memory" if isinstance(error, MemoryError) else "processes")
        return "aborted", f"it went past the limit on {what}{where}"
    if name == "Failed" and text.startswith("Timeout"):
        return "timed_out", message
    if name == "DocTestFailure" or name == "MultipleDoctestFailures":
        return "failed", "a doctest gave another result"
    if in_test and (isinstance(error, AssertionError) or name == "Failed"):
        return "failed", message
    absent = isinstance(error, (NameError, AttributeError)) and "'NoneType'" not in text
    no_parameter = isinstance(error, TypeError) and NO_SUCH_PARAMETER.search(text)
    if isinstance(error, ImportError) or no_parameter or (absent and in_test):
        return "missing", message
    if wrong_on_purpose and frames and in_test and _is_a_library_s(error, repo):
        return "failed", message
    return "crashed", message


def _is_a_library_s(error: BaseException, repo: RepoFiles) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_thrown_there = "/site-packages/" in files[-1] and not any(map(repo.is_source, files))
    return is_thrown_there and type(error).__module__ != "builtins"


class MissingName:
    """Stands for a name that the base lacks. Any use of it is an ImportError."""

    def __init__(self, name: str) -> None:
        self.__dict__["_name"] = name

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise ImportError(f"{self._name} does not exist")

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_") or attribute == "pytestmark":
            raise AttributeError(attribute)  # pytest looks over every name in a test file
        return self._refuse()

    __call__ = __eq__ = __ne__ = __getitem__ = __iter__ = __instancecheck__ = __contains__ = _refuse
    __hash__ = object.__hash__


@contextlib.contextmanager
def forgiving_imports(repo: RepoFiles) -> Iterator[None]:
    """While test files load, importing a name that is not there gives an `MissingName`."""
    real_import = builtins.__import__

    def forgiving(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__file__") or ""
        if not fromlist or "*" in fromlist or not repo.is_test(importer):
            return real_import(name, globals, locals, fromlist, level)
        try:
            module = real_import(name, globals, locals, fromlist, level)
        except ModuleNotFoundError:
            if not any(name.rpartition(".")[2] in path for path in repo.changed):
                raise  # perhaps an optional dependency, which the file expects to lack
            module = ModuleType(name)
        if all(hasattr(module, wanted) for wanted in fromlist):
            return module
        stand_in = ModuleType(name)
        for wanted in fromlist:
            setattr(stand_in, wanted, getattr(module, wanted, MissingName(f"{name}.{wanted}")))
        return stand_in

    builtins.__import__ = forgiving
    try:
        yield
    finally:
        builtins.__import__ = real_import
