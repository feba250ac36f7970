"""A Python file as bytes, text and syntax tree, with the way from one to the others."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from functools import lru_cache

from gates.languages.python.syntax.newer import mask_newer_syntax

Function = ast.FunctionDef | ast.AsyncFunctionDef
Located = ast.expr | ast.stmt | ast.keyword | ast.excepthandler | ast.pattern


class Source:
    def __init__(self, content: bytes) -> None:
        """Raises ValueError, with the cause, for bytes that are not Python."""
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            self.text = content.decode(encoding)
            self.tree = _parse(self.text)
        except SyntaxError as error:
            where = f" on line {error.lineno}" if error.lineno else ""
            raise ValueError(f"{error.msg}{where}") from None
        except (RecursionError, MemoryError):
            raise ValueError("it is nested too deeply") from None
        self.content = content
        self.encoding = encoding.removesuffix("-sig")
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text)
        self.starts = [3 if encoding.endswith("-sig") else 0]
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


@lru_cache(maxsize=16)
def read(content: bytes) -> Source:
    return Source(content)


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except SyntaxError as error:
            try:
                return ast.parse(mask_newer_syntax(text))
            except SyntaxError:
                raise error from None


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def first_line(node: Located) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes; whatever else starts the chain is left out."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function | ast.ClassDef]]:
    """Classes, and functions outside other functions, with their dotted names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function | ast.ClassDef):
            yield prefix + child.name, child
        if isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, Function | ast.expr):
            yield from definitions(child, prefix)
