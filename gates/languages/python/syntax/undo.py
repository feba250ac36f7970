"""Each hunk of a change undone, as a planted bug."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator, Sequence

from gates.contract.mutants import Mutant, MutantKind, shorten
from gates.languages.python.syntax.newer import parse_any_version
from gates.languages.python.syntax.source import Source, last_line, read
from gates.languages.python.syntax.statements import Statement, body_lines
from gates.repo.change import ChangedFile, Hunk


def undo_mutants(file: ChangedFile, statements: Sequence[Statement]) -> Iterator[Mutant]:
    try:
        old, new = read(file.before or b""), read(file.after or b"")
    except ValueError:
        return
    known = _unbound_names(new.text)
    if file.before is None or known is None:
        return
    for hunk in file.hunks_to_undo:
        touched = [statement for statement in statements if _touches(hunk, statement)]
        if not touched or _adds_a_definition(hunk, touched):
            continue
        first = hunk.new_start - (hunk.new_count > 0)
        restored = "".join(old.lines[hunk.old_start - 1 :][: hunk.old_count])
        if not hunk.new_count and _could_never_run(new, first, restored):
            continue
        text = "".join([*new.lines[:first], restored, *new.lines[first + hunk.new_count :]])
        unbound = _unbound_names(text)
        # Undoing a hunk that another hunk depends on only causes a crash, which proves nothing.
        if unbound is not None and unbound <= known:
            yield _mutant(file.path, new, hunk, restored, touched)


def _touches(hunk: Hunk, statement: Statement) -> bool:
    if hunk.new_count:
        return hunk.new_start < statement.lines.stop and statement.lines.start < hunk.new_lines.stop
    return statement.lines.start - 3 <= hunk.new_start < statement.lines.stop + 2


def _adds_a_definition(hunk: Hunk, touched: Sequence[Statement]) -> bool:
    return hunk.old_count == 0 and all(
        statement.owner and statement.owner.lineno in hunk.new_lines for statement in touched
    )


def _could_never_run(source: Source, after: int, restored: str) -> bool:
    """A diff can show lines that were only moved as deleted, just after a statement that leaves."""
    margins = [len(line) - len(line.lstrip()) for line in restored.splitlines() if line.strip()]
    return any(
        isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break)
        and last_line(node) <= after
        and node.col_offset == min(margins, default=0)
        and not "".join(source.lines[last_line(node) : after]).strip()
        for node in ast.walk(source.tree)
    )


def _mutant(
    path: str, source: Source, hunk: Hunk, restored: str, touched: Sequence[Statement]
) -> Mutant:
    first = hunk.new_start - (hunk.new_count > 0)
    start, end = source.starts[first], source.starts[first + hunk.new_count]
    function = touched[0].function
    within = (
        function is not None
        and function.body[0].lineno - 1 <= first
        and first + hunk.new_count <= last_line(function)
        and all(statement.function is function for statement in touched)
        and not any(line[: function.col_offset + 1].strip() for line in restored.splitlines())
    )
    # A test may reach the old lines without reaching the new, so the whole function counts.
    owners = [statement.owner for statement in touched]
    reach = [body_lines(owner) for owner in owners if owner] if all(owners) else []
    return Mutant(
        path=path,
        line=max(touched[0].lines.start, hunk.new_start if hunk.new_count else 0),
        kind=MutantKind.UNDO,
        start=start,
        end=end,
        replacement=restored.encode(source.encoding, "backslashreplace"),
        before=shorten(source.between(start, end)),
        after=shorten(restored),
        function=touched[0].name,
        reached_by=frozenset().union(*reach),
        at_import=not within,
    )


def _unbound_names(text: str) -> set[tuple[str, str]] | None:
    """The names that each scope reads and nothing binds. None if the text does not compile."""
    with warnings.catch_warnings(action="ignore"):
        try:
            module = symtable.symtable(text, "", "exec")
        except SyntaxError:
            try:
                module = symtable.symtable(ast.unparse(parse_any_version(text)), "", "exec")
            except SyntaxError:
                return None
    bound = {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    bound |= set(dir(builtins))
    unbound, pending = set(), [module]
    while pending:
        table = pending.pop()
        pending += table.get_children()
        for name in set(table.get_identifiers()) - bound:
            if table.lookup(name).is_global():
                unbound.add((table.get_name(), name))
    return unbound
