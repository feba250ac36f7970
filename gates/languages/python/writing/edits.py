"""Edits to a file, gathered against its original line numbers and applied at once."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from gates.languages.python.syntax.names import fixture_name
from gates.languages.python.syntax.source import (
    Definition,
    Function,
    Source,
    first_line,
    last_line,
    read,
)


class CannotShare(Exception):
    """The two files' tests cannot live in one."""


class Edits:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._inserted: defaultdict[int, str] = defaultdict(str)
        self._replaced: dict[int, str] = {}
        self._closed: set[int] = set()

    def insert(self, after_line: int, text: str) -> None:
        self._inserted[after_line] += text

    def close_with_blank_line(self, after_line: int) -> None:
        self._closed.add(after_line)

    def replace(self, line: int, text: str) -> None:
        self._replaced[line] = text

    def apply(self) -> bytes:
        source, parts = self._source, []
        for number, line in enumerate(["", *source.lines]):
            added = self._inserted[number] + "\n" * (number in self._closed)
            if added and line and not line.endswith(("\n", "\r")):
                raise CannotShare  # the last line would have to gain a newline
            if added and not number and source.byte_order_mark:
                raise CannotShare  # the first line would lose its byte-order mark
            if number in self._replaced:
                line, added = "", self._replaced[number] + added
            parts += [line, added.replace("\n", source.newline)]
        try:
            return source.encode("".join(parts))
        except UnicodeError:
            raise CannotShare from None


def reread(content: bytes) -> Source:
    """The result of an edit. If the edit broke it, the two files cannot be joined this way."""
    try:
        return read(content)
    except ValueError:
        raise CannotShare from None


def respell(source: Source, spellings: Mapping[str, str]) -> Source:
    """With each module-level name written another way. No line is added or lost."""
    lines = [line.encode() for line in source.lines]
    for number, column, name in sorted(set(_mentions(source, spellings)), reverse=True):
        line, old = lines[number - 1], name.encode()
        if not line.startswith(old, column):
            raise CannotShare  # before Python 3.12, positions within f-strings can be wrong
        lines[number - 1] = line[:column] + spellings[name].encode() + line[column + len(old) :]
    try:
        return read(source.encode(b"".join(lines).decode()))
    except ValueError:
        raise CannotShare from None


def _mentions(source: Source, names: Mapping[str, str]) -> Iterator[tuple[int, int, str]]:
    body = source.tree.body
    fixtures = {fixture_name(node) for node in body} & names.keys()
    requests = {
        argument
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".usefixtures")
        for argument in node.args
    }
    for statement in body:
        if isinstance(statement, Definition) and statement.name in names:
            column = _name_column(source, statement)
            yield statement.lineno, column, statement.name
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name) and node.id in names:
            yield node.lineno, node.col_offset, node.id
        elif isinstance(node, ast.arg) and node.arg in names:
            if node.arg not in fixtures:
                raise CannotShare
            yield node.lineno, node.col_offset, node.arg
        elif isinstance(node, ast.Constant) and node.value in fixtures:
            if node not in requests:
                raise CannotShare
            yield node.lineno, node.col_offset + 1, str(node.value)
        elif isinstance(node, ast.Global) and names.keys() & set(node.names):
            raise CannotShare


def _name_column(source: Source, node: Definition) -> int:
    keyword = re.match(rb"\s*(async\s+)?(def|class)\s+", source.line(node.lineno).encode())
    if keyword is None:
        raise CannotShare
    return keyword.end()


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


def transplant(
    source: Source,
    node: ast.stmt,
    margin: str,
    indent: str,
    *,
    name: str = "",
    method: bool = False,
) -> str:
    """A statement's text at another margin and indentation, perhaps renamed or made a method."""
    old_margin, old_indent, lines = source.margin(node.lineno), source.indent, []
    if not isinstance(node, Definition) and (old_margin, old_indent) == (margin, indent):
        return source.statement(node)
    for number in source.kept_lines(node):
        line = source.line(number)
        if number == node.lineno and isinstance(node, Function):
            line = _reheaded(source, node, name or node.name, method, margin + indent)
        if line.strip() and number not in source.inside_strings:
            line = line.removeprefix(old_margin)
            depth = 0
            while line.startswith(old_indent):
                line, depth = line.removeprefix(old_indent), depth + 1
            line = margin + indent * depth + line
        lines.append(f"{line}\n")
    return "".join(lines)


def _reheaded(source: Source, node: Function, name: str, method: bool, inner: str) -> str:
    line, column = source.line(node.lineno), _name_column(source, node)
    before, (head, _, rest) = line[:column], line[column:].partition("(")
    if method and not rest.strip():
        rest = f"\n{inner}self,"
    elif method:
        rest = ("self" if rest.lstrip().startswith(")") else "self, ") + rest
    return f"{before}{name}{head.removeprefix(node.name)}({rest}"
