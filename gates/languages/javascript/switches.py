"""Compiles planted bugs into a source file: a function gets a copy of its body for each."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from gates.contract.mutants import Mutant, MutantKind
from gates.languages.javascript.instrument import PRESENT, Wrapping, hit
from gates.languages.javascript.statements import is_directive
from gates.languages.javascript.tree import FUNCTIONS, Node, Source, parse


@lru_cache(maxsize=256)
def switchable_in(content: bytes, mutant: Mutant) -> Node | None:
    """The innermost function body that holds the whole bug, if it can be copied."""
    source = parse(content, mutant.path)
    start, end = _span(source, content, mutant)
    holding = [
        body
        for function in _functions(content, mutant.path)
        if (body := function.field("body"))
        for margin in [body.kind == "statement_block"]
        if body.start + margin <= start and end <= body.end - margin
    ]
    if not holding or mutant.at_import:
        return None
    body = holding[-1]
    # Each of these has to stand directly in the function's own body.
    if re.search(r"\bsuper\s*\(", body.text) or any(map(is_directive, body.parts)):
        return None
    if mutant.kind is MutantKind.UNDO:  # Whole lines may close a block, and open another.
        copy = parse(
            source.encode(f"async()=>{_with_bug(source, content, body, mutant)}"), source.path
        )
        if copy.error or len(copy.root.parts) != 1:
            return None
    return body


def switches(content: bytes, path: str, bugs: Mapping[int, Mutant]) -> tuple[Wrapping, ...]:
    """`bugs` are one file's, each under the number that switches it on."""
    copies: dict[Node, list[tuple[str, str]]] = {}
    for number, mutant in bugs.items():
        if body := switchable_in(content, mutant):
            copy = _with_bug(parse(content, mutant.path), content, body, mutant)
            copies.setdefault(body, []).append((f"{PRESENT}&&__testwright.bug==={number}", copy))
    switched = (_wrapping(path, body, own) for body, own in copies.items())
    return (*switched, *_branches(content, path))


def entry_mark(body: Node) -> int:
    """What a switched body reports. Its line would not do: `const f = () =>` reports that too."""
    return -body.start


def _branches(content: bytes, path: str) -> Iterator[Wrapping]:
    """Makes `known ?? work()` report when it does the work, as an `if` would."""
    for node in parse(content, path).root.walk():
        is_lazy = node.field_text("operator").removesuffix("=") in ("??", "||", "&&")
        fields = ["consequence"] if node.kind == "ternary_expression" else ["right"] * is_lazy
        for branch in filter(None, map(node.field, fields)):
            yield branch.start, branch.end, f"({hit(path, -branch.start)},", ")"


def _wrapping(path: str, body: Node, copies: list[tuple[str, str]]) -> Wrapping:
    entered = hit(path, entry_mark(body))
    if body.kind == "statement_block":
        choices = "".join(f"if({is_on}){copy}else " for is_on, copy in copies)
        return body.start, body.end, f"{{{entered};{choices}", "}"
    choices = "".join(f"{is_on}?({copy}):" for is_on, copy in copies)
    return body.start, body.end, f"({entered},{choices}(", "))"


@lru_cache(maxsize=16)
def _functions(content: bytes, path: str) -> list[Node]:
    return [node for node in parse(content, path).root.walk() if node.kind in FUNCTIONS]


def _span(source: Source, content: bytes, mutant: Mutant) -> tuple[int, int]:
    """In characters, where the mutant counts bytes."""
    start, end = (len(content[:at].decode(source.encoding)) for at in (mutant.start, mutant.end))
    return start, end


def _with_bug(source: Source, content: bytes, body: Node, mutant: Mutant) -> str:
    start, end = _span(source, content, mutant)
    replacement = mutant.replacement.decode(source.encoding)
    return source.text[body.start : start] + replacement + source.text[end : body.end]
