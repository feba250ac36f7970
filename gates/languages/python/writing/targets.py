"""What a row calls, found in the source's syntax tree: the code is never imported here."""

import ast
import builtins
import difflib
import inspect
import keyword
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gates.contract.rows import Equals, Predicate, Raises, Row
from gates.languages.python.syntax.names import Imported, bound, imported_by
from gates.languages.python.syntax.source import (
    Definition,
    Function,
    definitions,
    read_file,
    read_for_hints,
)
from gates.languages.python.writing.layout import Layout
from gates.languages.python.writing.literals import (
    SetOf,
    decode,
    holds_nan,
    is_nan,
    is_number,
    members,
)

_KEEP_THE_SIGNATURE = ("staticmethod", "classmethod", "cache", "lru_cache", "final", "deprecated")


@dataclass(frozen=True)
class Target:
    imported: Imported
    name: str  # dotted for a static or class method
    node: Definition

    @property
    def is_generator(self) -> bool:
        return isinstance(self.node, Function) and any(map(_yields, self.node.body))

    @property
    def is_async(self) -> bool:
        return isinstance(self.node, ast.AsyncFunctionDef)


class Targets:
    """Each method raises ValueError, saying what is wrong with the row."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def check(self, row: Row, has_pytest: bool) -> None:
        for value in (*row.args, *row.kwargs.values()):
            decode(value)
        target = self.target(row)
        if target.is_async and target.is_generator:
            raise ValueError(f"{row.target} is an async generator; write its test as code")
        _bind(row, target)
        if isinstance(row.expect, Raises):
            self.error(row.path, row.expect.error)
        elif isinstance(row.expect, Equals):
            _check_equals(row.expect, has_pytest)
        else:
            _check_predicate(row.expect)

    def target(self, row: Row) -> Target:
        scope: ast.Module | Definition = self._tree(row.path)
        parts = row.target.split(".")
        for depth, part in enumerate(parts):
            inside = () if isinstance(scope, Function) else definitions(scope)
            found = {name: node for name, node in inside if "." not in name}
            if part not in found:
                where = ".".join(parts[:depth]) or row.path
                raise ValueError(f"{where} defines no {part!r}{_suggestion(part, found)}")
            scope = found[part]
        assert not isinstance(scope, ast.Module)
        is_method = len(parts) > 1 and isinstance(scope, Function)
        if is_method and not {"staticmethod", "classmethod"} & _decorators(scope):
            raise ValueError(f"{row.target} needs an instance; write its test as code")
        return Target(self.import_of(row.path, parts[0]), row.target, scope)

    def error(self, path: str, name: str) -> Imported | None:
        """The import that the error's name needs; None for a built-in one."""
        first, held = name.partition(".")[0], bound(self._tree(path))
        if all(map(is_plain_name, name.split("."))) and first in held:
            for item in imported_by(self._tree(path)):
                if item.binds == first and not item.module.startswith("."):
                    return item
            return self.import_of(path, first)
        built_in = {
            key
            for key, value in vars(builtins).items()
            if isinstance(value, type) and issubclass(value, BaseException)
        }
        if name not in built_in:
            hint = _suggestion(name, held | built_in)
            raise ValueError(f"{name!r} is neither a built-in error nor a name in {path}{hint}")
        return None

    def import_of(self, path: str, name: str) -> Imported:
        """From the outermost package that offers the name, as its users would."""
        module = self._layout.module_of(path)
        if not all(map(is_plain_name, module.split("."))):
            raise ValueError(f"{path} cannot be imported by name; write its test as code")
        while (package := module.rpartition(".")[0]) and self._offers(package, module, name):
            module = package
        return Imported(module, name)

    def _offers(self, package: str, module: str, name: str) -> bool:
        source = read_for_hints(self._layout.workspace.read(self._layout.modules.get(package, "")))
        origins = (module, module.removeprefix(package))
        imports = imported_by(source.tree)
        return any(item.module in origins and item.name == item.binds == name for item in imports)

    def _tree(self, path: str) -> ast.Module:
        if path not in self._layout.files.paths or not path.endswith(".py"):
            raise ValueError(f"{path} is not a Python file of this repository")
        return read_file(path, self._layout.workspace.read(path) or b"").tree


def is_plain_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def positional_parameters(node: Definition) -> list[str]:
    if not isinstance(node, Function):
        return []
    names = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
    return names[1:] if "classmethod" in _decorators(node) else names


def _decorators(node: Definition) -> set[str]:
    return {ast.unparse(d).partition("(")[0].rpartition(".")[2] for d in node.decorator_list}


def _yields(node: ast.AST) -> bool:
    if isinstance(node, Definition | ast.Lambda):
        return False
    is_yield = isinstance(node, ast.Yield | ast.YieldFrom)
    return is_yield or any(map(_yields, ast.iter_child_nodes(node)))


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, sorted(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _bind(row: Row, target: Target) -> None:
    node = target.node
    if not isinstance(node, Function) or _decorators(node) - set(_KEEP_THE_SIGNATURE):
        return
    skipped = int("classmethod" in _decorators(node))
    signature = inspect.Signature(list(_parameters(node.args))[skipped:])
    try:
        signature.bind(*row.args, **row.kwargs)
    except TypeError as error:
        shown = f"{row.target}({ast.unparse(node.args)})"
        raise ValueError(f"the arguments do not fit {shown}: {error}") from None


def _parameters(args: ast.arguments) -> Iterator[inspect.Parameter]:
    parameter, positional = inspect.Parameter, [*args.posonlyargs, *args.args]
    required = len(positional) - len(args.defaults)
    for index, argument in enumerate(positional):
        only = index < len(args.posonlyargs)
        kind = parameter.POSITIONAL_ONLY if only else parameter.POSITIONAL_OR_KEYWORD
        yield parameter(argument.arg, kind, default=parameter.empty if index < required else None)
    if args.vararg:
        yield parameter(args.vararg.arg, parameter.VAR_POSITIONAL)
    for argument, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
        yield parameter(argument.arg, parameter.KEYWORD_ONLY, default=default or parameter.empty)
    if args.kwarg:
        yield parameter(args.kwarg.arg, parameter.VAR_KEYWORD)


def _check_equals(expect: Equals, has_pytest: bool) -> None:
    value = decode(expect.value)
    if is_nan(value) or not (expect.tolerance or holds_nan(value)):
        return
    is_flat = members(value) and all(map(is_number, members(value)))
    if is_number(value) or (has_pytest and is_flat and not isinstance(value, SetOf)):
        return
    allowed = "a number, or a flat list or object of numbers" if has_pytest else "a single number"
    raise ValueError(f"a tolerance or NaN needs {allowed} as the expected value")


def _check_predicate(expect: Predicate) -> None:
    operand = decode(expect.operand)
    is_text = isinstance(operand, str | bytes)
    wanted, fits = {
        "is_nan": ("no operand", operand is None),
        "contains": ("an operand that is not empty", operand not in ("", b"")),
        "starts_with": ("text that is not empty", is_text and bool(operand)),
        "ends_with": ("text that is not empty", is_text and bool(operand)),
        "has_length": ("a whole number", type(operand) is int and operand >= 0),
    }.get(expect.check, ("a number", is_number(operand) and not is_nan(operand)))
    if not fits:
        raise ValueError(f"{expect.check} takes {wanted}")
