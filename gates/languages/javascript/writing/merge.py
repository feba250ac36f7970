"""Adding one file's tests to another, by inserting whole lines."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from gates.contract.language import Placement
from gates.languages.javascript.modules import (
    WHOLE,
    Binding,
    bindings,
    declared_by,
    is_es_module,
    uses,
)
from gates.languages.javascript.statements import is_directive
from gates.languages.javascript.suites import Block, blocks, tests_by_name
from gates.languages.javascript.tree import Edit, Node, Source, chain, parse
from gates.languages.javascript.writing.habits import Habits, layout_habits
from gates.values import TestFile

Locate = Callable[[str, str], str | None]
_LOOSE = re.compile(r"\bassert\.(not)?(deep)?equal\(", re.I)
_ENVIRONMENT = re.compile(r"@(?:jest|vitest)-environment\s+\S+")


class _CannotShareError(Exception):
    pass


def merge(addition: Source, into: Source, locate: Locate, at_end: bool = False) -> Placement | None:
    if not _are_alike(addition.checked(), into) or into.error:
        return None
    merger = _Merger(_moved(addition, into.path), into, locate, at_end)
    try:
        content = into.edited(merger.edits())
    except _CannotShareError:
        return None
    merged = parse(content, into.path)
    existing, names = tests_by_name(into), merger.names
    expected = {*existing, *names.values()}
    names_collide = len(expected) < len(existing) + len(names)
    if merged.error or names_collide or set(tests_by_name(merged)) != expected:
        return None
    return Placement(file=TestFile(path=into.path, content=content), names=names)


def _are_alike(addition: Source, into: Source) -> bool:
    same_kind = is_es_module(addition) == is_es_module(into) or not bindings(addition)
    needs = set(_ENVIRONMENT.findall(addition.text))
    same_extension = posixpath.splitext(addition.path)[1] == posixpath.splitext(into.path)[1]
    return same_kind and same_extension and needs <= set(_ENVIRONMENT.findall(into.text))


def _moved(source: Source, path: str) -> Source:
    """With its relative paths as they must read from another folder."""
    old, new = posixpath.dirname(source.path), posixpath.dirname(path) or "."
    edits = []
    for node in source.root.find("string", matching=r"^.\.\.?(/|.$)"):
        is_module = node.parent_kind == "import_statement" or (
            (call := node.enclosing({"call_expression"}))
            and chain(call)[0] in ("require", "import", "jest", "vi")
        )
        if is_module and (old or ".") != new:
            target = posixpath.relpath(posixpath.join(old, node.string or ""), new)
            spelled = target if target.startswith("..") else f"./{target}"
            edits.append(Edit(node.start + 1, node.end - 1, spelled))
    return parse(source.edited(edits), path)


class _Merger:
    def __init__(self, addition: Source, into: Source, locate: Locate, at_end: bool) -> None:
        self._addition, self._into, self._locate = addition, into, locate
        self._at_end = at_end
        self._habits = layout_habits(into, Habits(is_es_module(into)))
        self._newline = "\r\n" if "\r\n" in into.text else "\n"
        self._existing = bindings(into)
        self._declared = {name for statement in into.root.parts for name in declared_by(statement)}
        self._suites = [b for b in blocks(into) if b.is_suite and not b.outer and _is_open(b)]
        self.names = {name: name for name in tests_by_name(addition)}

    def edits(self) -> list[Edit]:
        added = bindings(self._addition)
        imports = {binding.statement for binding in added}
        tests = [block.call for block in blocks(self._addition)]
        present = {statement.spelling for statement in self._into.root.parts}
        rest = [
            statement
            for statement in self._addition.root.parts
            if statement not in imports and not is_directive(statement)
            if statement.spelling not in present or any(map(statement.holds, tests))
        ]
        helpers = [statement for statement in rest if not any(map(statement.holds, tests))]
        for helper in helpers:
            # Hooks and mocks at the top would act on the existing tests too.
            if not declared_by(helper) or not self._declared.isdisjoint(declared_by(helper)):
                raise _CannotShareError
        edits = self._imports([binding for binding in added if not self._has(binding)])
        if helpers:
            texts = [self._text(helper, "") for helper in helpers]
            edits.append(self._insert(self._last_of_preamble(), texts))
        return edits + [self._place(statement) for statement in rest if statement not in helpers]

    def _meaning(self, binding: Binding) -> tuple[str, str]:
        module, name = binding.module, binding.imported
        if name == "default" and not module.startswith("."):
            name = WHOLE
        module = self._locate(module, self._into.path) or module.removeprefix("node:")
        if module == "test" and name == WHOLE:
            return module, "test"
        if module.startswith("assert") and not _LOOSE.search(self._addition.text):
            return "assert", WHOLE if name == "strict" else name
        return module, name

    def _has(self, wanted: Binding) -> bool:
        if wanted.local not in self._declared:
            return False
        same = [b for b in (*self._existing, *self._members()) if b.local == wanted.local]
        if not same or self._meaning(same[0]) != self._meaning(wanted):
            raise _CannotShareError
        return True

    def _members(self) -> list[Binding]:
        """Names taken from a module that is already imported whole: `const f = lib.f`."""
        whole = {b.local: b for b in self._existing if b.imported == WHOLE}
        found = []
        for declarator in (
            d for s in self._into.root.parts for d in s.parts if d.kind == "variable_declarator"
        ):
            owner, _, member = declarator.field_text("value").partition(".")
            if owner in whole and (target := declarator.field("name")):
                names = {target.text: member} if member else {p.text: p.text for p in target.parts}
                found += [replace(whole[owner], local=k, imported=v) for k, v in names.items()]
        return found

    def _imports(self, missing: list[Binding]) -> list[Edit]:
        habits, edits, lines = self._habits, [], []
        for statement in dict.fromkeys(binding.statement for binding in missing):
            own = [binding for binding in missing if binding.statement == statement]
            listed = [b for b in own if b.node.parent_kind in ("named_imports", "object_pattern")]
            names = tuple(binding.node.text for binding in listed)
            if listed and (first := self._open_list(listed[0])):
                margin = self._into.before(first)
                text = "".join(f"{margin}{name},{self._newline}" for name in names)
                edits.append(Edit(first.start - len(margin), first.start - len(margin), text))
            elif len(own) == len(declared_by(statement)):
                lines.append(self._text(statement, ""))
                continue
            elif listed:
                lines.append(habits.importing(own[0].module, names=names))
            for binding in (binding for binding in own if binding not in listed):
                if binding.node.kind == "variable_declarator":
                    lines.append(f"const {binding.node.text}{habits.semicolon}")
                else:
                    lines.append(habits.importing(binding.module, binding.node.text))
        if lines:
            statements = [binding.statement for binding in self._existing]
            last = statements[-1] if statements else self._last_of_preamble()
            edits.append(self._insert(last, ["\n".join(lines)], spaced=not statements))
        return edits

    def _open_list(self, wanted: Binding) -> Node | None:
        """The first name in an import of the same module that has a line for each name."""
        for binding in self._existing:
            group = binding.node.parent
            same = self._meaning(binding)[0] == self._meaning(wanted)[0]
            is_list = (
                group and group.kind == wanted.node.parent_kind and group.line < group.parts[0].line
            )
            if same and group and is_list and not binding.statement.text.startswith("import type"):
                return group.parts[0]
        return None

    def _last_of_preamble(self) -> Node | None:
        tests = [block.call for block in blocks(self._into)]
        before = takewhile(lambda s: not any(map(s.holds, tests)), self._into.root.parts)
        return next(reversed(list(before)), None)

    def _place(self, statement: Node) -> Edit:
        own = [block for block in blocks(self._addition) if statement.holds(block.call)]
        top, parts = own[0], self._into.root.parts
        if self._at_end and parts:
            return self._insert(parts[-1], [self._text(statement, "")])
        if top.is_suite and top.statement == statement and _is_open(top):
            host = next((suite for suite in self._suites if suite.title == top.title), None)
            inner = _statements(top)
            if host and all(any(s.holds(block.call) for block in own) for s in inner):
                return self._append(host, inner)
        existing = [block for block in blocks(self._into) if not block.outer]
        wanted = self._names_used(statement, self._addition)
        shared = {b: len(wanted & self._names_used(b.call, self._into)) for b in existing}
        related = max(reversed(existing), key=lambda block: shared[block], default=None)
        may_nest = all(b.is_suite for b in existing) and (len(existing) == 1 or not top.is_suite)
        if related and related in self._suites and may_nest:
            for test in (block for block in own if not block.is_suite):
                self.names[test.name] = f"{related.title}::{test.name}"
            return self._append(related, [statement])
        after = next(
            (s for s in parts if related and s.holds(related.call)), parts[-1] if parts else None
        )
        return self._insert(after, [self._text(statement, "")])

    def _names_used(self, node: Node, source: Source) -> set[str]:
        """Of those that the existing file declares."""
        return {use.text for use in uses(node, source)} & self._declared

    def _append(self, suite: Block, statements: list[Node]) -> Edit:
        inner = _statements(suite)
        shadowed = {name for statement in inner for name in declared_by(statement)}
        if any(shadowed & self._names_used(statement, self._addition) for statement in statements):
            raise _CannotShareError
        margin = self._into.before(inner[-1])
        return self._insert(inner[-1], [self._text(statement, margin) for statement in statements])

    def _text(self, node: Node, margin: str) -> str:
        """With the comments above it, indented as its new file is, except inside templates."""
        source, first = self._addition, [node, *node.comments_above()][-1]
        templates = node.find("template_string")
        verbatim = {n for each in templates for n in range(each.line + 1, each.last_line + 1)}
        own = re.match(r"[ \t]*", source.before(first))
        unit = layout_habits(source, self._habits).indent
        lines = []
        for number, line in enumerate(source.text[first.start : node.end].split("\n"), first.line):
            line = line.removesuffix("\r")
            if number not in verbatim:
                line = line.removeprefix(own[0] if own else "")
                depth = 0
                while line.startswith(unit):
                    line, depth = line.removeprefix(unit), depth + 1
                line = line and margin + self._habits.indent * depth + line
            lines.append(line)
        return "\n".join(lines)

    def _insert(self, after: Node | None, texts: list[str], *, spaced: bool = True) -> Edit:
        body = "\n\n".join(texts) + "\n"
        place = self._into.offset_of(after.last_line + 1) if after else 0
        if after and not self._into.text[:place].endswith("\n"):
            body = "\n" + body
        text = ("\n" * spaced + body) if after else (body + "\n" * spaced)
        return Edit(place, place, text.replace("\n", self._newline))


def _statements(suite: Block) -> list[Node]:
    body = suite.body.field("body") if suite.body else None
    return body.parts if body and body.kind == "statement_block" else []


def _is_open(suite: Block) -> bool:
    """A line can be added after its last statement, and would run once."""
    inner = _statements(suite)
    has_room = (
        bool(inner)
        and suite.call.line < inner[-1].line
        and inner[-1].last_line < suite.call.last_line
    )
    return has_room and not suite.modifiers and not suite.repeats
