"""Taking a formatter's work on the new lines of a file, and none of its work on the old."""

import ast
from collections.abc import Iterator, Sequence

from gates.languages.python.syntax.source import Definition, Source, first_line, read

_Name = tuple[str, ...]


def keep_existing(original: Source | None, draft: Source, formatted: Source) -> list[str]:
    """The lines, without their endings, of the draft as formatted as it may be."""
    tidy, lines = _bare(formatted), _bare(draft)
    if original is None:
        return tidy

    def tidy_until(end: int) -> list[str]:
        """What stands above the imports is old, and gains no blank line from a newer style."""
        start = _imports_start(draft)
        if start and start == _imports_start(original) and _imports_start(formatted):
            return lines[:start] + tidy[_imports_start(formatted) : end]
        return tidy[:end]

    if _holds(tidy, _bare(original)):
        return tidy_until(len(tidy))
    old, replacements = dict(_named(original.tree.body)), dict(_named(formatted.tree.body))
    for name, node in reversed(list(_named(draft.tree.body))):
        other = replacements.get(name)
        is_outermost_new = name not in old and (len(name) == 1 or name[:-1] in old)
        if other and is_outermost_new and node.col_offset == other.col_offset:
            text = tidy[first_line(other) - 1 : formatted.end(other)]
            lines[first_line(node) - 1 : draft.end(node)] = text
    sorted_imports = tidy_until(_imports_end(formatted)) + lines[_imports_end(draft) :]
    for attempt in (sorted_imports, lines):
        if _holds(attempt, _bare(original)) and _parses(draft, attempt):
            return attempt
    return _bare(draft)


def _parses(draft: Source, lines: Sequence[str]) -> bool:
    try:
        read(draft.encode("\n".join(lines)))
    except ValueError:
        return False
    return True


def _bare(source: Source) -> list[str]:
    return [line.rstrip("\r\n") for line in source.lines]


def _holds(lines: Sequence[str], original: Sequence[str]) -> bool:
    remaining = iter(lines)
    return all(line in remaining for line in original)


def _named(body: Sequence[ast.stmt], outer: _Name = ()) -> Iterator[tuple[_Name, ast.stmt]]:
    for node in body:
        if isinstance(node, Definition | ast.Assign | ast.AnnAssign):
            label = node.name if isinstance(node, Definition) else ast.dump(node)
            name = (*outer, label)
            yield name, node
            if isinstance(node, ast.ClassDef):
                yield from _named(node.body, name)


def _imports_start(source: Source) -> int:
    """How many lines stand above the imports, if these follow nothing but a docstring."""
    first = next((node for node in source.tree.body if not isinstance(node, ast.Expr)), None)
    return first.lineno - 1 if isinstance(first, ast.Import | ast.ImportFrom) else 0


def _imports_end(source: Source) -> int:
    end = 0
    for node in source.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            end = source.end(node)
        elif not isinstance(node, ast.Expr):
            break
    return end
