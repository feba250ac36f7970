"""Narrowing a file's marks and automatic fixtures to its own tests, before it joins another."""

import ast
import re

from gates.languages.python.syntax.names import (
    Imported,
    Naming,
    bound,
    fixture_name,
    imported_by,
    is_autouse,
)
from gates.languages.python.syntax.source import Function, Source, first_line, last_line
from gates.languages.python.writing.edits import Edits, reread


def confine(addition: Source, into: Source, naming: Naming) -> Source:
    """`pytestmark` and `autouse` become decorators, unless the other file has the very same."""
    body, edits = addition.tree.body, Edits(addition)
    present = set(map(ast.dump, into.tree.body))
    has_pytest = Imported("pytest") in imported_by(addition.tree)
    marks = []
    for node in body:
        if ast.dump(node) in present:
            continue
        if isinstance(node, ast.Assign) and bound(node) == {"pytestmark"}:
            value = node.value
            listed = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            marks += [_text_of(mark, addition) for mark in listed]
            for number in range(node.lineno, last_line(node) + 1):
                edits.replace(number, "")
        elif isinstance(node, Function) and has_pytest and _stop_autouse(node, addition, edits):
            marks.append(f'pytest.mark.usefixtures("{fixture_name(node)}")')
    if not marks:
        return addition
    for node in filter(naming.is_or_holds_test, body):
        edits.insert(first_line(node) - 1, "".join(f"@{mark}\n" for mark in marks))
    return reread(edits.apply())


def _text_of(mark: ast.expr, source: Source) -> str:
    """A mark that spans lines may rely on the list's brackets, so it is written on one."""
    return source.segment(mark) if mark.lineno == last_line(mark) else ast.unparse(mark)


def _stop_autouse(node: Function, source: Source, edits: Edits) -> bool:
    """A fixture of a wider scope would outlast the added tests, so it is left as it is."""
    line = source.line(first_line(node))
    if not is_autouse(node) or not re.fullmatch(r"@[\w.]+\(autouse=True\)", line):
        return False
    edits.replace(first_line(node), f"{line.partition('(')[0]}\n")
    return True
