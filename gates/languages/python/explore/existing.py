"""Calls from existing tests, with their parameters, fixtures and set-up written into them."""

import ast
import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.nodes import (
    assign,
    first_name,
    last_name,
    parameters,
    reads,
    snippet,
)
from gates.languages.python.explore.stripping import Stripper, bindings, elements, spread
from gates.languages.python.project.files import folders_above, join
from gates.languages.python.syntax.names import bound, fixture_name, is_autouse
from gates.languages.python.syntax.source import is_docstring, read_for_hints
from gates.repo.workspace import Workspace

_ROWS = 60
_SET_UP = ("setUpClass", "setup_class", "setUp", "setup_method", "setup_function")
_TEAR_DOWN = ("tearDown", "teardown_method", "teardown_function")


class TestModule:
    def __init__(self, workspace: Workspace, path: str) -> None:
        self.path = path
        self._tree = read_for_hints(workspace.read(path)).tree
        conftests = (workspace.read(join(folder, "conftest.py")) for folder in folders_above(path))
        shared = [node for text in [*conftests][::-1] for node in read_for_hints(text).tree.body]
        self._scope = ModuleScope([*shared, *self._tree.body], path)
        self._fixtures = _fixtures([*shared, *self._tree.body])
        self._autouse = [name for name, f in _fixtures(self._tree.body).items() if is_autouse(f)]

    def calls(self, names: Collection[str] | None) -> list[Call]:
        """From the named tests, or from all."""
        return [
            call
            for name, owner, test in self._tests()
            if names is None or name in names
            for call in self._from_test(test, owner)
        ]

    def _tests(self) -> Iterator[tuple[str, ast.ClassDef | None, ast.FunctionDef]]:
        for node in self._tree.body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                yield node.name, None, node
            elif isinstance(node, ast.ClassDef):
                for name, member in self._members(node).items():
                    if isinstance(member, ast.FunctionDef) and name.startswith("test"):
                        yield f"{node.name}::{name}", node, member

    def _bases(self, owner: ast.ClassDef) -> list[ast.ClassDef]:
        found = (self._scope.definition(last_name(base)) for base in owner.bases)
        return [b for b in found if isinstance(b, ast.ClassDef) and b.lineno < owner.lineno]

    def _members(self, owner: ast.ClassDef) -> dict[str, ast.stmt]:
        members: dict[str, ast.stmt] = {}
        for base in reversed(self._bases(owner)):
            members |= self._members(base)
        return members | {name: node for node in owner.body for name in sorted(bound(node))}

    def _from_test(self, test: ast.FunctionDef, owner: ast.ClassDef | None) -> list[Call]:
        members = self._members(owner) if owner else {}
        decorators = [*(owner.decorator_list if owner else []), *test.decorator_list]
        own_fixtures = _fixtures(list(members.values()))
        autouse = [*self._autouse, *(n for n, f in own_fixtures.items() if is_autouse(f))]
        rows = self._rows(decorators)
        given = {name for row in rows[:1] for statement in row for name in bound(statement)}
        around = _SetUpAndTearDown(self._fixtures | own_fixtures, self._scope, given)
        for name in (*_SET_UP, *_TEAR_DOWN):
            hook = members.get(name) if owner else self._scope.definition(name)
            if isinstance(hook, ast.FunctionDef):
                (around.before if name in _SET_UP else around.after).extend(hook.body)
        wanted = [arg.arg for arg, default in parameters(test) if default is None]
        for name in (*autouse, *wanted):
            around.add_fixture(name)
        body = _decorated(test, decorators, [n for n in wanted if n not in around.known])
        remover = _SelfRemover(members, owner)
        before, body, after = map(remover.rewritten, (around.before, body, around.after))
        reset = [node for node in before if _is_reset(node, before)]
        steps = [*remover.members_used, *(node for node in before if node not in reset), *body]
        texts = [[ast.unparse(node) for node in block] for block in (reset, after)]
        limit = max(8, 200 // len(rows))
        return [
            call
            for row in rows
            for call in Stripper(self._scope, texts[0], texts[1], limit).strip([*row, *steps])
        ]

    def _rows(self, decorators: Sequence[ast.expr]) -> list[list[ast.stmt]]:
        """For each row of its parameters, the arguments as assignments."""
        tables = []
        for mark in decorators:
            if last_name(mark) == "parametrize" and isinstance(mark, ast.Call) and mark.args[1:]:
                target = _target(mark.args[0])
                values = elements(mark.args[1], self._scope, {})
                tables.append([bindings(target, _unwrapped(row, target)) for row in values])
        rows = list(itertools.islice(itertools.product(*tables), 5000))
        return [list(itertools.chain(*row)) for row in spread(rows, _ROWS)] or [[]]


@dataclass
class _SetUpAndTearDown:
    fixtures: dict[str, ast.FunctionDef]
    scope: ModuleScope
    known: set[str]
    before: list[ast.stmt] = field(default_factory=list)
    after: list[ast.stmt] = field(default_factory=list)

    def add_fixture(self, name: str) -> None:
        if name in self.known or name not in self.fixtures:
            return
        self.known.add(name)
        fixture = self.fixtures[name]
        for arg, _ in parameters(fixture):
            self.add_fixture(arg.arg)
        body = [self._with_first_param(fixture, node) for node in fixture.body]
        for index, node in enumerate(body):
            match node:
                case ast.Return(value=value) | ast.Expr(value=ast.Yield(value=value)):
                    if value and ast.unparse(value) != name:
                        self.before.append(assign(name, value))
                    self.after[:0] = body[index + 1 :]
                    return
            self.before.append(node)

    def _with_first_param(self, fixture: ast.FunctionDef, node: ast.stmt) -> ast.stmt:
        options = (k for mark in fixture.decorator_list for k in getattr(mark, "keywords", ()))
        values = next((elements(k.value, self.scope, {}) for k in options if k.arg == "params"), [])
        if not values:
            return node
        text = ast.unparse(node).replace("request.param", f"({ast.unparse(values[0])})")
        return next(iter(snippet(text).body), node)


class _SelfRemover(ast.NodeTransformer):
    """Rewrites a method's statements to do without `self`."""

    def __init__(self, members: dict[str, ast.stmt], owner: ast.ClassDef | None) -> None:
        self._members = dict(members)
        self._assigned = {
            node.attr
            for member in members.values()
            for node in ast.walk(member)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        self._own = set(members) | self._assigned
        bases = [base for base in (owner.bases if owner else []) if "Case" not in last_name(base)]
        self._mixin = last_name(bases[0]) if bases else ""
        self.members_used: list[ast.stmt] = []

    def rewritten(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        kept = (node for node in block if not is_docstring(node) and "super" not in reads(node))
        return [self.visit(copy.deepcopy(node)) for node in kept]

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not (isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")):
            return self.generic_visit(node)
        if member := self._members.pop(node.attr, None):
            member = self.visit(copy.deepcopy(member))
            if isinstance(member, ast.FunctionDef):
                member.args.args = [a for a in member.args.args if a.arg not in ("self", "cls")]
                member.decorator_list = []
            self.members_used.append(member)
        if node.attr in self._own or node.attr.startswith("assert") or not self._mixin:
            return ast.Name(node.attr, node.ctx)
        return ast.Attribute(ast.Name(self._mixin, ast.Load()), node.attr, node.ctx)


def _fixtures(block: Sequence[ast.stmt]) -> dict[str, ast.FunctionDef]:
    plain = (node for node in block if isinstance(node, ast.FunctionDef))
    return {name: node for node in plain if (name := fixture_name(node))}


def _is_reset(node: ast.stmt, block: Sequence[ast.stmt]) -> bool:
    """A call in the set-up that touches nothing that the set-up made, as `registry.clear()`."""
    local = {"monkeypatch"}.union(*map(bound, block))
    return isinstance(node, ast.Expr) and not reads(node) & local


def _target(names: ast.expr) -> ast.expr:
    words = [str(part.value) for part in ast.walk(names) if isinstance(part, ast.Constant)]
    found = ",".join(words).replace(",", " ").split()
    targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in found]
    is_single = len(targets) == 1 and isinstance(names, ast.Constant)
    return targets[0] if is_single else ast.Tuple(targets, ast.Store())


def _unwrapped(row: ast.expr, target: ast.expr) -> ast.expr:
    if isinstance(row, ast.Call) and last_name(row) == "param" and row.args:
        return ast.Tuple(row.args, ast.Load()) if isinstance(target, ast.Tuple) else row.args[0]
    return row


def _decorated(
    test: ast.FunctionDef, decorators: Sequence[ast.expr], injected: list[str]
) -> list[ast.stmt]:
    """Decorators that patch or freeze something work as `with` blocks too."""
    body = test.body
    for mark in reversed(decorators):
        text = ast.unparse(mark)
        is_mark = first_name(mark) in ("pytest", "mark", "unittest") or text.startswith("skip")
        if isinstance(mark, ast.Call) and ("patch" in text.partition("(")[0] or not is_mark):
            given = {"patch": 1, "object": 2}.get(last_name(mark))
            gives_mock = len(mark.args) == given and "new=" not in text and injected
            name = ast.Name(injected.pop(0), ast.Store()) if gives_mock else None
            body = [ast.With([ast.withitem(mark, name)], body, lineno=0)]
    return body
