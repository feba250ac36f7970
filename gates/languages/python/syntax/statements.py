"""Which statements a change really changed: not comments, mere types, logging or layout."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from gates.languages.python.syntax.annotations import changed_annotations
from gates.languages.python.syntax.names import ImportNode, imported_by
from gates.languages.python.syntax.source import (
    Function,
    dotted,
    first_line,
    last_line,
    read,
    read_for_hints,
)
from gates.repo.change import ChangedFile

BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_NOT_BEHAVIOUR = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
_LOG_CALL = re.compile(
    r"(^|[._])(log|logger|logging)\.(debug|info|warning|warn|error|exception|critical|trace|log)$",
    re.IGNORECASE,
)
_TYPING_CALLS = ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "getLogger", "get_logger")
_TYPING_MODULES = ("typing", "typing_extensions", "collections.abc", "__future__")
_MIGRATION = re.compile(r"(^|/)migrations/\d")
Node = ast.stmt | ast.ExceptHandler | ast.match_case


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the head of a compound one."""

    node: Node
    function: Function | None  # the outermost around it
    scope: str  # that function's dotted name, or else its class's
    nesting: str
    lines: range
    at_load: bool = False  # a signature that a framework reads when the function is defined

    @property
    def runs_on(self) -> frozenset[int]:
        """A signature takes effect when its function is called."""
        if isinstance(self.node, Function):
            return body_lines(self.node).union(self.lines if self.at_load else ())
        return frozenset(self.lines)

    @property
    def owner(self) -> Function | None:
        """The function that it is in, or that it defines."""
        return self.function or (self.node if isinstance(self.node, Function) else None)

    @property
    def name(self) -> str:
        return self.scope if self.owner else ""


def body_lines(function: Function) -> frozenset[int]:
    return frozenset(range(function.body[0].lineno, last_line(function) + 1))


def head_parts(node: Node) -> Iterator[ast.AST]:
    """A statement's own expressions, without the blocks under it and without types."""
    for field, value in ast.iter_fields(node):
        if field not in (*BLOCKS, *_NOT_BEHAVIOUR):
            parts = value if isinstance(value, list) else [value]
            yield from (part for part in parts if isinstance(part, ast.AST))


def _meaning(value: object, skip: tuple[str, ...] = _NOT_BEHAVIOUR) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_meaning, value))}]"
    if not isinstance(value, ast.AST):
        return repr(value)
    if isinstance(value, ast.AnnAssign) and value.value:
        return f"Assign([{_meaning(value.target)}],{_meaning(value.value)})"
    if isinstance(value, ast.Call) and dotted(value.func).endswith("cast") and len(value.args) == 2:
        return _meaning(value.args[1])
    fields = (_meaning(part) for field, part in ast.iter_fields(value) if field not in skip)
    return f"{type(value).__name__}({','.join(fields)})"


def _key(statement: Statement) -> str:
    return statement.nesting + _meaning(statement.node, (*BLOCKS, *_NOT_BEHAVIOUR))


def _is_inert(node: Node) -> bool:
    match node:
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.Expr(value=ast.Constant()):
            return True
        case ast.AnnAssign(value=None) | ast.Import() | ast.ImportFrom():
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return bool(_LOG_CALL.search(dotted(function)))
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            typing = isinstance(value, ast.Call) and dotted(value.func).endswith(_TYPING_CALLS)
            metadata = re.fullmatch(r"_|__(all|version|author|license|copyright)__", name)
            return typing or bool(metadata) or name == "TYPE_CHECKING"
        case ast.AnnAssign(annotation=annotation):
            return dotted(annotation).endswith("TypeAlias")
        case ast.If(test=test, body=body, orelse=orelse):
            return _never_true_in_tests(test) or all(map(_is_inert, [*body, *orelse]))
        case ast.FunctionDef(body=body) | ast.AsyncFunctionDef(body=body):
            return all(map(_is_inert, body))
    return type(node).__name__ == "TypeAlias"


def _never_true_in_tests(test: ast.expr) -> bool:
    return dotted(test).endswith("TYPE_CHECKING") or ast.unparse(test) == "__name__ == '__main__'"


def _walk(
    parent: ast.AST, function: Function | None, scope: str, nesting: str
) -> Iterator[Statement]:
    for block in BLOCKS:
        for node in getattr(parent, block, ()):
            if _is_inert(node):
                if isinstance(node, ast.If):
                    yield from _walk(ast.Module(node.orelse, []), function, scope, nesting)
                continue
            inner, place = scope, f"{nesting}{block[0]}"
            if function is None and isinstance(node, Function | ast.ClassDef):
                inner, place = f"{scope}.{node.name}".lstrip("."), ""
            if not isinstance(node, ast.Try | ast.TryStar):
                yield Statement(node, function, inner, place, _head_lines(node))
            around = function or (node if isinstance(node, Function) else None)
            yield from _walk(node, around, inner, place)


def _head_lines(node: Node) -> range:
    if isinstance(node, ast.match_case):
        return range(node.pattern.lineno, last_line(node.guard or node.pattern) + 1)
    if not any(hasattr(node, block) for block in BLOCKS):
        return range(node.lineno, last_line(node) + 1)
    ends = (getattr(part, "end_lineno", 0) for head in head_parts(node) for part in ast.walk(head))
    return range(first_line(node), max(node.lineno, *ends, 0) + 1)


def _by_scope(content: bytes | None) -> dict[str, list[Statement]]:
    scopes = defaultdict(list)
    try:
        for statement in _walk(read(content or b"").tree, None, "", ""):
            scopes[statement.scope].append(statement)
    except ValueError:
        return {}  # a base that does not parse shares nothing with the head
    return scopes


@lru_cache(maxsize=16)
def changed(file: ChangedFile) -> list[Statement]:
    before, lines = _by_scope(file.before), file.lines
    found: list[Statement] = []
    for scope, statements in _by_scope(file.after).items():
        old, new = list(map(_key, before.get(scope, ()))), list(map(_key, statements))
        edits = [] if old == new else SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        for kind, _, _, start, end in edits:
            touched = [s for s in statements[start:end] if not lines.isdisjoint(s.lines)]
            # With nothing on a changed line, something was removed or a block moved under it.
            neighbour = statements[min(start, len(statements) - 1)]
            if kind != "equal" and (touched or old):
                found += touched or [neighbour]
    found += _redirected_imports(file)
    for node, scope in changed_annotations(file):
        found = [statement for statement in found if statement.node is not node]
        found.append(Statement(node, None, scope, "", _head_lines(node), at_load=True))
    if _MIGRATION.search(file.path):
        # The rest only lists operations, which mirror a change to the models.
        found = [statement for statement in found if statement.owner]
    return sorted(dict.fromkeys(found), key=lambda statement: statement.lines.start)


def newly_imported(file: ChangedFile) -> set[str]:
    """The outside packages that the change starts to import, with no fallback for their absence."""
    try:
        old, new = (set(_needed(read(text or b"").tree)) for text in (file.before, file.after))
    except ValueError:
        return set()
    return new - old - sys.stdlib_module_names


def _needed(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ImportNode):
        yield from filter(None, (item.module.partition(".")[0] for item in imported_by(node)))
    elif not isinstance(node, ast.Try | ast.expr):
        for child in ast.iter_child_nodes(node):
            # At the top of a module, a condition picks imports by platform or for type checkers.
            if not (isinstance(node, ast.Module) and isinstance(child, ast.If)):
                yield from _needed(child)


def _imports(content: bytes | None) -> dict[str, tuple[str, ast.ImportFrom]]:
    return {
        alias.asname or alias.name: (f"{node.module}.{alias.name}", node)
        for node in read_for_hints(content).tree.body
        if isinstance(node, ast.ImportFrom) and node.module not in _TYPING_MODULES
        for alias in node.names
    }


def _redirected_imports(file: ChangedFile) -> Iterator[Statement]:
    """An import changes behaviour when a name now stands for something else."""
    before = _imports(file.before)
    for name, (origin, node) in _imports(file.after).items():
        if name in before and not (
            before[name][0].endswith(origin) or origin.endswith(before[name][0])
        ):
            yield Statement(node, None, "", "", _head_lines(node))
