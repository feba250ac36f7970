"""Small questions about the nodes of a syntax tree, and replacements of their text."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from gates.languages.python.syntax.names import bound
from gates.languages.python.syntax.source import Function, Source, definitions


class Replacement(NamedTuple):
    """Bytes `start` to `end` of a call's body become `text`."""

    start: int
    end: int
    text: str = ""


def replaced(body: str, replacements: Iterable[Replacement]) -> str:
    content = body.encode()
    for start, end, text in sorted(replacements, reverse=True):
        content = content[:start] + text.encode() + content[end:]
    return content.decode()


def snippet(text: str) -> ast.Module:
    """A tree that the caller may alter. It is empty if the text does not parse."""
    try:
        return Source(text.encode()).tree
    except ValueError:
        return ast.Module([], [])


def expression(text: str) -> ast.expr | None:
    return next((node.value for node in snippet(text).body if isinstance(node, ast.Expr)), None)


def reads(node: ast.AST) -> set[str]:
    """The names that it takes from outside itself, roughly."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    found = {name for child in ast.iter_child_nodes(node) for name in reads(child)}
    if isinstance(node, ast.AugAssign):
        return found | bound(node)
    if isinstance(node, Function | ast.Lambda):
        own = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
        if not isinstance(node, ast.Lambda):
            own |= {name for statement in node.body for name in bound(statement)}
        return found - own
    return found


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, and for a call of it."""
    if isinstance(node, ast.Call | ast.Subscript):
        return last_name(node.func if isinstance(node, ast.Call) else node.value)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def first_name(node: ast.AST) -> str:
    """`a` for `a.b().c[0]`."""
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def has_call(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


def is_private(name: str) -> bool:
    return name.startswith("_") and name != "_" and not name.endswith("__")


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def parameters(function: Function) -> list[tuple[ast.arg, ast.expr | None]]:
    """Named parameters with their defaults, without `self` or `cls`."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + list(args.defaults)
    pairs = zip([*positional, *args.kwonlyargs], [*defaults, *args.kw_defaults], strict=True)
    return [(arg, default) for arg, default in pairs if arg.arg not in ("self", "cls")]


def functions(module: ast.Module) -> dict[str, Function]:
    """Functions and methods by dotted name. A nested function is part of the one around it."""
    return {name: node for name, node in definitions(module) if isinstance(node, Function)}
