"""Adding one file's tests to another by inserting lines."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gates.languages.python.syntax.names import (
    ImportNode,
    Naming,
    acts_on,
    acts_unasked,
    base_names,
    bound,
    fixture_name,
    imported_by,
    is_test_case,
    parameters,
    unused_name,
    used,
    used_when_defined,
)
from gates.languages.python.syntax.source import (
    Definition,
    Function,
    Source,
    is_docstring,
    is_main_guard,
)
from gates.languages.python.writing.confine import confine
from gates.languages.python.writing.edits import (
    CannotShare,
    Edits,
    join_statements,
    reread,
    respell,
    transplant,
)
from gates.languages.python.writing.imports import ImportMerger, ImportRules
from gates.languages.python.writing.neighbours import Neighbours


@dataclass(frozen=True)
class _Spot:
    """The place directly after a statement, or directly before it."""

    node: ast.stmt | None
    before: bool = False


def merge(
    addition: Source,
    into: Source,
    naming: Naming,
    rules: ImportRules,
    fixed: Collection[str],
    at_end: bool = False,
) -> tuple[bytes, dict[str, str]]:
    """The merged file, and each added test's name as given and as placed. Raises CannotShare."""
    addition = confine(addition, into, naming)
    merger = _Merger(addition, into, naming, ImportMerger(into, rules, fixed), at_end)
    return reread(merger.run()).content, merger.placed


class _Merger:
    def __init__(
        self, addition: Source, into: Source, naming: Naming, imports: ImportMerger, at_end: bool
    ) -> None:
        self.addition, self.into, self.naming, self.imports = addition, into, naming, imports
        self.edits, self.at_end = Edits(into), at_end
        self.neighbours = Neighbours(into.tree, naming)
        self.existing = [node for node in into.tree.body if not is_main_guard(node)]
        self.taken = bound(into.tree) | used(into.tree)
        self.placed: dict[str, str] = {}
        self._members: dict[ast.ClassDef, set[str]] = {}

    def run(self) -> bytes:
        originals = self._own_statements()
        self.addition = respell(self.addition, self._import_spellings())
        shared = self._settle_names()
        both = zip(originals, self._own_statements(), strict=True)
        pairs = [(original, node) for original, node in both if node not in shared]
        helpers = [node for _, node in pairs if not self.naming.is_or_holds_test(node)]
        own = set().union(*map(bound, helpers))
        if any(acts_unasked(node) or not (bound(node) or acts_on(node) & own) for node in helpers):
            raise CannotShare  # it would act on the existing tests too
        self.imports.write(self.edits)
        self._place([pair for pair in pairs if self.naming.is_or_holds_test(pair[1])], helpers)
        return self.edits.apply()

    def _own_statements(self) -> list[ast.stmt]:
        return [
            node
            for node in self.addition.tree.body
            if not (isinstance(node, ImportNode) or is_docstring(node) or is_main_guard(node))
        ]

    def _import_spellings(self) -> dict[str, str]:
        local = {
            part.arg if isinstance(part, ast.arg) else name
            for node in self._own_statements()
            for part in ast.walk(node)
            if isinstance(part, ast.arg | ast.stmt)
            for name in bound(part) or {""}
        }
        spellings = {}
        for item in imported_by(self.addition.tree):
            if item.module == "__future__":
                continue  # it would change what the existing lines mean
            spelling = self.imports.require(item, local)
            if spelling is None:
                raise CannotShare
            if spelling != item.binds:
                spellings[item.binds] = spelling
        self.taken |= self.imports.names
        return spellings

    def _settle_names(self) -> set[ast.stmt]:
        """Rename what clashes. Returns the statements that the file has already."""
        present = {ast.dump(node) for node in self.existing}
        while True:
            nodes = self._own_statements()
            helpers = (node for node in nodes if not self.naming.is_or_holds_test(node))
            shared = {node for node in helpers if ast.dump(node) in present}
            apart = (node for node in nodes if node not in shared and not self._host_for(node))
            clashes = set().union(*map(bound, apart)) & self.taken
            if not clashes:
                return shared
            if any(acts_unasked(node) and bound(node) & clashes for node in nodes):
                raise CannotShare
            avoid = self.taken | bound(self.addition.tree) | used(self.addition.tree)
            renamed = {name: unused_name(name, avoid) for name in sorted(clashes)}
            self.addition = respell(self.addition, renamed)

    def _host_for(self, node: ast.stmt) -> ast.ClassDef | None:
        """The existing class that should take this test, or this class's tests."""
        if not self.naming.is_or_holds_test(node):
            return None
        classes = [other for other in self.existing if isinstance(other, ast.ClassDef)]
        inherited = set().union(*map(base_names, classes))
        suites = [c for c in classes if self.naming.is_collected(c) and c.name not in inherited]
        able = [suite for suite in suites if self._can_host(suite, node)]
        if isinstance(node, ast.ClassDef):
            if node.name in used(self.addition.tree):
                return None
            if namesake := [suite for suite in able if suite.name == node.name]:
                return namesake[-1]
            if not all(self.naming.is_test(member) or is_docstring(member) for member in node.body):
                return None
        if any(map(self.naming.is_test, self.existing)) or not able:
            return None
        closest = self.neighbours.closest(node, suites)
        if closest is None:
            return able[-1] if len(suites) == 1 or isinstance(node, Function) else None
        return next((suite for suite in able if suite is closest), None)

    def _can_host(self, suite: ast.ClassDef, node: ast.stmt) -> bool:
        if not self.naming.holds_tests(suite) or "skip" in _decorators(suite):
            return False
        tests = [test for _, test in self.naming.tests([node])]
        if is_test_case(suite):
            runs_async = "IsolatedAsyncioTestCase" in base_names(suite)
            for test in tests:
                wants_fixtures = parameters(test) - {"self"} and "patch" not in _decorators(test)
                if wants_fixtures or (isinstance(test, ast.AsyncFunctionDef) and not runs_async):
                    return False
        if not isinstance(node, ast.ClassDef):
            return not suite.decorator_list and "self" not in used(node)
        if not base_names(node) <= base_names(suite) or _decorators(node) != _decorators(suite):
            return False
        names = set().union(*map(bound, suite.body))
        return not any(
            acts_unasked(member)
            or fixture_name(member)
            or bound(member) & names
            or not bound(member)
            for member in self._new_members(node, suite)
            if not self.naming.is_test(member)
        ) and not any(map(self.naming.holds_tests, node.body))

    def _new_members(self, node: ast.ClassDef, suite: ast.ClassDef) -> list[ast.stmt]:
        present = {ast.dump(member) for member in suite.body if not self.naming.is_test(member)}
        return [m for m in node.body if not is_docstring(m) and ast.dump(m) not in present]

    def _place(self, tests: Sequence[tuple[ast.stmt, ast.stmt]], helpers: list[ast.stmt]) -> None:
        needs = set().union(*map(used_when_defined, [*helpers, *(node for _, node in tests)]))
        providers = [node for node in self.existing if bound(node) & needs]
        floor = providers[-1].lineno if providers else 0
        hosts = {node: self._host_for(node) for _, node in tests}
        # Tests that refer to one another must keep their order.
        linked = any(bound(node) & used(self.addition.tree) for _, node in tests)
        spots = {
            node: _Spot(host, before=True)
            if (host := hosts[node])
            else self._spot(None if linked else node, self.existing, floor)
            for _, node in tests
        }
        if any(spot.node and spot.before and spot.node.lineno <= floor for spot in spots.values()):
            raise CannotShare
        # Methods go first: a class and what follows it can end up after the same line.
        moved = {node: self._move_into(host, node) for node, host in hosts.items() if host}
        if helpers and spots:
            parts = [(node, self._moved(node, "")) for node in helpers]
            text = join_statements(self.addition, parts, gap=2)
            self._write(min(spots.values(), key=self._line), text, gap=2)
        for original, node in tests:
            if node not in moved:
                self._write(spots[node], self._moved(node, ""), gap=2)
                moved[node] = self._test_names(node)
            self.placed.update(zip(self._test_names(original), moved[node], strict=True))

    def _test_names(self, node: ast.stmt) -> list[str]:
        return [name for name, _ in self.naming.tests([node])]

    def _move_into(self, host: ast.ClassDef, node: ast.stmt) -> list[str]:
        members = self._new_members(node, host) if isinstance(node, ast.ClassDef) else [node]
        names = self._members.setdefault(host, set().union(*map(bound, host.body)))
        needs = set().union(*map(used_when_defined, members))
        floor = max((member.lineno for member in host.body if bound(member) & needs), default=0)
        spot = self._spot(node, host.body, floor)
        margin, placed = self.into.margin(host.body[0].lineno), []
        for member in members:
            name = ""
            if isinstance(member, Function) and self.naming.is_test(member):
                name = unused_name(member.name, names)
                placed.append(f"{host.name}::{name}")
            elif bound(member) & names:
                raise CannotShare
            names |= {name} if name else bound(member)
            self._write(spot, self._moved(member, margin, name, method=member is node), 1)
        return placed

    def _moved(self, node: ast.stmt, margin: str, name: str = "", *, method: bool = False) -> str:
        return transplant(self.addition, node, margin, self.into.indent, name=name, method=method)

    def _spot(self, node: ast.stmt | None, body: Sequence[ast.stmt], floor: int) -> _Spot:
        tests = [
            other for other in body if self.naming.is_or_holds_test(other) and other.lineno >= floor
        ]
        closest = self.neighbours.closest(node, tests) if node and not self.at_end else None
        anchor = closest or next(reversed(tests or body), None)
        ends_bare = self.into.lines and not self.into.lines[-1].endswith(("\n", "\r"))
        if ends_bare and isinstance(anchor, Definition):
            # Adding the missing newline would change an existing line.
            return _Spot(anchor, before=self.into.end(anchor) == len(self.into.lines))
        return _Spot(anchor)

    def _line(self, spot: _Spot) -> int:
        if spot.node is None:
            guards = [node for node in self.into.tree.body if is_main_guard(node)]
            return self.into.start(guards[0]) - 1 if guards else len(self.into.lines)
        return self.into.start(spot.node) - 1 if spot.before else self.into.end(spot.node)

    def _write(self, spot: _Spot, text: str, gap: int) -> None:
        blank = "\n" * gap
        self.edits.insert(self._line(spot), text + blank if spot.before else blank + text)


def _decorators(node: Definition) -> str:
    return "\n".join(map(ast.unparse, node.decorator_list))
