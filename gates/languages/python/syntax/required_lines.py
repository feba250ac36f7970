"""The lines of a Python test file that must be seen to run."""

import ast
from collections.abc import Iterator

from gates.contract.language import RequiredLine
from gates.languages.python.syntax.inspection import is_explicit_failure
from gates.languages.python.syntax.source import (
    Function,
    Located,
    Source,
    dotted,
    is_docstring,
    last_line,
)

# They do nothing of their own, and Python may report no line for them.
_INERT = (ast.Pass, ast.Global, ast.Nonlocal, ast.Break, ast.Continue)
_CONDITIONAL = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, Function)
# The calls with which a failure's message may be put together.
_WORDING = ("str", "repr", "format", "join", "len", "type", "sorted")


def required_lines(source: Source) -> list[RequiredLine]:
    return [
        RequiredLine(number=node.lineno, text=source.line(node.lineno).strip(), evidence=evidence)
        for node, evidence in _required(source.tree, frozenset())
    ]


def _required(node: ast.AST, shared: frozenset[int]) -> Iterator[tuple[Located, frozenset[int]]]:
    """Statements and calls. A line that is `shared` with a condition shows only that it ran."""
    if _is_exempt(node):
        return
    if isinstance(node, ast.Call) or (isinstance(node, ast.stmt) and _is_simple(node)):
        yield node, frozenset(range(node.lineno, last_line(node) + 1)) - shared
    # pytest renumbers the parts of an assertion, and Python 3.11 those of an f-string.
    if isinstance(node, ast.Assert | ast.JoinedStr):
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and isinstance(node, _CONDITIONAL):
            yield from _required(child, frozenset({node.lineno}))
        elif isinstance(child, ast.stmt) and isinstance(node, ast.match_case):
            yield from _required(child, frozenset({node.pattern.lineno}))
        else:
            yield from _required(child, shared)


def _is_simple(node: ast.stmt) -> bool:
    return not hasattr(node, "body") and not isinstance(node, ast.Match)


def _is_exempt(node: ast.AST) -> bool:
    match node:
        case ast.If(test=test, body=body, orelse=[]) if dotted(test).endswith("TYPE_CHECKING"):
            return all(isinstance(part, ast.Import | ast.ImportFrom) for part in body)
        case ast.Return(value=None) | ast.AnnAssign(value=None):
            return True
        case ast.Raise(exc=error):
            return _only_words(node, besides=error)
        case ast.Expr(value=call) if is_explicit_failure(call):
            return _only_words(node, besides=call)
        case ast.Assert() if is_explicit_failure(node):
            return _only_words(node, besides=None)
    return isinstance(node, _INERT) or is_docstring(node)


def _only_words(failure: ast.stmt, besides: ast.expr | None) -> bool:
    """Whether a line that fails the test does nothing else."""
    calls = [n for n in ast.walk(failure) if isinstance(n, ast.Call) and n is not besides]
    return all(dotted(call.func).rpartition(".")[2] in _WORDING for call in calls)
