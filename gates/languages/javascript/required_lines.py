"""The parts of a JavaScript test file that must be seen to run."""

from gates.contract.language import RequiredLine
from gates.languages.javascript.statements import is_statement
from gates.languages.javascript.tree import Node, Source, chain

_CALLS = ("call_expression", "new_expression")
# By a node's kind, those of its parts that may be left unevaluated.
_OPTIONAL_PARTS = {
    "arrow_function": ("body",),
    "binary_expression": ("right",),
    "ternary_expression": ("consequence", "alternative"),
}
_FAILS = ("fail", "unreachable")
_FAILS_IF_GIVEN_AN_ERROR = ("done", "reject")
# The calls with which a failure's message may be put together.
_WORDING = ("String", "stringify", "inspect", "join", "toString")


def required_lines(source: Source) -> list[RequiredLine]:
    lines = source.text.split("\n")
    return [
        RequiredLine(
            number=node.line, text=lines[node.line - 1].strip(), evidence=frozenset({mark_of(node)})
        )
        for node in required_nodes(source)
    ]


def mark_of(node: Node) -> int:
    """What a node reports when it runs. It is negative, so that it is not taken for a line."""
    return -1 - node.start


def required_nodes(source: Source) -> list[Node]:
    """Statements, and calls on a line of their own that the code before them can skip."""
    found = []
    for node in source.root.walk():
        parts = (node.field(name) for name in _OPTIONAL_PARTS.get(node.kind, ()))
        found += [
            part
            for part in parts
            if part and part.kind != "statement_block"
            if part.bare.line > node.line and part.find(*_CALLS) and not _only_fails(part)
        ]
        if node.parts and is_statement(node) and not _only_fails(node):
            found.append(node)
    return found


def _only_fails(node: Node) -> bool:
    is_wrapper = node.kind in ("expression_statement", "return_statement", "throw_statement")
    main = (node.parts[0] if is_wrapper else node).bare
    name = chain(main)[-1] if main.kind == "call_expression" else ""
    fails = name in _FAILS or (name in _FAILS_IF_GIVEN_AN_ERROR and bool(main.arguments))
    return (fails or node.kind == "throw_statement") and all(
        call == main
        or chain(call)[-1] in _WORDING
        or call.field_text("constructor").endswith("Error")
        for call in node.find(*_CALLS)
    )
