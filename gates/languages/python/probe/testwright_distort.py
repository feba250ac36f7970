"""Hands a test wrong results of the right type, to see whether it notices.

The test file's expressions are wrapped. A value is distorted where it crosses from the repository's
code into the test: if changed code made it or the object that it is read off, or if it is read off
one of the repository's objects after changed code has run. Equal values are distorted alike, so
comparing a result with itself notices nothing.
"""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import copy
import dataclasses
import datetime
import dis
import enum
import functools
import numbers
import sys
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from testwright_repo import RepoFiles
from testwright_swap import Swaps, pair_up

HOOK = "__testwright__"
_METHODS = (MethodType, BuiltinMethodType)


class UnrelatedError(Exception):
    pass


def distort(value: Any, more: bool, depth: int = 0) -> Any:
    """A different value of the same type, or the very same object if there is none to offer."""
    kind = type(value)
    if kind is bool:
        return not value
    if isinstance(value, enum.Enum):
        return next((member for member in kind if member is not value), value)
    if isinstance(value, numbers.Number) and kind.__module__ in (
        "builtins",
        "decimal",
        "fractions",
    ):
        return distort_number(value, more)
    if kind in (str, bytes):
        mark = "~" if kind is str else b"~"
        return mark + value[::-1] + mark if more or not value else kind()
    if kind in (datetime.datetime, datetime.date, datetime.timedelta):
        return value + datetime.timedelta(days=400 if more else -400, seconds=3661)
    if kind is datetime.time:
        return value.replace(hour=(value.hour + 5) % 24, minute=(value.minute + 7) % 60)
    if isinstance(value, PurePath):
        return value / "~"
    return value if depth > 5 else distort_parts(value, more, depth + 1)


def distort_parts(value: Any, more: bool, depth: int) -> Any:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        wrong = copy.copy(value)
        for field in dataclasses.fields(value):
            part = distort(getattr(value, field.name, None), more, depth)
            object.__setattr__(wrong, field.name, part)
        return wrong
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(distort(item, more, depth) for item in value)
    if kind in (dict, collections.OrderedDict, collections.defaultdict, collections.Counter):
        parts = {key: distort(item, more, depth) for key, item in value.items()}
        return {"~": 1} if not value else parts if more else {}
    if kind in (list, tuple, set, frozenset, collections.deque):
        items = [distort(item, more, depth) for item in value]
        return kind(["~"] if not value else items if more else [])
    if kind in (map, filter, zip, enumerate, reversed) or kind.__module__ == "itertools":
        return (distort(item, more, depth) for item in value if more)
    for plain in (tuple, list, dict, set, frozenset, str, bytes, int, float):
        if isinstance(value, plain):
            wrong = distort(plain(value), more, depth)
            with contextlib.suppress(Exception):
                return kind(wrong)
    return value


def unequal(value: Any) -> Any:
    """For an object that compares by value: a copy that equals only others made here."""
    kind: Any = type(value)
    if not isinstance(kind.__eq__, FunctionType):
        return value

    def equals(one: Any, other: Any) -> Any:
        return hasattr(type(other), HOOK) and kind.__eq__(one, other)

    members = {"__eq__": equals, "__hash__": kind.__hash__, "__slots__": (), HOOK: True}
    try:
        wrong = copy.copy(value)
        if wrong is not value:
            wrong.__class__ = type(kind.__name__, (kind,), members)
    except Exception:
        return value
    return wrong


def distort_number(value: Any, more: bool) -> Any:
    if more:
        return abs(value) * 2 + 1000
    return type(value)(0 if value else -1)


class Distorter:
    def __init__(self, repo: RepoFiles, kind: str, anything: bool) -> None:
        self.repo, self.kind, self.anything = repo, kind, anything
        self.optional = False  # whether the latest value could have been other than None
        self.distorted = self.has_run = False
        self.crossings = self.spent = 0
        self.made = 0  # the crossing at which changed code last returned
        self.latest: Any = None  # the last value that was distorted
        self.results: dict[int, Any] = {}  # objects that crossed with their parts still right

    def reset(self) -> None:
        self.distorted, self.has_run = False, self.anything
        self.results.clear()
        sys.setprofile(self._profile)

    def _profile(self, frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event not in ("call", "return") or not self.repo.is_source(code.co_filename):
            return
        lines = self.repo.changed.get(self.repo.relative(code.co_filename) or "", ())
        if event == "return":
            self.optional = _returns_a_value(code)
            if code.co_name != "<module>" and any(line in _span(code) for line in lines):
                self.has_run = True
                self.made = self.crossings = self.crossings + 1
        elif self.anything or (self.has_run and code.co_varnames[:1] == ("self",)):
            self.crossings += 1

    def mark(self) -> int:
        return self.crossings

    def owner(self, thing: Any) -> Any:
        if thing is self.latest and dataclasses.is_dataclass(thing):
            return thing  # its fields are wrong already, and a flag flipped twice is right again
        module = sys.modules.get(type(thing).__module__)
        is_own = self.has_run and self.repo.is_source(getattr(module, "__file__", None) or "")
        if is_own or id(thing) in self.results:
            self.crossings += 1
            self.optional = True
        return thing

    def container(self, thing: Any) -> Any:
        self.crossings += id(thing) in self.results
        return thing

    def value(self, mark: int, value: Any) -> Any:
        crossed = self.crossings > max(mark, self.spent)
        if not crossed or self.kind == "errors":
            return value
        if type(value) in _METHODS and id(value.__self__) in self.results:
            return value  # what it returns is the result
        is_new = self.made > max(mark, self.spent)
        self.spent = self.crossings  # the expressions around this one are the test's own work
        wrong = "~" if value is None and self.optional else distort(value, self.kind == "more")
        if wrong is value and not issubclass(type(value), (type, ModuleType)):
            wrong = unequal(value) if is_new else value
            self.results[id(wrong)] = wrong
        if wrong is not value:
            self.distorted, self.latest = True, wrong
        return wrong

    def error(self) -> None:
        error, trace = sys.exc_info()[1:]
        while trace and self.kind == "errors" and type(error) not in (Exception, UnrelatedError):
            if self.repo.is_source(trace.tb_frame.f_code.co_filename):
                self.distorted = True
                raise UnrelatedError from None
            trace = trace.tb_next

    def install(self, functions: dict[str, list[FunctionType]]) -> None:
        setattr(builtins, HOOK, self)
        for path in self.repo.test_files & set(functions):
            name = str(self.repo.root / path)
            source = (self.repo.root / path).read_bytes()
            old = compile(source, name, "exec", 0, True)
            wrapped = ast.fix_missing_locations(_Wrap().visit(ast.parse(source)))
            new = compile(wrapped, name, "exec", 0, True)
            swaps: Swaps = []
            for function in functions[path]:
                if function.__code__.co_name != "<lambda>":
                    swaps += pair_up([function], old, new) or []
            for function, code in swaps:
                function.__code__ = code


@functools.cache
def _span(code: CodeType) -> range:
    last = max(line or 0 for _, line in dis.findlinestarts(code))
    return range(code.co_firstlineno, last + 1)


@functools.cache
def _returns_a_value(code: CodeType) -> bool:
    """False for a function that only ever returns None, which is not worth distorting."""
    steps = list(dis.get_instructions(code))
    loads = (one for one, then in zip(steps, steps[1:]) if then.opname == "RETURN_VALUE")
    returned = [*loads, *(step for step in steps if step.opname == "RETURN_CONST")]
    return any("CONST" not in step.opname or step.argval is not None for step in returned)


def _hook(method: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(HOOK, ast.Load()), method, ast.Load()), list(args), [])


class _Wrap(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        if type(node).__name__ in ("arg", "MatchValue", "MatchClass", "MatchMapping"):
            return node
        self.generic_visit(node)
        if isinstance(node, (ast.With, ast.AsyncWith, ast.Try)):
            handler = ast.ExceptHandler(
                ast.Name("Exception", ast.Load()), None, [ast.Expr(_hook("error")), ast.Raise()]
            )
            node.body = [ast.Try(node.body, [handler], [], [])]
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return node
        if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            node.value = _hook("owner", node.value)
        if isinstance(node, ast.Subscript):
            node.value = _hook("container", node.value)
        if isinstance(node, (ast.Call, ast.Attribute, ast.Subscript, ast.Await, ast.Compare)):
            return ast.copy_location(_hook("value", _hook("mark"), node), node)
        return node
