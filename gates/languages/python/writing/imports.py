"""Adding imports to a file where an import sorter would put them."""

import ast
import builtins
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from gates.languages.python.syntax.names import (
    Imported,
    ImportNode,
    bound,
    imported_by,
    unused_name,
)
from gates.languages.python.syntax.source import Definition, Source, is_docstring, last_line
from gates.languages.python.writing.edits import Edits

_FLAT_MODULES = ("datetime", "decimal", "functools", "itertools", "math", "pytest", "re", "time")


def name_order(clause: str) -> tuple[int, str]:
    name = clause.partition(" ")[0]
    rank = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return rank, clause.lower()


@dataclass(frozen=True)
class ImportRules:
    own_packages: Collection[str] = ()
    own_modules: Collection[str] = ()  # dotted
    is_hidden: Callable[[str], bool] = lambda module: False  # behind a function of its name
    # An import sorter is at work, and objects to a second `from` line for the same module.
    sorted_by_tool: bool = False


class ImportMerger:
    def __init__(self, into: Source, rules: ImportRules, fixed: Collection[str]) -> None:
        """`fixed` holds the lines that the repository has already, which must not change."""
        self._into, self._rules, self._fixed = into, rules, fixed
        head = takewhile(lambda node: not isinstance(node, Definition), into.tree.body)
        self._nodes = [node for node in head if isinstance(node, ImportNode)]
        self._known = list(imported_by(into.tree))  # the added ones join them
        self._taken = bound(into.tree) | set(dir(builtins))
        self._added: list[Imported] = []

    @property
    def names(self) -> set[str]:
        return {item.binds for item in self._added}

    def require(self, item: Imported, local_names: set[str]) -> str | None:
        """How code must spell it in this file. None if it cannot be had here."""
        if item.name == "*":
            return "*" if item in self._known else None
        if item in self._known or (item.name and any(map(item.binds_the_same, self._known))):
            return item.binds
        can_respell = item.binds not in local_names and (item.name or item.spelling == item.binds)
        usable = [other for other in self._known if other.binds not in local_names]
        if can_respell and (spelling := self._reach(item, usable)):
            return spelling
        if self._is_free(item) and not (can_respell and self._upsets_sorter(item)):
            return self._add(item)
        if item.name and can_respell and item.module[0] != "." and self._is_attribute(item):
            parent, _, last = item.module.rpartition(".")
            for module in (Imported(parent, last) if parent else None, Imported(item.module)):
                if module and self._suits(module) and module.binds not in local_names:
                    self._add(module)
                    return f"{module.spelling}.{item.name}"
        if self._is_free(item):
            return self._add(item)
        if not can_respell:
            return None
        stem = f"{item.module.rpartition('.')[2] or 'local'}_{item.name or 'module'}"
        return self._add(replace(item, alias=unused_name(stem, self._taken | local_names)))

    def write(self, edits: Edits) -> None:
        statements: list[list[Imported]] = []
        for item in sorted(self._added, key=lambda one: (self._order(one), name_order(one.clause))):
            previous = statements[-1][0] if statements else None
            if previous and self._can_share_line(previous, item):
                statements[-1].append(item)
            else:
                statements.append([item])
        fresh = [items for items in statements if not self._extend(items, edits)]
        for index, items in enumerate(fresh):
            self._insert(items, [others[0] for others in fresh[:index]], edits)
        if fresh and not self._nodes:
            following = self._into.line(self._top + 1)
            edits.insert(self._top, "\n\n" if following.strip() else "")

    def _reach(self, item: Imported, known: list[Imported]) -> str:
        """Through what the file imports already: `shop.total` where it has `import shop`."""
        for other in known:
            if other.target == item.target:
                return other.spelling
        modules = [other for other in known if item.name and other.target == item.module]
        by_name = any(other.name and other.module == item.module for other in known)
        if modules and not by_name and self._is_attribute(item):
            return f"{modules[0].spelling}.{item.name}"
        return ""

    def _is_attribute(self, item: Imported) -> bool:
        """A submodule is an attribute of its package only once something has imported it."""
        if item.module.partition(".")[0] in self._rules.own_packages:
            is_submodule = item.target in self._rules.own_modules
            return not is_submodule and not self._rules.is_hidden(item.module)
        return item.module in _FLAT_MODULES or not item.name.islower()

    def _add(self, item: Imported) -> str:
        if item not in self._known:
            self._known.append(item)
            self._added.append(item)
        self._taken.add(item.binds)
        return item.binds

    def _is_free(self, item: Imported) -> bool:
        return item.binds not in self._taken or any(map(item.binds_the_same, self._known))

    def _suits(self, item: Imported) -> bool:
        return self._is_free(item) and not self._upsets_sorter(item)

    def _upsets_sorter(self, item: Imported) -> bool:
        node = self._sibling(item)
        if not node or not self._rules.sorted_by_tool or self._one_name_a_line:
            return False
        return not (self._is_open_list(node) or self._is_ours(node))

    @property
    def _one_name_a_line(self) -> bool:
        modules = [
            node.module
            for node in self._nodes
            if isinstance(node, ast.ImportFrom) and not node.names[0].asname
            if not self._is_ours(node)
        ]
        lists = any(len(node.names) > 1 for node in self._nodes)
        return not lists and len(set(modules)) < len(modules)

    def _can_share_line(self, first: Imported, second: Imported) -> bool:
        plain = first.name and second.name and not (first.alias or second.alias)
        return bool(plain) and first.module == second.module and not self._one_name_a_line

    def _sibling(self, item: Imported) -> ImportNode | None:
        """The `from` statement that a sorter would add this name to."""
        for node in reversed(self._nodes):
            first = next(imported_by(node))
            if first.name != "*" and self._can_share_line(first, item):
                return node
        return None

    def _is_open_list(self, node: ImportNode) -> bool:
        """One name a line with a trailing comma, so that another can go in between."""
        lines = [node.lineno, *(alias.lineno for alias in node.names), last_line(node)]
        code = self._into.line(lines[-2]).partition("#")[0]
        return len(set(lines)) == len(lines) and code.rstrip().endswith(",")

    def _is_ours(self, node: ImportNode) -> bool:
        line = self._into.line(node.lineno)
        return line == ast.unparse(node) and line not in self._fixed

    def _extend(self, items: list[Imported], edits: Edits) -> bool:
        node = self._sibling(items[0])
        if node and self._is_open_list(node):
            margin = self._into.margin(node.names[0].lineno)
            for item in items:
                earlier = [a for a in node.names if name_order(a.name) < name_order(item.clause)]
                after = earlier[-1].lineno if earlier else node.lineno
                edits.insert(after, f"{margin}{item.clause},\n")
            return True
        if node and self._is_ours(node):
            edits.replace(node.lineno, _statement([*imported_by(node), *items]))
            return True
        return False

    def _order(self, item: Imported) -> tuple[int, bool, str, bool]:
        straight_first = bool(item.name) and not self._mixes_forms
        return self._section(item), straight_first, item.module.lower(), bool(item.name)

    def _section(self, item: Imported) -> int:
        top = item.module.partition(".")[0]
        if top == "__future__":
            return 0
        if not top:
            return 4
        return 3 if top in self._rules.own_packages else 1 if top in sys.stdlib_module_names else 2

    @property
    def _mixes_forms(self) -> bool:
        return any(
            first.name and not second.name and self._section(first) == self._section(second)
            for first, second in pairwise(next(imported_by(node)) for node in self._nodes)
        )

    @property
    def _top(self) -> int:
        body = self._into.tree.body
        return last_line(body[0]) if body and is_docstring(body[0]) else self._into.header_end

    def _insert(self, items: list[Imported], written: list[Imported], edits: Edits) -> None:
        item, text = items[0], _statement(items)
        heads = {node: next(imported_by(node)) for node in self._nodes}
        peers = [node for node, head in heads.items() if self._section(head) == self._section(item)]
        key = (self._order(item), name_order(item.clause))
        earlier = [
            node
            for node in peers or heads
            if (self._order(heads[node]), name_order(heads[node].clause)) < key
        ]
        if self._into.byte_order_mark and not earlier and not self._top:
            earlier = self._nodes[:1]  # the first line must keep its byte-order mark
        opens_section = not peers and self._section(item) not in map(self._section, written)
        if earlier:
            edits.insert(last_line(earlier[-1]), "\n" * opens_section + text)
        elif peers:
            edits.insert(self._into.start(peers[0]) - 1, text)
        else:
            after = self._into.start(self._nodes[0]) - 1 if self._nodes else self._top
            stands_below = bool(written) or (not self._nodes and after > 0)
            edits.insert(after, "\n" * (opens_section and stands_below) + text)
            if self._nodes:
                edits.close_with_blank_line(after)


def _statement(items: list[Imported]) -> str:
    if not items[0].name:
        return f"{items[0].line}\n"
    clauses = sorted((item.clause for item in items), key=name_order)
    return f"from {items[0].module} import {', '.join(clauses)}\n"


def import_block(items: Collection[Imported], own_packages: Collection[str]) -> str:
    empty = Source(b"")
    merger, edits = ImportMerger(empty, ImportRules(own_packages), ()), Edits(empty)
    for item in items:
        merger.require(item, {item.binds})
    merger.write(edits)
    return edits.apply().decode()
