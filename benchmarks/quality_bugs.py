"""Held-out planted bugs. They share no code with the product's, and many of them no operator."""

import ast
import copy
import hashlib
from collections.abc import Iterator, Sequence

from gates.contract.mutants import Mutant, MutantKind
from gates.repo.change import ChangedFile

COMPARISONS: dict[type[ast.cmpop], list[type[ast.cmpop]]] = {
    ast.Lt: [ast.LtE, ast.Gt, ast.NotEq],
    ast.LtE: [ast.Lt, ast.GtE, ast.Eq],
    ast.Gt: [ast.GtE, ast.Lt, ast.NotEq],
    ast.GtE: [ast.Gt, ast.LtE, ast.Eq],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
ARITHMETIC: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.FloorDiv,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def held_out_bugs(file: ChangedFile) -> list[Mutant]:
    """Every distinct bug on the file's changed lines, in an order that favours no operator."""
    source = file.after or b""
    starts = [0]
    for line in source.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    bugs: dict[str, Mutant] = {}
    changed = file.lines
    for node, parent, function in _code(ast.parse(source), None, ""):
        if node.lineno not in changed:
            continue
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
        for other in _variants(node, parent):
            text = ast.unparse(other)
            text = f"({text})" if isinstance(other, ast.expr) else text
            bug = Mutant(
                path=file.path,
                line=node.lineno,
                kind=MutantKind.OPERATOR,
                start=start,
                end=end,
                replacement=text.encode(),
                before=ast.unparse(node)[:80],
                after=text[:80],
                function=function,
                reached_by=frozenset(),
                at_import=not function,
            )
            try:
                bugs.setdefault(meaning(bug.apply(source)), bug)
            except SyntaxError:
                continue
    bugs.pop(meaning(source), None)
    return sorted(bugs.values(), key=lambda bug: hashlib.sha256(bug.id.encode()).digest())


def meaning(source: bytes) -> str:
    """The same for two sources that differ only in layout."""
    return hashlib.sha256(ast.dump(ast.parse(source)).encode()).hexdigest()


def _code(
    node: ast.AST, parent: ast.AST | None, function: str
) -> Iterator[tuple[ast.expr | ast.stmt, ast.AST | None, str]]:
    """Nodes that run, without docstrings, types, help texts and logging."""
    if _is_inert(node):
        return
    if isinstance(node, ast.expr | ast.stmt):
        yield node, parent, function
    if isinstance(node, ast.JoinedStr):  # positions inside one are unreliable before Python 3.12
        return
    for name, value in ast.iter_fields(node):
        inner = node.name if isinstance(node, Function) and name == "body" else ""
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in ("annotation", "returns"):
                yield from _code(child, node, function or inner)


def _is_inert(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Assert() | ast.keyword(arg="help"):
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
            return name in ("log", "logger", "logging")
        case ast.If(test=test):
            return "TYPE_CHECKING" in ast.unparse(test)
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name in ("__all__", "TYPE_CHECKING")
    return False


def _with(node: ast.AST, **fields: object) -> ast.AST:
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _without(items: Sequence[ast.AST], index: int) -> list[ast.AST]:
    return [*items[:index], *items[index + 1 :]]


def _variants(node: ast.expr | ast.stmt, parent: ast.AST | None) -> Iterator[ast.AST]:
    if isinstance(node, ast.stmt):
        yield from _statements(node)
        return
    if getattr(parent, "test", None) is node:
        yield ast.UnaryOp(ast.Not(), node)
    if isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        yield from _operations(node)
        yield from _values(node)


def _statements(node: ast.stmt) -> Iterator[ast.AST]:
    match node:
        case ast.Expr() | ast.AugAssign() | ast.Delete() | ast.Break() | ast.Continue():
            yield ast.Pass()
        case ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield ast.Pass()
        case ast.Return(value=ast.expr()):
            yield ast.Return(ast.Constant(None))
        case ast.Raise(exc=ast.Call() as error):
            yield _with(node, exc=_with(error, func=ast.Name("RuntimeError")))
    if isinstance(node, ast.AugAssign):
        yield ast.Assign([node.target], node.value, lineno=node.lineno)
    if isinstance(node, ast.Assign):
        yield _with(node, value=ast.Constant(None))


def _operations(node: ast.expr) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(ops=ops, left=left, comparators=others):
            for index, op in enumerate(ops):
                for other in COMPARISONS[type(op)]:
                    yield _with(node, ops=[*ops[:index], other(), *ops[index + 1 :]])
            match ops, others:
                case [ast.Is()], [ast.Constant(value=None)]:
                    yield ast.UnaryOp(ast.Not(), left)
                case [ast.IsNot()], [ast.Constant(value=None)]:
                    yield ast.Call(ast.Name("bool"), [left], [])
                case [ast.Eq()], [ast.Constant(value=int())]:
                    yield from (_with(node, ops=[op]) for op in (ast.LtE(), ast.GtE()))
        case ast.BoolOp(op=op, values=values):
            yield _with(node, op=ast.Or() if isinstance(op, ast.And) else ast.And())
            for index, value in enumerate(values):
                negated = ast.UnaryOp(ast.Not(), value)
                yield _with(node, values=[*values[:index], negated, *values[index + 1 :]])
        case ast.BinOp(left=left, op=op, right=right):
            yield from (left, right, _with(node, left=right, right=left))
            if type(op) in ARITHMETIC:
                yield _with(node, op=ARITHMETIC[type(op)]())
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.Call(args=args, keywords=keywords):
            if len(args) > 1:
                yield _with(node, args=[args[1], args[0], *args[2:]])
                yield _with(node, args=args[:-1])
            if len(args) == 1 and not isinstance(args[0], ast.Starred):
                yield args[0]
            for index, keyword in enumerate(keywords):
                if not _is_inert(keyword):
                    yield _with(node, keywords=_without(keywords, index))


def _values(node: ast.expr) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(value=bool() as value):
            yield ast.Constant(not value)
        case ast.Constant(value=int() | float() as value):
            yield from map(ast.Constant, (value - 1, value + 1, value * 2))
        case ast.Constant(value=str() as value):
            middle = len(value) // 2
            yield ast.Constant(value[:middle] + value[middle + 1 :] if value else "?")
        case ast.JoinedStr(values=parts):
            for index, part in enumerate(parts):
                if isinstance(part, ast.FormattedValue):
                    yield _with(node, values=_without(parts, index))
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items) if len(items) > 1:
            for index in sorted({0, len(items) - 1}):
                yield _with(node, elts=_without(items, index))
