"""Taking tests out of a file, along with what only they needed."""

import re
from collections.abc import Collection, Iterator

from gates.languages.javascript.modules import bindings, declared_by, uses
from gates.languages.javascript.statements import BLOCKS
from gates.languages.javascript.suites import blocks
from gates.languages.javascript.tree import Edit, Node, Source, parse

_SETTING = re.compile(r"eslint|global|@\w+-environment")


def prune(source: Source, keep: Collection[str]) -> bytes:
    tests = [block for block in blocks(source.checked()) if not block.is_suite]
    kept = [test.call for test in tests if test.name in keep]
    dropped = [_outermost(test.statement, kept) for test in tests if test.name not in keep]
    empty = [b.statement for b in blocks(source) if b.is_suite and not any(map(b.call.holds, kept))]
    edits = [_removal(source, node) for node in sorted({*dropped, *empty}, key=lambda n: -n.end)]
    source = parse(source.edited(edits), source.path)
    while edit := next(_unused(source), None):
        source = parse(source.edited([edit]), source.path)
    newline = "\r\n" if "\r\n" in source.text else "\n"
    return source.encode(source.checked().text.rstrip() + newline)


def _outermost(statement: Node, kept: list[Node]) -> Node:
    """With the loops and suites around it that would be left with no test."""
    around = [n for n in statement.ancestors() if n.parent_kind in BLOCKS]
    emptied = [n for n in around if not declared_by(n) and not any(map(n.holds, kept))]
    return emptied[-1] if emptied else statement


def _removal(source: Source, node: Node) -> Edit:
    """Of its lines, the comments right above it, and one blank line beside it."""
    text, first = source.text, node
    for comment in node.comments_above():
        if source.before(comment).strip() or _SETTING.search(comment.text):
            break
        first = comment
    start, end = source.offset_of(first.line), source.offset_of(node.last_line + 1)
    if source.before(first).strip() or not re.fullmatch(r"\s*(//.*\s*)?", text[node.end : end]):
        return Edit(node.start, node.end, "" if node.parent_kind in BLOCKS else "{}")
    blank_after = re.match(r"[ \t]*\r?\n", text[end:])
    opens = re.search(r"(^|\n[ \t]*\r?\n|\{\r?\n)$", text[:start][-80:])
    return Edit(start, end + (blank_after.end() if blank_after and opens else 0), "")


def _unused(source: Source) -> Iterator[Edit]:
    used = uses(source.root, source)

    def is_needed(name: str, declaration: Node, scope: Node) -> bool:
        is_for_jsx = name in ("React", "h") and "</" in source.text.replace("/>", "</")
        return is_for_jsx or any(
            u.text == name and scope.holds(u) and not declaration.holds(u) for u in used
        )

    scopes = [source.root, *(b.body.field("body") for b in blocks(source) if b.is_suite and b.body)]
    for scope in filter(None, scopes):
        for statement in scope.parts:
            names = declared_by(statement) if statement.kind != "export_statement" else []
            # `const should = chai.should()` is there for its effect.
            is_used = "should" in names or any(is_needed(name, statement, scope) for name in names)
            if names and not is_used:
                yield _removal(source, statement)
    for binding in bindings(source):
        if binding.local != "should" and not is_needed(binding.local, binding.node, source.root):
            node = binding.node
            if node.parent and node.parent_kind == "named_imports" and len(node.parent.parts) == 1:
                node = node.parent
            after = re.match(r"\s*,\s*", source.text[node.end :])
            before = re.search(r",\s*$", source.text[: node.start])
            if before and (not after or source.text[node.end + after.end()] == "}"):
                yield Edit(before.start(), node.end, "")
            elif after:
                yield Edit(node.start, node.end + after.end(), "")
    if stray := re.search(r"(?<=\n)([ \t]*\r?\n)+(?=[ \t]*\}\);?\r?\n)", source.text):
        place = stray.start()
        if not any(node.start < place < node.end for node in source.root.find("template_string")):
            yield Edit(place, stray.end(), "")
