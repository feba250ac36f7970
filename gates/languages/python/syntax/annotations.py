"""Annotations that are behaviour, because code outside the standard library is handed them."""

import ast
import builtins
import sys
from collections.abc import Iterator

from gates.languages.python.syntax.names import imported_by
from gates.languages.python.syntax.source import Function, definitions, dotted, read_for_hints
from gates.repo.change import ChangedFile

Annotated = ast.AnnAssign | ast.FunctionDef | ast.AsyncFunctionDef
_ONLY_TYPES = (*sys.stdlib_module_names, "typing_extensions")


def changed_annotations(file: ChangedFile) -> Iterator[tuple[Annotated, str]]:
    """Each such field or function, with its scope's name.

    A plain type that is added to what had none is taken for typing alone.
    """
    old, new = (dict(_acting(read_for_hints(text).tree)) for text in (file.before, file.after))
    for (scope, name), node in new.items():
        earlier = old.get((scope, name))
        if earlier is None:
            is_field = isinstance(node, ast.AnnAssign) and node.value is None
            differs = is_field or bool(annotation_calls(node))
        else:
            before, after = _annotations(earlier), _annotations(node)
            differs = _settings(earlier) != _settings(node) or any(
                ast.dump(before[key]) != ast.dump(after[key]) for key in before.keys() & after
            )
        if differs and not file.lines.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1)):
            yield node, scope


def annotation_calls(node: ast.AST) -> list[ast.Call]:
    """Such as `Field(le=28)`, which no type checker reads."""
    parts = (part for found in _annotations(node).values() for part in ast.walk(found))
    return [part for part in parts if isinstance(part, ast.Call)]


def _settings(node: Annotated) -> list[str]:
    return [ast.dump(call) for call in annotation_calls(node)]


def _annotations(node: ast.AST) -> dict[str, ast.expr]:
    if isinstance(node, ast.AnnAssign):
        return {"": node.annotation}
    if not isinstance(node, Function):
        return {}
    parameters = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
    named = {"return": node.returns, **{part.arg: part.annotation for part in parameters}}
    return {name: annotation for name, annotation in named.items() if annotation}


def _acting(module: ast.Module) -> Iterator[tuple[tuple[str, str], Annotated]]:
    plain = set(dir(builtins))
    plain |= {i.binds for i in imported_by(module) if i.module.partition(".")[0] in _ONLY_TYPES}
    for name, node in definitions(module):
        users = [*node.decorator_list, *getattr(node, "bases", ())]
        acts = any(_root(user) not in plain and not _is_accessor(user) for user in users)
        if isinstance(node, Function):
            if acts or annotation_calls(node):
                yield (name, ""), node
            continue
        if not acts:
            plain.add(node.name)
        for field in node.body:
            if isinstance(field, ast.AnnAssign) and (acts or annotation_calls(field)):
                yield (name, dotted(field.target)), field


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return dotted(node).partition(".")[0]


def _is_accessor(decorator: ast.expr) -> bool:
    return dotted(decorator).endswith((".setter", ".deleter"))
