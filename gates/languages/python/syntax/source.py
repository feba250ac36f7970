"""A Python file as bytes, text and syntax tree, with the way from one to the others."""

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache

from gates.languages.nesting import too_deep
from gates.languages.python.syntax.newer import parse_any_version

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Located = ast.expr | ast.stmt | ast.keyword | ast.excepthandler | ast.pattern | ast.alias

# A level costs a reader up to five of the 1,000 frames that Python allows.
MOST_LEVELS = 150

_RULER = re.compile(r"([-=*#~_+─━═])\1{2,}")
_DIRECTIVE = re.compile(r"#\s*(!|-\*-|\w+:\s*\S)")


class Source:
    """Line numbers count from 1, and offsets count the bytes of `content`."""

    def __init__(self, content: bytes) -> None:
        """Raises ValueError, with the cause, for bytes that are not Python."""
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            self.text = content.decode(encoding)
            with warnings.catch_warnings(action="ignore"):
                self.tree = parse_any_version(self.text)
        except SyntaxError as error:
            where = f" on line {error.lineno}" if error.lineno else ""
            raise ValueError(f"{error.msg}{where}") from None
        except LookupError:
            raise ValueError("the encoding that it declares is not one for text") from None
        except (RecursionError, MemoryError):
            raise ValueError("it is nested too deeply, so split it up") from None
        _check_depth(self.tree)
        self.content = content
        self.encoding = encoding.removesuffix("-sig")
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text)
        self.byte_order_mark = codecs.BOM_UTF8 if encoding.endswith("-sig") else b""
        self.starts = [len(self.byte_order_mark)]
        for line in self.lines:
            self.starts.append(self.starts[-1] + len(line.encode(self.encoding)))

    def _offset(self, line: int, column: int) -> int:
        # Columns count UTF-8 bytes, whatever the file's encoding.
        before = self.lines[line - 1].encode()[:column].decode()
        return self.starts[line - 1] + len(before.encode(self.encoding))

    def span(self, node: Located) -> tuple[int, int]:
        end = self._offset(last_line(node), node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def between(self, start: int, end: int) -> str:
        return self.content[start:end].decode(self.encoding)

    def segment(self, node: Located) -> str:
        return self.between(*self.span(node))

    def encode(self, text: str) -> bytes:
        """The content of a file that has this one's encoding and holds `text` instead."""
        return self.byte_order_mark + text.encode(self.encoding)

    @property
    def bare_lines(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self.lines]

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
            if re.search(r"\"\"\"|'''|\\\n", self.excerpt(node.lineno, last_line(node)))
            for number in range(node.lineno + 1, last_line(node) + 1)
        )

    def line(self, number: int) -> str:
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def excerpt(self, first: int, last: int) -> str:
        """These lines, with plain newlines."""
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
        is_banner = _RULER.search(self.excerpt(start, first - 1))
        return range(first if is_banner else start, self.end(node) + 1)

    def statement(self, node: ast.stmt) -> str:
        line, last = self.line(node.lineno).encode(), self.line(last_line(node)).encode()
        after = last[node.end_col_offset :].lstrip()
        if line[: node.col_offset].strip() or after.startswith(b";"):
            return self.margin(node.lineno) + self.segment(node).replace("\r\n", "\n") + "\n"
        lines = self.kept_lines(node)
        return self.excerpt(lines[0], lines[-1])


def _check_depth(tree: ast.Module) -> None:
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ast.expr | ast.stmt | ast.pattern):
            if depth > MOST_LEVELS:
                raise ValueError(too_deep(node.lineno, MOST_LEVELS))
            # A level takes a character or more, so most lines are too short to need a look.
            width = (node.end_col_offset or 0) - node.col_offset
            if node.lineno == node.end_lineno and depth + width < MOST_LEVELS:
                continue
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]


@lru_cache(maxsize=16)
def read(content: bytes) -> Source:
    """The result is shared between callers, so none may alter its tree."""
    return Source(content)


def read_file(path: str, content: bytes) -> Source:
    """As `read`, with an error that names the file."""
    try:
        return read(content)
    except ValueError as error:
        raise ValueError(f"{path} does not parse: {error}") from None


def read_for_hints(content: bytes | None) -> Source:
    """Empty if the file is absent or does not parse. Do not use it for a file to be judged."""
    try:
        return read(content or b"")
    except ValueError:
        return read(b"")


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def first_line(node: Located) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes; whatever else starts the chain is left out."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Classes, and functions outside other functions, with their dotted names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + child.name, child
        if isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, Function | ast.expr):
            yield from definitions(child, prefix)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)
