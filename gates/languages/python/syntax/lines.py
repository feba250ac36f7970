"""A Python file as lines and statements, for edits that keep its layout and encoding."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_RULER = re.compile(r"([-=*#~_+─━═])\1{2,}")
_DIRECTIVE = re.compile(r"#\s*(!|-\*-|\w+:\s*\S)")


def split_lines(text: str) -> list[str]:
    """As Python counts them: `str.splitlines` also breaks at form feeds and the like."""
    return io.StringIO(text, newline="").readlines()


def parse(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def encoding_of(content: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(content).readline)[0]


@dataclass(frozen=True)
class Source:
    """Line numbers count from 1. Text taken out of it has plain newlines."""

    lines: Sequence[str]
    tree: ast.Module
    encoding: str

    @classmethod
    def read(cls, content: bytes) -> "Source | None":
        try:
            encoding = encoding_of(content)
            return cls.of(content.decode(encoding), encoding)
        except (SyntaxError, ValueError, LookupError):
            return None

    @classmethod
    def of(cls, text: str, encoding: str = "utf-8") -> "Source | None":
        tree = parse(text)
        return cls(split_lines(text), tree, encoding) if tree else None

    @cached_property
    def newline(self) -> str:
        windows = sum(line.endswith("\r\n") for line in self.lines)
        return "\r\n" if 2 * windows > len(self.lines) else "\n"

    @cached_property
    def indent(self) -> str:
        for node in self.tree.body:
            if isinstance(node, Definition) and (margin := self.margin(node.body[0].lineno)):
                return margin
        return "    "

    @cached_property
    def inside_strings(self) -> frozenset[int]:
        """Lines that begin within a string, whose indentation is data."""
        docstrings = {
            node.body[0].value
            for node in ast.walk(self.tree)
            if isinstance(node, Definition) and isinstance(node.body[0], ast.Expr)
        }
        return frozenset(
            number
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings
            if node.lineno != last_line(node)
            if re.search(r"\"\"\"|'''|\\\n", self.text(node.lineno, last_line(node)))
            for number in range(node.lineno + 1, last_line(node) + 1)
        )

    def line(self, number: int) -> str:
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def text(self, first: int, last: int) -> str:
        return "".join(f"{self.line(number)}\n" for number in range(first, last + 1))

    def margin(self, number: int) -> str:
        line = self.line(number)
        return line[: len(line) - len(line.lstrip(" \t"))]

    def is_comment(self, number: int) -> bool:
        return self.line(number).lstrip().startswith("#") and number not in self.inside_strings

    def start(self, node: ast.stmt) -> int:
        """Its first line, with its decorators and the comment that stands directly above."""
        first = first_line(node)
        while self.is_comment(first - 1) and self.margin(first - 1) == self.margin(first):
            first -= 1
        return max(first, self.header_end + 1)

    def end(self, node: ast.stmt) -> int:
        """Its last line, with the comments that trail inside its body."""
        last, depth = last_line(node), len(self.margin(node.lineno))
        for number in range(last + 1, len(self.lines) + 1):
            if self.is_comment(number) and len(self.margin(number)) > depth:
                last = number
            elif self.line(number).strip():
                break
        return last

    @cached_property
    def header_end(self) -> int:
        """The last of the comment lines that open the file: a licence, an encoding, pragmas."""
        if not self.tree.body:
            return len(self.lines)
        opening = self.tree.body[0]
        last = first_line(opening) - 1
        while (
            isinstance(opening, Definition)
            and self.is_comment(last)
            and not _DIRECTIVE.match(self.line(last))
        ):
            last -= 1
        while last and not self.line(last).strip():
            last -= 1
        return last

    def kept_lines(self, node: ast.stmt) -> range:
        """The lines to copy with a statement: a comment above it comes along, a banner does not."""
        start, first = self.start(node), first_line(node)
        is_banner = _RULER.search(self.text(start, first - 1))
        return range(first if is_banner else start, self.end(node) + 1)

    def statement(self, node: ast.stmt) -> str:
        line, last = self.line(node.lineno).encode(), self.line(last_line(node)).encode()
        after = last[node.end_col_offset :].lstrip()
        if line[: node.col_offset].strip() or after.startswith(b";"):
            return f"{self.margin(node.lineno)}{ast.unparse(node)}\n"
        lines = self.kept_lines(node)
        return self.text(lines[0], lines[-1])

    def encode(self, text: str) -> bytes:
        return text.replace("\n", self.newline).encode(self.encoding)


def first_line(node: ast.stmt) -> int:
    decorators = node.decorator_list if isinstance(node, Definition) else []
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])


def last_line(node: ast.stmt | ast.expr | ast.alias) -> int:
    return node.end_lineno or node.lineno


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)


def join_statements(source: Source, parts: Iterable[tuple[ast.stmt, str]], gap: int) -> str:
    """With `gap` blank lines around definitions, and one wherever the source had some."""
    joined, previous = "", None
    for node, text in parts:
        if previous is None:
            blank = 0
        elif isinstance(node, Definition) or isinstance(previous, Definition):
            blank = gap
        else:
            between = range(last_line(previous) + 1, first_line(node))
            blank = int(any(not source.line(number).strip() for number in between))
        joined += "\n" * blank + text
        previous = node
    return joined
