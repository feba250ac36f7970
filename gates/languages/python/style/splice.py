"""Deciding which of a formatter's changes to a Python file are taken."""

import ast
from itertools import takewhile

from gates.languages.formatting import keep_existing
from gates.languages.python.syntax.names import ImportNode
from gates.languages.python.syntax.source import Source, definitions, first_line, last_line, read


def accepted_lines(original: Source | None, draft: Source, output: Source) -> list[str] | None:
    """None if the output would break the file, or add, drop or move a function."""
    lines = output.bare_lines
    if original:
        ours, theirs = _boundaries(draft), _boundaries(output)
        cuts = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ()
        lines = keep_existing(original.bare_lines, draft.bare_lines, lines, cuts)
    try:
        result = read(draft.encode("".join(f"{line}\n" for line in lines)))
    except ValueError:
        return None
    return lines if _outline(draft) == _outline(output) == _outline(result) else None


def _outline(source: Source) -> list[str]:
    return [name for name, _ in definitions(source.tree)]


def _boundaries(source: Source) -> list[int]:
    """Where statements begin and end. The opening imports count as one, as they get sorted."""
    body = source.tree.body
    opening = list(takewhile(lambda node: isinstance(node, ImportNode | ast.Expr), body))
    imports = [node for node in opening if isinstance(node, ImportNode)]
    rest = body[len(opening) :]
    if imports:
        found = [first_line(imports[0]) - 1, last_line(imports[-1])]
    else:
        # A lint fix may remove every import, and the other boundaries must still pair up.
        found = [first_line(rest[0]) - 1 if rest else 0] * 2
    for node in (*rest, *(node for _, node in definitions(source.tree))):
        found += [first_line(node) - 1, last_line(node)]
    return found
