"""Lets our `ast` read a project that is written for a later Python than ours.

Newer syntax is masked with older syntax that keeps every line and column in place. What the masks
hid is then put back into the tree, where its names and its text can be seen.
"""

from __future__ import annotations

import ast
import re
import threading
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# Python 3.11 keeps one depth counter for all threads while it builds a tree. If a garbage
# collection lets a second thread parse meanwhile, the first one raises SystemError.
_PARSING = threading.RLock()
_NEWLINE = re.compile(r"\r\n|\r|\n")
_Node = TypeVar("_Node", bound=ast.AST)
_KINDS = (
    "type_parameter",
    "type_alias_statement",
    "except_clause",
    "concatenated_string",
    "string",
)


def parse_any_version(text: str) -> ast.Module:
    """Raises our own Python's SyntaxError if newer syntax does not explain it."""
    with _PARSING:
        return _parse(text)


def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        from ast_grep_py import SgRoot  # It is slow to load, and most projects never need it.

        pieces, done, hidden = [], 0, []
        for node in SgRoot(text, "python").root().find_all(any=[{"kind": k} for k in _KINDS]):
            start = node.range().start.index
            if start >= done and (mask := _mask(node)):
                pieces += [text[done:start], mask[1]]
                done = start + len(mask[0])
                hidden.append(node)
        try:
            tree = ast.parse("".join(pieces) + text[done:])
            _Unmasking(text, hidden).visit(tree)
        except SyntaxError:
            raise error from None
        return tree


def _mask(node: SgNode) -> tuple[str, str] | None:
    """The text at the start of the node that needs a mask, and the mask."""
    kind, text, parent = node.kind(), node.text(), node.parent()
    if kind == "type_parameter":
        is_declared = parent and parent.kind() in ("function_definition", "class_definition")
        return (text, _blank(text)) if is_declared else None
    if kind == "type_alias_statement":
        head = text[: node.children()[1].range().end.index - node.range().start.index]
        # The grammar also takes `type(mock).size = 1` for an alias.
        return (head, "_" + _blank(head[1:])) if re.match(r"type\s+\w", head) else None
    if kind == "except_clause":
        bare = re.match(r"except[ *]+[\w.]+( *, *[\w.]+)+ *:", text)
        return (bare[0], bare[0].replace(",", "|")) if bare else None
    if any(re.match("[rR]?[fFtT]", string.text()) for string in node.find_all(kind="string")):
        try:
            ast.parse(f"({text})")
        except SyntaxError:
            return text, f"({_blank(text[1:-1])})"
    return None


def _blank(text: str) -> str:
    *earlier, last = _NEWLINE.split(text)
    return "\\\n" * len(earlier) + " " * len(last.encode())


class _Unmasking(ast.NodeTransformer):
    def __init__(self, text: str, hidden: list[SgNode]) -> None:
        self._text = text
        # Type parameters are filed under the position of the definition that declares them.
        self._hidden = {
            self._position(node.parent() or node if node.kind() == "type_parameter" else node): node
            for node in hidden
        }

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        hidden = self._hidden.get((getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))
        match node:
            case _ if hidden is None:
                pass
            case ast.Tuple(elts=[]):
                string = _located(ast.JoinedStr(self._string_parts(hidden)), node)
                if re.match("[rR]?[tT]", hidden.text()):
                    _add_field(string, "is_template", True)
                return string
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._add_type_parameters(node, hidden)
            case ast.Assign(value=value) if hidden.kind() == "type_alias_statement":
                name = self._names(hidden.children()[1])[0]
                name.ctx = ast.Store()
                alias = ast.AnnAssign(name, ast.Name("TypeAlias", ast.Load()), value, simple=1)
                self._add_type_parameters(_located(alias, node), hidden.children()[1])
                return alias
        return node

    def _position(self, node: SgNode) -> tuple[int, int]:
        lines = _NEWLINE.split(self._text[: node.range().start.index])
        return len(lines), len(lines[-1].encode())

    def _expression(self, node: SgNode) -> ast.expr:
        """Parsed at the line and column where it stands."""
        line, column = self._position(node)
        padding = "\n" * (line - 1) + " " * (column - (line == 1))
        (statement,) = parse_any_version(f"({padding}{node.text()}\n)").body
        assert isinstance(statement, ast.Expr)
        return statement.value

    def _names(self, node: SgNode) -> list[ast.Name]:
        starts = (
            name
            for name in node.find_all(kind="identifier")
            if self._text[name.range().start.index - 1] != "."
        )
        return [name for name in map(self._expression, starts) if isinstance(name, ast.Name)]

    def _add_type_parameters(self, node: ast.stmt, declared: SgNode) -> None:
        """Their text and their names go in the field that later Pythons have for them."""
        if found := declared.find(kind="type_parameter"):
            parts = [_located(ast.Constant(found.text()), node), *self._names(found)]
            _add_field(node, "type_params", parts)

    def _string_parts(self, node: SgNode) -> list[ast.expr]:
        if node.kind() == "concatenated_string":
            strings = (child for child in node.children() if child.kind() == "string")
            return [part for string in strings for part in self._string_parts(string)]
        first, *inner = node.children()
        is_string = node.kind() == "string"
        prefix, quotes = (
            re.split("(?=['\"])", first.text(), maxsplit=1) if is_string else ("", '"""')
        )

        def literal(start: int, end: int) -> list[ast.expr]:
            # The underscore keeps a last quote or backslash away from the closing quotes.
            raw = re.sub("[^rR]", "", prefix)
            value = ast.literal_eval(f"{raw}{quotes}{self._text[start:end]}_{quotes}")[:-1]
            plain = re.sub(r"([{}])\1", r"\1", value) if prefix.strip("rRuU") else value
            return [ast.Constant(plain)] if plain else []

        parts, done = [], first.range().end.index
        for child in inner:
            if child.kind() in ("interpolation", "format_expression"):
                parts += [*literal(done, child.range().start.index), *self._field(child)]
                done = child.range().end.index
            elif child.kind() == "ERROR":
                raise SyntaxError
        return parts + literal(done, node.range().end.index - len(quotes) * is_string)

    def _field(self, node: SgNode) -> list[ast.expr]:
        """One pair of braces. `{x=}` gives two parts, as it does in Python."""
        code, parts = node.field("expression"), {child.kind(): child for child in node.children()}
        if code is None or not code.text() or "ERROR" in parts:
            raise SyntaxError
        layout, conversion = parts.get("format_specifier"), parts.get("type_conversion")
        default = ord("r") if "=" in parts and not layout else -1
        field = ast.FormattedValue(
            self._expression(code),
            ord(conversion.text()[1]) if conversion else default,
            ast.JoinedStr(self._string_parts(layout)) if layout else None,
        )
        try:
            ast.unparse(field)
        except ValueError:
            # Python 3.11 cannot print a backslash inside braces, so the tree holds an escaped form.
            for part in ast.walk(field):
                if isinstance(part, ast.Constant) and isinstance(part.value, str | bytes):
                    part.value = quote(ascii(part.value))
        end = (conversion or layout or parts["}"]).range().start.index
        label = ast.Constant(self._text[node.range().start.index + 1 : end])
        return [label, field] if "=" in parts else [field]


def _add_field(node: ast.AST, name: str, value: object) -> None:
    """`ast.walk` and `ast.dump` see only what `_fields` lists."""
    vars(node).update({name: value}, _fields=tuple(dict.fromkeys([*node._fields, name])))


def _located(new: _Node, old: ast.AST) -> _Node:
    return ast.fix_missing_locations(ast.copy_location(new, old))
