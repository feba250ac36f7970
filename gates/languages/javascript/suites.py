"""The tests, suites and hooks that a file declares, and the names they go by."""

import re
from dataclasses import dataclass
from functools import lru_cache

from gates.languages.javascript.modules import bindings
from gates.languages.javascript.tree import FUNCTIONS, LOOPS, Node, Source, chain, unescape

FRAMEWORKS = frozenset({"node:test", "vitest", "@jest/globals", "mocha"})
_TESTS = frozenset({"it", "test", "specify"})
_SUITES = frozenset({"describe", "suite", "context"})
_PREFIXES = {"x": "skip", "f": "only"}
_MODIFIERS = frozenset(
    {
        *("only", "skip", "todo", "each", "for", "concurrent", "sequential", "failing", "fails"),
        *("skipIf", "runIf", "shuffle"),
    }
)
_PLACEHOLDER = re.compile(r"%[sdifjoOpc#$%]|\$[\w#][\w.]*")
_ANYTHING = r"[\s\S]*"


@dataclass(frozen=True)
class Block:
    """One call of `it`, `describe` or their like."""

    call: Node
    is_suite: bool
    modifiers: frozenset[str]
    title: str
    pattern: str  # a regular expression for the titles that it has at run time
    body: Node | None
    outer: "Block | None"

    @property
    def lineage(self) -> "list[Block]":
        return [*(self.outer.lineage if self.outer else []), self]

    @property
    def name(self) -> str:
        # A name that ended in `#12` would read as the thirteenth case of another test.
        return re.sub(r"#\d+$", r"(\g<0>)", "::".join(block.title for block in self.lineage))

    @property
    def statement(self) -> Node:
        return self.call.enclosing({"expression_statement"}) or self.call

    @property
    def repeats(self) -> bool:
        bodies = {block.body for block in self.lineage}
        around = (node for node in self.call.ancestors() if node not in bodies)
        tabled = any(block.modifiers & {"each", "for"} for block in self.lineage)
        return tabled or any(node.kind in LOOPS | FUNCTIONS for node in around)


@lru_cache(maxsize=32)
def blocks(source: Source) -> list[Block]:
    """In source order. A subtest counts as part of the test that starts it."""
    aliases = _aliases(source)
    start = rf"^({'|'.join(re.escape(name) for name in aliases)})\s*[.(<]"
    found: list[Block] = []
    for call in source.root.find("call_expression", matching=start):
        outer = next((block for block in reversed(found) if block.call.holds(call)), None)
        is_callee = call.parent_kind in ("call_expression", "member_expression")
        if is_callee or not call.arguments or (outer and not outer.is_suite):
            continue
        root, *rest = chain(call)
        names = [*aliases.get(root, ()), *rest]
        while len(names) > 1 and names[1] in _TESTS | _SUITES:
            del names[0]
        if names and set(names[1:]) <= _MODIFIERS:
            found.append(_block(source, call, names, outer))
    return found


def tests_by_name(source: Source) -> dict[str, list[Block]]:
    """Tests that share a name cannot be told apart in a report, so they count as one's cases."""
    named: dict[str, list[Block]] = {}
    for block in blocks(source):
        if not block.is_suite:
            named.setdefault(block.name, []).append(block)
    return named


def local_functions(source: Source) -> dict[str, Node]:
    found = {node.field_text("name"): node for node in source.root.find("function_declaration")}
    for declarator in source.root.find("variable_declarator", matching=r"=>|function"):
        if (value := declarator.field("value")) and value.kind in FUNCTIONS:
            found[declarator.field_text("name")] = value
    return found


def _aliases(source: Source) -> dict[str, tuple[str, ...]]:
    aliases: dict[str, tuple[str, ...]] = {name: (name,) for name in _TESTS | _SUITES}
    for name in ("it", "test", "describe", "context", "specify"):
        aliases |= {prefix + name: (name, meaning) for prefix, meaning in _PREFIXES.items()}
    for binding in bindings(source):
        if binding.module in FRAMEWORKS and binding.imported in {*_TESTS, *_SUITES, "default", "*"}:
            aliases[binding.local] = (binding.imported if binding.imported in _SUITES else "test",)
    for declarator in source.root.find("variable_declarator", matching=r"\.extend\b"):
        value = declarator.field("value")
        if value and chain(value)[0] in aliases and chain(value)[1:] == ["extend"]:
            aliases[declarator.field_text("name")] = ("test",)
    return aliases


def _block(source: Source, call: Node, names: list[str], outer: Block | None) -> Block:
    modifiers = set(names[1:])
    first, *others = call.arguments
    for options in (argument for argument in others if argument.kind == "object"):
        for pair in options.parts:
            if pair.field_text("value") != "false":
                modifiers |= {pair.field_text("key")} & {"only", "skip", "todo", "fails"}
    body = next((node for node in call.arguments if node.kind in FUNCTIONS), None)
    if body is None and others:
        body = local_functions(source).get(others[-1].text, others[-1])
    if first.kind in FUNCTIONS:
        title, pattern = first.field_text("name") or "<anonymous>", _ANYTHING
    else:
        title, pattern = _title(first, tabled=bool(modifiers & {"each", "for"}))
    title = " ".join(title.split()) or "<untitled>"
    return Block(call, names[0] in _SUITES, frozenset(modifiers), title, pattern, body, outer)


def _title(node: Node, *, tabled: bool) -> tuple[str, str]:
    """As people should read it, and as a pattern."""
    text = node.string
    if text is None and node.kind in ("string_fragment", "escape_sequence"):
        text = unescape(node.text)
    if text is not None:
        pieces = _PLACEHOLDER.split(text) if tabled else [text]
        return text, _ANYTHING.join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", p) for p in pieces)
    if node.kind == "template_string" or node.field_text("operator") == "+":
        parts = [_title(part, tabled=tabled) for part in node.parts]
        return "".join(title for title, _ in parts), "".join(pattern for _, pattern in parts)
    inner = node.parts[0] if node.kind == "template_substitution" else node
    # Without its layout, so that formatting the file does not rename the test.
    return "${" + inner.spelling.replace(" ", "") + "}", _ANYTHING
