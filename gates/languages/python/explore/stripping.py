"""Turns a test's statements into calls: one for each expression that it asserts on."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.nodes import assign, has_call, last_name, parameters, reads
from gates.languages.python.explore.slicing import TestStatement, body_for
from gates.languages.python.syntax.names import bound
from gates.languages.python.syntax.source import is_docstring

_LOOP_TURNS = 4
_HELPER_DEPTH = 2
_EXPECTING = ("raises", "warns", "deprecated_call", "subTest", "test", "catch_warnings")
_COMPARING = {"assertEqual": ast.Eq, "assertNotEqual": ast.NotEq, "assertLess": ast.Lt}
_WRAPPERS = ("isinstance", "print", "approx")

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, taken evenly."""
    if len(items) <= count:
        return list(items)
    return [items[index * len(items) // count] for index in range(count)]


def elements(node: ast.expr, scope: ModuleScope, local: Mapping[str, ast.expr]) -> list[ast.expr]:
    """What iterating over it gives, where the source says so."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return list(items)
        case ast.Name(id=name):
            value = local.get(name) or getattr(scope.definition(name), "value", None)
            return elements(value, scope, {}) if value and name not in reads(value) else []
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return elements(left, scope, local) + elements(right, scope, local)
        case ast.Call(func=ast.Attribute(value=ast.Dict(keys=keys, values=values), attr="items")):
            pairs = zip(keys, values, strict=True)
            return [ast.Tuple([key, value], ast.Load()) for key, value in pairs if key]
        case ast.Call(func=ast.Name(id="range"), args=args):
            bounds = [arg.value for arg in args if isinstance(arg, ast.Constant)]
            whole = [number for number in bounds if isinstance(number, int)]
            if args and len(whole) == len(args) <= 2:
                return [ast.Constant(number) for number in range(*whole)[:100]]
            return [ast.Constant(number) for number in (1, 3, 5, 8)]
        case ast.Call(args=args) if last_name(node) in ("product", "zip"):
            columns = [elements(arg, scope, local) for arg in args]
            combine = itertools.product if last_name(node) == "product" else zip
            rows = itertools.islice(combine(*columns), 200)
            return [ast.Tuple(list(row), ast.Load()) for row in rows]
    return []


def bindings(target: ast.expr, value: ast.expr) -> list[ast.stmt]:
    if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        pairs = zip(target.elts, value.elts, strict=False)
        return [statement for pair in pairs for statement in bindings(*pair)]
    return [ast.Assign([target], value, lineno=0)]


@dataclass
class Stripper:
    scope: ModuleScope
    reset: Sequence[str] = ()
    cleanup: Sequence[str] = ()
    limit: int = 80
    calls: list[Call] = field(default_factory=list)
    _helpers: dict[str, ast.FunctionDef] = field(default_factory=dict)
    _values: dict[str, ast.expr] = field(default_factory=dict)

    def strip(self, statements: Sequence[ast.stmt]) -> list[Call]:
        # Some trees that parse are too deep to walk, or can't be written back as source.
        with suppress(RecursionError, ValueError):
            self._walk(statements, [], (), 0)
        return self.calls

    def _walk(
        self,
        block: Sequence[ast.stmt],
        done: list[TestStatement],
        within: tuple[TestStatement, ...],
        depth: int,
    ) -> None:
        """Adds to `done` what later statements may rely on. Branches work on a copy."""
        for node in block:
            if len(self.calls) >= self.limit:
                return
            if (checked := _checked(node)) is not None:
                for expression in checked:
                    self._observe(expression, done, within)
            elif isinstance(node, ast.With):
                real = [item for item in node.items if not _is_expectation(item.context_expr)]
                fails = any("aises" in last_name(item.context_expr) for item in node.items)
                inner = (*within, TestStatement.header(real)) if real else within
                self._walk(node.body, list(done) if fails else done, inner, depth)
            elif isinstance(node, ast.For) and self._asserts(node):
                for value in spread(elements(node.iter, self.scope, self._values), _LOOP_TURNS):
                    turn = [*bindings(node.target, value), *node.body]
                    self._walk(turn, list(done), within, depth)
            elif isinstance(node, ast.If | ast.Try | ast.While) and self._asserts(node):
                self._walk(node.body, list(done), within, depth)
                self._walk(node.orelse, list(done), within, depth)
            elif isinstance(node, ast.FunctionDef) and not node.decorator_list and _checks(node):
                self._helpers[node.name] = node
            elif inlined := self._helper_body(node):
                if depth < _HELPER_DEPTH:
                    self._walk(inlined, list(done), within, depth + 1)
            elif not is_docstring(node) and not isinstance(node, ast.Return | ast.Pass):
                self._run(node, done, within)

    def _run(
        self, node: ast.stmt, done: list[TestStatement], within: tuple[TestStatement, ...]
    ) -> None:
        if isinstance(node, ast.AnnAssign) and node.value:
            node = ast.Assign([node.target], node.value, lineno=0)
        if isinstance(node, ast.Expr) or (isinstance(node, ast.Assign) and has_call(node.value)):
            self._observe(node.value, done, within)
        if isinstance(node, ast.Assign):
            self._values.update(dict.fromkeys(bound(node), node.value))
        if not (isinstance(node, ast.Expr) and last_name(node.value) == "print"):
            done.append(TestStatement.of(node, within))

    def _observe(
        self, node: ast.expr, done: list[TestStatement], within: tuple[TestStatement, ...]
    ) -> None:
        for expression in _subjects(node):
            step = TestStatement.of(ast.Expr(expression), within)
            body = body_for(step, done, self.cleanup)
            if "(" in body:
                self.calls.append(Call.of(body, self.scope, self.reset, self.cleanup))

    def _helper(self, node: ast.AST) -> ast.FunctionDef | None:
        match node:
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))):
                helper = self._helpers.get(name) or self.scope.definition(name)
                if isinstance(helper, ast.FunctionDef) and _checks(helper):
                    return helper
        return None

    def _asserts(self, node: ast.AST) -> bool:
        return _checks(node) or any(self._helper(part) for part in ast.walk(node))

    def _helper_body(self, node: ast.stmt) -> list[ast.stmt]:
        """For a call of a function that asserts, its statements after its arguments."""
        helper, invoked = self._helper(node), getattr(node, "value", None)
        if helper is None or not isinstance(invoked, ast.Call):
            return []
        values = {arg.arg: default for arg, default in parameters(helper)}
        values |= dict(zip(values, invoked.args, strict=False))
        values |= {keyword.arg: keyword.value for keyword in invoked.keywords if keyword.arg}
        given = [(name, value) for name, value in values.items() if value is not None]
        fresh = [assign(name, value) for name, value in given if ast.unparse(value) != name]
        return [*fresh, *helper.body]


def _is_expectation(node: ast.expr) -> bool:
    name = last_name(node)
    return isinstance(node, ast.Call) and (name in _EXPECTING or name.startswith("assert"))


def _checks(node: ast.AST) -> bool:
    return any(
        isinstance(part, ast.Assert) or (isinstance(part, ast.Call) and _is_expectation(part))
        for part in ast.walk(node)
    )


def _checked(node: ast.stmt) -> list[ast.expr] | None:
    """What an assertion looks at. None for any other statement."""
    match node:
        case ast.Assert(test=test):
            return [test]
        case ast.Expr(value=ast.Call(args=args, keywords=keywords) as invoked):
            name = last_name(invoked)
            if not _is_expectation(invoked) or name == "test":
                return None
            if "aises" in name or "arns" in name:
                rest = args[2:] if name.endswith("Regex") else args[1:]
                return [ast.Call(rest[0], rest[1:], keywords)] if rest else []
            if name in _COMPARING and len(args) >= 2:
                return [ast.Compare(args[0], [_COMPARING[name]()], [args[1]])]
            return list(args[:2])
    return None


def _subjects(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from _subjects(part)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield from _subjects(operand)
        case ast.Compare(left=left, comparators=[right], ops=[operator]):
            yield from _subjects(left)
            yield from _subjects(right)
            # The comparison itself may be the code under test. The search drops it if it is not.
            if not isinstance(operator, ast.Is | ast.IsNot):
                yield node
        case ast.Call(args=[first, *_]) if last_name(node) in _WRAPPERS:
            yield from _subjects(first)
        case _ if reads(node) and not isinstance(node, ast.Lambda):
            yield node
