"""JavaScript and TypeScript syntax trees, and edits to their text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from gates.languages.nesting import too_deep

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# A level costs a reader up to two of the 1,000 frames that Python allows.
MOST_LEVELS = 400

FUNCTIONS = frozenset(
    {
        *("arrow_function", "function_expression", "function_declaration", "method_definition"),
        *("generator_function", "generator_function_declaration"),
    }
)
CLASSES = frozenset({"class", "class_declaration", "abstract_class_declaration"})
DECLARATIONS = frozenset({"lexical_declaration", "variable_declaration"})
LOOPS = frozenset({"for_statement", "for_in_statement", "while_statement", "do_statement"})
TYPES = frozenset(
    {
        *("type_annotation", "type_arguments", "type_parameters", "type_alias_declaration"),
        *("interface_declaration", "ambient_declaration", "function_signature", "method_signature"),
        *("abstract_method_signature", "index_signature", "implements_clause", "override_modifier"),
        *("accessibility_modifier", "asserts_annotation", "type_predicate_annotation"),
    }
)
CASTS = frozenset({"as_expression", "satisfies_expression", "non_null_expression"})
_ESCAPE = re.compile(
    r"\\(?:u\{([0-9a-fA-F]+)\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.S
)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
# Valid TypeScript that the grammar does not know, and a known spelling of the same length.
_UNKNOWN_TO_GRAMMAR = re.compile(
    r"(?<=\bexport )type(?= \*)|(?<=[<,])\s*(?:in out|in|out) (?=[A-Z]\w*\s*(?:[,>=]|extends))"
)
# These are respelled only in a file that does not parse, since they can be something else too.
_IMPORTED_TYPE = re.compile(r"""(?:(?<=typeof )|(?<=<))import\((['"])[^'"\n]*\1\)""")
_BEFORE_GENERIC_SIGNATURE = re.compile(
    r"((?<!=)>|[\w\]})])((?:[ \t]*(?://.*|/?\*.*)?\r?\n)++[ \t]*)"
    r"[ \t](?=<\s*(?:const )?[A-Z])"
)
_OLD_IMPORT_ATTRIBUTES = re.compile(r"""(?<=['"] )assert(?= \{)""")


class Node:
    """Offsets count characters, and lines count from 1."""

    def __init__(self, inner: "SgNode", whole: str) -> None:
        self._inner = inner
        self._whole = whole  # as the file has it, which the grammar may have seen respelled
        self.kind = inner.kind()
        span = inner.range()
        self.start, self.end = span.start.index, span.end.index
        self.line, self.last_line = span.start.line + 1, span.end.line + 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[int, int, str]:
        return self.start, self.end, self.kind

    @property
    def text(self) -> str:
        return self._whole[self.start : self.end]

    @cached_property
    def parent(self) -> "Node | None":
        inner = self._inner.parent()
        return Node(inner, self._whole) if inner else None

    @property
    def parent_kind(self) -> str:
        return self.parent.kind if self.parent else ""

    @cached_property
    def children(self) -> "list[Node]":
        children = [Node(child, self._whole) for child in self._inner.children()]
        for child in children:
            child.parent = self
        return children

    @property
    def parts(self) -> "list[Node]":
        """The children that are neither punctuation, keywords nor comments."""
        return [n for n in self.children if n._inner.is_named() and n.kind != "comment"]

    def field(self, name: str) -> "Node | None":
        inner = self._inner.field(name)
        return Node(inner, self._whole) if inner else None

    def field_text(self, name: str) -> str:
        node = self.field(name)
        return node.text if node else ""

    def find(self, *kinds: str, matching: str = "") -> "list[Node]":
        """In source order, this node included."""
        rule: dict[str, object] = {"any": [{"kind": kind} for kind in kinds]}
        if matching:
            rule["regex"] = matching
        return [Node(inner, self._whole) for inner in self._inner.find_all(**rule)]  # type: ignore[call-overload]

    def ancestors(self) -> "Iterator[Node]":
        node = self.parent
        while node:
            yield node
            node = node.parent

    def enclosing(self, kinds: Iterable[str]) -> "Node | None":
        return next((node for node in self.ancestors() if node.kind in kinds), None)

    def comments_above(self) -> "Iterator[Node]":
        """Those directly above it, nearest first, apart from one that opens the file."""
        siblings, line = self.parent.children if self.parent else [self], self.line
        for earlier in reversed(siblings[: siblings.index(self)]):
            if earlier.kind != "comment" or earlier.last_line + 1 != line or earlier.start == 0:
                return
            line = earlier.line
            yield earlier

    def holds(self, other: "Node") -> bool:
        return self.start <= other.start and other.end <= self.end

    @property
    def bare(self) -> "Node":
        """Without the parentheses and casts around it."""
        node = self
        while (node.kind == "parenthesized_expression" or node.kind in CASTS) and node.parts:
            node = node.parts[0]
        return node

    @property
    def arguments(self) -> "list[Node]":
        given = self.field("arguments")
        return given.parts if given and given.kind == "arguments" else []

    @property
    def string(self) -> str | None:
        """The value of a string literal, or of a template with nothing put into it."""
        plain = self.kind == "template_string" and not self.find("template_substitution")
        return unescape(self.text[1:-1]) if plain or self.kind == "string" else None

    def walk(self) -> "Iterator[Node]":
        """Everything that exists at run time, in source order: no comments and no types."""
        stack = [self]
        while stack:
            node = stack.pop()
            if node.kind == "comment" or node.kind in TYPES:
                continue
            yield node
            if node.kind not in ("string", "regex"):
                stack.extend(reversed(node.children[:1] if node.kind in CASTS else node.children))

    def first_fault(self) -> str:
        """The grammar repairs an unclosed bracket with a token of no width, not with an error.

        This visits every node of a file, so it spares the cost of wrapping them.
        """
        top = [self._inner] if self.kind == "ERROR" else self._inner.children()
        stack = [(inner, 1) for inner in reversed(top)]
        while stack:
            inner, depth = stack.pop()
            if depth > MOST_LEVELS:
                return too_deep(Node(inner, self._whole).line, MOST_LEVELS)
            if inner.kind() == "ERROR":
                node = Node(inner, self._whole)
                return f"line {node.line}: cannot parse {node.text.strip().splitlines()[0][:40]!r}"
            if children := inner.children():
                stack += [(child, depth + 1) for child in reversed(children)]
            elif not inner.text():
                leaf = Node(inner, self._whole)
                *_, node = leaf, *(n for n in leaf.ancestors() if n.start == n.end and n.parent)
                if node.kind != ";":
                    return f"line {node.line}: {node.kind!r} is missing"
        return ""

    def tokens(self) -> "Iterator[Node]":
        return (n for n in self.walk() if n.kind in ("string", "regex") or not n.children)

    @property
    def spelling(self) -> str:
        """The same for code that differs only in layout, quotes, comments and types."""
        return " ".join(word for token in self.tokens() if (word := spell(token)))


def spell(token: Node) -> str:
    """Empty for a token that a formatter may add or drop."""
    if token.kind in (";", ",") or (token.kind, token.parent_kind) == ("?", "optional_parameter"):
        return ""
    if token.kind in ("(", ")") and token.parent_kind == "formal_parameters":
        return ""
    return repr(token.string) if token.kind == "string" else token.text


def unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if code := match[1] or match[2] or match[3]:
            return chr(min(int(code, 16), 0x10FFFF))
        return "" if match[4] in ("\n", "\r\n") else _ESCAPED.get(match[4], match[4])

    halves = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def chain(node: Node) -> list[str]:
    """The names along a call: `expect(x).not.toBe(1)` gives expect, not, toBe."""
    names: list[str] = []
    current: Node | None = node
    while current:
        current = current.bare
        if current.kind == "member_expression":
            names.append(current.field_text("property"))
            current = current.field("object")
        elif current.kind == "call_expression":
            current = current.field("function")
        else:
            names.append(current.text if current.kind in ("identifier", "this") else "")
            break
    return names[::-1]


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    encoding: str
    root: Node

    def checked(self) -> "Source":
        """Itself, or ValueError if it does not parse."""
        if self.error:
            raise ValueError(f"{self.path} does not parse: {self.error}")
        return self

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "backslashreplace")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Insertions at one place keep their order. An edit inside a replaced span is dropped."""
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start)):
            if edit.start >= done:
                pieces += [self.text[done : edit.start], edit.text]
                done = edit.end
        return self.encode("".join(pieces) + self.text[done:])

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset_of(self, line: int) -> int:
        return self.line_starts[line - 1] if line <= len(self.line_starts) else len(self.text)

    def before(self, node: Node) -> str:
        """What stands before it on its line."""
        return self.text[self.offset_of(node.line) : node.start]

    @cached_property
    def error(self) -> str:
        return self.root.first_fault()


def is_typescript(path: str) -> bool:
    return path.endswith((".ts", ".tsx", ".mts", ".cts"))


@lru_cache(maxsize=32)
def parse(content: bytes, path: str) -> Source:
    # Loading the parsers takes longer than a Python-only run should wait.
    from ast_grep_py import SgRoot

    try:
        text, encoding = content.decode(), "utf-8"
    except UnicodeDecodeError:
        text, encoding = content.decode("latin-1"), "latin-1"
    grammar, known = "javascript", _OLD_IMPORT_ATTRIBUTES.sub("with  ", text)
    if is_typescript(path):
        grammar = "tsx" if path.endswith("x") else "typescript"
        known = _UNKNOWN_TO_GRAMMAR.sub(lambda match: re.sub(r"\S", " ", match[0]), known)
    first = Source(path, text, encoding, Node(SgRoot(known, grammar).root(), text))
    if not is_typescript(path) or not first.error:
        return first
    known = _IMPORTED_TYPE.sub(lambda match: "_" * len(match[0]), known)
    for spelling in (known, _BEFORE_GENERIC_SIGNATURE.sub(r"\1\2;", known)):
        other = Source(path, text, encoding, Node(SgRoot(spelling, grammar).root(), text))
        if not other.error:
            return other
    return first
