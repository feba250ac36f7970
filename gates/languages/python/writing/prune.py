"""Cutting a test file down to some of its tests."""

import ast
import copy
import re
from collections.abc import Collection, Iterator, Sequence

from gates.languages.python.syntax.names import (
    Imported,
    ImportNode,
    Naming,
    acts_on,
    acts_unasked,
    attributes,
    base_names,
    bound,
    bound_by_alias,
    imported_by,
    strings,
    used,
)
from gates.languages.python.syntax.source import (
    Definition,
    Source,
    first_line,
    is_docstring,
    is_main_guard,
    last_line,
)
from gates.languages.python.writing.edits import join_statements


def prune(source: Source, keep: Collection[str], naming: Naming) -> bytes:
    return source.encode(_Pruning(source, keep, naming).text().replace("\n", source.newline))


class _Pruning:
    def __init__(self, source: Source, keep: Collection[str], naming: Naming) -> None:
        self.source, self.naming = source, naming
        self.body = [node for node in source.tree.body if not is_main_guard(node)]
        self.classes = {node.name: node for node in self.body if isinstance(node, ast.ClassDef)}
        self.originals: dict[ast.stmt, ast.ClassDef] = {}  # by what remains of each
        self.wanted: set[ast.stmt] = set()
        for name in keep:
            self.wanted.update(self._find(self.body, re.split(r"[#\[]", name)[0].split("::")))

    def text(self) -> str:
        kept = self._needed()
        names = set().union(*(used(slim) for slim in kept.values()))
        names |= {f".{name}" for slim in kept.values() for name in attributes(slim)}
        parts = [
            (node, text)
            for node in self.body
            if (text := self._text_of(node, kept.get(node), names))
        ]
        header = self.source.excerpt(1, self.source.header_end)
        if header and parts and not self.source.line(self.source.header_end + 1).strip():
            header += "\n"
        return header + join_statements(self.source, parts, gap=2)

    def _find(self, body: Sequence[ast.stmt], path: Sequence[str]) -> list[ast.stmt]:
        """The test and the classes around it. Of two with one name, only the last ever runs."""
        named = [node for node in body if isinstance(node, Definition) and node.name == path[0]]
        if not named or len(path) == 1:
            return [*named[-1:]]
        for owner in self._lineage(named[-1], set()):
            if found := self._find(owner.body, path[1:]):
                return [named[-1], owner, *found]
        return [named[-1]]

    def _lineage(self, node: ast.stmt, seen: set[ast.stmt]) -> Iterator[ast.ClassDef]:
        if isinstance(node, ast.ClassDef) and node not in seen:
            seen.add(node)
            yield node
            for base in sorted(base_names(node) & self.classes.keys()):
                yield from self._lineage(self.classes[base], seen)

    def _needed(self) -> dict[ast.stmt, ast.stmt]:
        """Each statement that stays, other than imports, with what remains of it."""
        others = [node for node in self.body if not isinstance(node, ImportNode)]
        own = set().union(*map(bound, others))
        serves = {node: bound(node) | (acts_on(node) & own) for node in others}
        kept = {
            node: self._slim(node)
            for node in others
            if node in self.wanted or acts_unasked(node) or not serves[node]
        }
        while True:
            names = set().union(*(used(slim) for slim in kept.values()))
            more = [node for node in others if node not in kept and serves[node] & names]
            if not more:
                return kept
            kept.update({node: self._slim(node) for node in more})

    def _slim(self, node: ast.stmt) -> ast.stmt:
        if not isinstance(node, ast.ClassDef) or not self.naming.holds_tests(node):
            return node
        # A base or a subclass may use any member, and we would not see it here.
        is_open = base_names(node) - {"TestCase", "IsolatedAsyncioTestCase"} or any(
            node.name in base_names(other) for other in self.classes.values()
        )
        kept = {
            member
            for member in node.body
            if member in self.wanted
            or acts_unasked(member)
            or not isinstance(member, Definition)
            or (is_open and not self.naming.is_or_holds_test(member))
        }
        while True:
            slimmed = {member: self._slim(member) for member in kept}
            names = set().union(*(used(m) | attributes(m) | strings(m) for m in slimmed.values()))
            more = {member for member in node.body if bound(member) & names} - kept
            if not more:
                break
            kept |= more
        slim = copy.copy(node)
        slim.body = [slimmed[member] for member in node.body if member in kept]
        self.originals[slim] = node
        return slim

    def _text_of(self, node: ast.stmt, slim: ast.stmt | None, names: set[str]) -> str:
        if isinstance(node, ImportNode):
            return self._import_text(node, names)
        if slim is None or (is_docstring(node) and node is not self.body[0]):
            return ""
        return self._remaining_text(slim)

    def _remaining_text(self, slim: ast.stmt) -> str:
        source, node = self.source, self.originals.get(slim)
        if node is None or not isinstance(slim, ast.ClassDef):
            return source.statement(slim)
        opening = first_line(node.body[0]) - 1
        while source.is_comment(opening) or not source.line(opening).strip():
            opening -= 1
        parts = [(member, self._remaining_text(member)) for member in slim.body]
        members = join_statements(source, parts, gap=1)
        margin = source.margin(node.body[0].lineno)
        return source.excerpt(source.kept_lines(node)[0], opening) + (members or f"{margin}pass\n")

    def _is_used(self, alias: ast.alias, names: set[str]) -> bool:
        """`names` holds attributes too, each after a dot."""
        package, dot, submodule = alias.name.rpartition(".")
        if dot and not alias.asname and Imported(package) in imported_by(self.source.tree):
            return bound_by_alias(alias) in names and f".{submodule}" in names
        return bound_by_alias(alias) in {*names, "*"}

    def _import_text(self, node: ImportNode, names: set[str]) -> str:
        text = self.source.statement(node)
        if getattr(node, "module", "") == "__future__" or re.search(r"noqa(?!: *E402$)", text):
            return text
        aliases = [alias for alias in node.names if self._is_used(alias, names)]
        if len(aliases) in (0, len(node.names)):
            return text if aliases else ""
        narrowed = copy.copy(node)
        narrowed.names = aliases
        if len(line := ast.unparse(narrowed)) <= 79 or node.lineno == last_line(node):
            return f"{line}\n"
        listed = "".join(f"{self.source.indent}{ast.unparse(alias)},\n" for alias in aliases)
        return f"{line.partition(' import ')[0]} import (\n{listed})\n"
