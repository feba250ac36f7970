"""What a Python test file's syntax shows. Running decides the rest."""

import ast
import hashlib
import re
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import TypeGuard

from gates.contract.language import Inspection, TestShape
from gates.languages.python.syntax.names import Naming
from gates.languages.python.syntax.source import (
    Function,
    dotted,
    first_line,
    is_docstring,
    last_line,
    read,
)

BUILT_IN_TYPES = {"int", "float", "str", "bytes", "bool", "list", "tuple", "dict", "set", "object"}
TYPE_CHECKS = ("assertIsNotNone", "callable", "hasattr")
EXPECTS_ERROR = ("raises", "assertRaises", "assertRaisesRegex", "warns", "deprecated_call")


class Strength(IntEnum):
    NONE = auto()
    TYPE = auto()
    VALUE = auto()


def inspect(content: bytes) -> Inspection:
    try:
        module = read(content).tree
    except ValueError as error:
        return Inspection(error=str(error))
    reader = Reader(module)
    tests = Naming().tests(module.body)
    return Inspection(tests=tuple(reader.shape(name, test) for name, test in tests))


class Reader:
    def __init__(self, module: ast.Module) -> None:
        self.functions: dict[str, list[Function]] = {}
        self.aliases: dict[str, str] = {}
        self.tables: dict[str, ast.expr] = {}
        for node in ast.walk(module):
            if isinstance(node, Function):
                self.functions.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.alias) and node.asname:
                self.aliases[node.asname] = node.name
        for node in module.body:
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self.tables[node.targets[0].id] = node.value

    def _called(self, call: ast.Call) -> str:
        name = dotted(call.func).rpartition(".")[2]
        return self.aliases.get(name, name)

    def _with_helpers(self, test: Function) -> list[ast.AST]:
        """The nodes of a test, and of the helpers and fixtures in its file that it names."""
        nodes: list[ast.AST] = []
        seen, pending = {test}, [test]
        while pending:
            found = list(ast.walk(pending.pop()))
            nodes += found
            for node in found:
                name = (
                    getattr(node, "id", None)
                    or getattr(node, "attr", None)
                    or getattr(node, "arg", "")
                )
                helpers = [f for f in self.functions.get(name or "", ()) if f not in seen]
                seen.update(helpers)
                pending += helpers
        return nodes

    def _is_assertion(self, node: ast.AST) -> TypeGuard[ast.Assert | ast.Call]:
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Assert)
        name = self._called(node)
        return name not in self.functions and (name.startswith("assert") or name in EXPECTS_ERROR)

    def shape(self, name: str, test: Function) -> TestShape:
        nodes = self._with_helpers(test)
        # `if wrong: fail()` asserts without executing anything that we could point to.
        can_fail = any(is_explicit_failure(node) for node in nodes)
        assertions = [n for n in nodes if self._is_assertion(n) and not is_explicit_failure(n)]
        strengths = {self._strength(node) for node in assertions}
        decided = bool(assertions) and not can_fail
        lines = {line for node in assertions for line in range(node.lineno, last_line(node) + 1)}
        body = [
            node for node in test.body if not (isinstance(node, ast.Pass) or is_docstring(node))
        ]
        flaw = ""
        if not body and not test.decorator_list:  # A plugin's decorator can supply the steps.
            flaw = "Its body is empty. Call the changed code and assert on the result."
        elif decided and strengths == {Strength.NONE}:
            flaw = "Its assertions hold whatever the code does. Compare with the expected value."
        meaning = "".join(map(ast.dump, [*test.decorator_list, *body]))
        return TestShape(
            name=name,
            first_line=first_line(test),
            last_line=last_line(test),
            flaw=flaw,
            assertion_lines=frozenset(lines if decided else ()),
            checks_only_type=decided and Strength.VALUE not in strengths,
            uses_private=any(self._is_private(node) for node in nodes),
            expectations=(*map(self._expectation, assertions), *self._rows(test)),
            fingerprint=hashlib.sha256(meaning.encode()).hexdigest()[:16],
        )

    def _is_private(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute) and dotted(node.value) != "self":
            return bool(re.match(r"_(?!_)", node.attr))
        called = self._called(node) if isinstance(node, ast.Call) else ""
        return bool(re.match(r"_(?!_)", called)) and called not in self.functions

    def _strength(self, node: ast.Assert | ast.Call) -> Strength:
        if isinstance(node, ast.Assert):
            return _strength_of(node.test)
        name, args = self._called(node), node.args
        if name in TYPE_CHECKS or (name == "assertIsInstance" and _is_built_in(args[-1:])):
            return Strength.TYPE
        if name == "assertTrue" and args:
            return _strength_of(args[0])
        if name in ("assertEqual", "assertIs") and len(args) >= 2:
            return _strength_of(ast.Compare(args[0], [ast.Eq()], [args[1]]))
        return Strength.VALUE

    def _expectation(self, node: ast.Assert | ast.Call) -> str:
        """Without the call that is being checked, which a repair may have to mend."""
        if isinstance(node, ast.Call):
            name = self._called(node)
            compares = re.match(r"assert(?!Raises|_)", name)
            parts = [*node.args, *(keyword.value for keyword in node.keywords)]
            return f"{name} {_expected(node.args) if compares else list(map(ast.unparse, parts))}"
        if isinstance(node.test, ast.Compare):
            operators = [type(op).__name__ for op in node.test.ops]
            return f"{operators} {_expected([node.test.left, *node.test.comparators])}"
        return "false" if isinstance(node.test, ast.UnaryOp) else "true"

    def _rows(self, test: Function) -> Iterator[str]:
        for mark in test.decorator_list:
            if isinstance(mark, ast.Call) and self._called(mark) == "parametrize":
                for table in mark.args[1:2]:
                    rows = self.tables.get(dotted(table), table)
                    yield from map(ast.unparse, getattr(rows, "elts", [rows]))
        for node in ast.walk(test):
            if isinstance(node, ast.For):
                rows = self.tables.get(dotted(node.iter), node.iter)
                yield from map(ast.unparse, getattr(rows, "elts", ()))
            elif isinstance(node, ast.Assign) and re.match("expect|want", dotted(node.targets[0])):
                yield ast.unparse(node.value)


def _expected(sides: list[ast.expr]) -> list[str]:
    literal = [side for side in sides if not any(isinstance(n, ast.Name) for n in ast.walk(side))]
    return list(map(ast.unparse, literal or sides[1:]))


def is_explicit_failure(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=function):
            return dotted(function).rpartition(".")[2] == "fail"
        case ast.Assert(test=ast.Constant(value=value)):
            return not value
        case ast.Raise(exc=ast.expr() as error):
            return "AssertionError" in ast.unparse(error)
    return False


def _is_built_in(types: list[ast.expr]) -> bool:
    names = {node.id for part in types for node in ast.walk(part) if isinstance(node, ast.Name)}
    return bool(names) and names <= BUILT_IN_TYPES


def _strength_of(test: ast.expr) -> Strength:
    match test:
        case ast.Constant() | ast.Tuple(elts=[_, *_]) | ast.Lambda():
            return Strength.NONE
        case ast.BoolOp(op=op, values=values):
            pick = max if isinstance(op, ast.And) else min
            return pick(map(_strength_of, values))
        case ast.Call(func=ast.Name(id=name), args=args):
            if name in TYPE_CHECKS or (name == "isinstance" and _is_built_in(args[1:])):
                return Strength.TYPE
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            if isinstance(left, ast.Constant) and isinstance(right, ast.Constant):
                return Strength.NONE
            if isinstance(op, ast.IsNot | ast.NotEq) and ast.unparse(right) == "None":
                return Strength.TYPE
            if isinstance(left, ast.Call) and dotted(left.func) == "type" and _is_built_in([right]):
                return Strength.TYPE
    return Strength.VALUE
