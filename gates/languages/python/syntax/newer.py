"""Lets our `ast` read a project that is written for a later Python than ours."""

import re

# Each is blanked or swapped for something older of the same size, so that every position holds.
_TYPE_ALIAS = re.compile(rb"^type(\s+\w+)(\s*\[.*?\])?(?=\s*=)", re.DOTALL)


def mask_newer_syntax(text: str) -> str:
    from ast_grep_py import SgRoot

    pieces, done = [], 0
    kinds = ("type_parameter", "type_alias_statement", "string", "except_clause")
    root = SgRoot(text, "python").root()
    for node in root.find_all(any=[{"kind": kind} for kind in kinds]):
        start, found = node.range().start.index, node.text()
        parent = node.parent()
        if start < done or parent is None:
            continue
        masked = _mask(node.kind(), parent.kind(), found.encode())
        if masked is not None:
            length = len(found.encode()[: len(masked)].decode())
            pieces += [text[done:start], masked.decode()]
            done = start + length
    return "".join([*pieces, text[done:]])


def _mask(kind: str, parent: str, found: bytes) -> bytes | None:
    """What replaces the start of a node."""
    if kind == "type_parameter" and parent in ("function_definition", "class_definition"):
        return _blank(found)
    if kind == "type_alias_statement" and (alias := _TYPE_ALIAS.match(found)):
        return b"_" * len(alias[0]) if b"\n" not in alias[0] else None
    if kind == "string" and re.match(rb"[rR]?[fFtT]", found) and b"{" in found:
        inside = re.sub(rb"[^\r\n]", b"_", found)
        return b"f'''" + inside[4:-3] + b"'''" if b"\n" in found else b"f'" + inside[2:-1] + b"'"
    if kind == "except_clause" and (bare := re.match(rb"except [\w.]+(, *[\w.]+)+:", found)):
        return bare[0].replace(b",", b"|")
    return None


def _blank(found: bytes) -> bytes:
    return re.sub(rb" (\r?\n)", rb"\\\1", re.sub(rb"[^\r\n]", b" ", found))
