"""The steps of a program that can be seen to run, and which of them a change touches."""

from bisect import bisect_left
from difflib import SequenceMatcher

from gates.contract.language import Definition
from gates.languages.javascript.tree import (
    CLASSES,
    DECLARATIONS,
    FUNCTIONS,
    LOOPS,
    Node,
    Source,
    parse,
    spell,
)
from gates.repo.change import ChangedFile, Hunk

BLOCKS = frozenset({"program", "statement_block", "switch_case", "switch_default"})
FIELDS = frozenset({"field_definition", "public_field_definition"})
_STATEMENTS = frozenset(
    {
        *("expression_statement", "return_statement", "throw_statement", "if_statement"),
        *("switch_statement", "try_statement", "break_statement", "continue_statement"),
        *("labeled_statement", "export_statement", "enum_declaration", "class_declaration"),
        *("abstract_class_declaration", *DECLARATIONS, *LOOPS),
    }
)
_NAMING_FIELDS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}


def is_directive(node: Node) -> bool:
    return node.kind == "expression_statement" and [n.kind for n in node.parts] == ["string"]


def is_statement(node: Node) -> bool:
    """One that does something, in a place where another could stand before it."""
    parent = node.parent
    if node.kind not in _STATEMENTS or not parent or is_directive(node):
        return False
    if parent.kind in ("export_statement", "labeled_statement"):
        return False
    if node.kind == "export_statement":
        declared = node.field("declaration")
        return declared.kind in _STATEMENTS if declared else node.field("value") is not None
    return parent.kind not in LOOPS or node == parent.field("body")


def is_step(node: Node) -> bool:
    """A statement, the entry to a function, or the value of a field or of a short arrow."""
    if node.kind in FIELDS:
        value = node.field("value")
        return value is not None and value.kind not in FUNCTIONS | CLASSES
    return node.kind in FUNCTIONS or is_statement(node)


def step_of(node: Node) -> Node | None:
    return next((outer for outer in (node, *node.ancestors()) if is_step(outer)), None)


def name_of(node: Node) -> str:
    if name := node.field_text("name"):
        return name
    parent = node.parent
    if parent and parent.kind in _NAMING_FIELDS:
        name = parent.field_text(_NAMING_FIELDS[parent.kind]).strip("'\"")
        return name.removeprefix("module.").removeprefix("exports.").replace(".prototype.", ".")
    return "default" if node.parent_kind == "export_statement" else ""


def dotted_name(node: Node) -> str:
    """Of the innermost named function or class around the node, or that it is."""
    scopes = [outer for outer in (node, *node.ancestors()) if outer.kind in FUNCTIONS | CLASSES]
    return ".".join(name for scope in reversed(scopes) if (name := name_of(scope)))


def definitions(source: Source) -> list[Definition]:
    return [
        Definition(
            name=dotted_name(node),
            first_line=node.line,
            last_line=node.last_line,
            is_function=node.kind in FUNCTIONS,
        )
        for node in source.root.walk()
        if node.kind in FUNCTIONS | CLASSES and node.children and name_of(node)
    ]


def changed_steps(file: ChangedFile) -> dict[Hunk, set[Node]]:
    """By hunk. One that changes only comments, types or layout is left out."""
    if file.after is None:
        return {}
    new = _words(parse(file.after, file.path))
    old = _words(parse(file.before or b"", file.path))
    if [word for word, _ in old] == [word for word, _ in new]:
        return {}
    found = {hunk: _steps_changed_by(hunk, old, new) for hunk in file.hunks}
    return {hunk: steps for hunk, steps in found.items() if steps}


def _words(source: Source) -> list[tuple[str, Node]]:
    return [(word, token) for token in source.root.tokens() if (word := spell(token))]


def _steps_changed_by(
    hunk: Hunk, old: list[tuple[str, Node]], new: list[tuple[str, Node]]
) -> set[Node]:
    old_span = _span(old, hunk.old_start, hunk.old_count)
    new_span = _span(new, hunk.new_start, hunk.new_count)
    before, after = ([word for word, _ in words] for words in (old[old_span], new[new_span]))
    tokens: list[Node] = []
    for kind, old_from, old_to, start, end in SequenceMatcher(None, before, after).get_opcodes():
        place = new_span.start + start
        if kind == "delete":
            gone = old[old_span][old_from:old_to]
            if any(step_of(token) for _, token in gone):
                tokens += _neighbour([token for _, token in new[max(place - 1, 0) : place + 1]])
        elif kind != "equal":
            tokens += [token for _, token in new[place : new_span.start + end]]
    return {step for token in tokens if (step := step_of(token))}


def _neighbour(around: list[Node]) -> list[Node]:
    """What follows a deletion, unless its block or its file ends there."""
    following_runs = bool(around) and around[-1].kind != "}" and step_of(around[-1])
    return around[-1:] if following_runs else around[:1]


def _span(words: list[tuple[str, Node]], start: int, count: int) -> slice:
    first = start if count else start + 1
    begin = bisect_left(words, first, key=lambda word: word[1].last_line)
    return slice(begin, max(begin, bisect_left(words, first + count, key=lambda w: w[1].line)))
