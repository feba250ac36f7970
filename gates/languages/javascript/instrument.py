"""Source that reports on itself. Done before any compiler sees it, so no source map is needed."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from gates.languages.javascript.assertions import assertions
from gates.languages.javascript.inspection import witness
from gates.languages.javascript.modules import exports, is_es_module, local_exports
from gates.languages.javascript.required_lines import mark_of, required_nodes
from gates.languages.javascript.statements import (
    BLOCKS,
    FIELDS,
    is_directive,
    is_statement,
    is_step,
)
from gates.languages.javascript.suites import blocks
from gates.languages.javascript.tree import FUNCTIONS, Edit, Node, Source, is_typescript, parse

# A process that a test starts loads the same source without the probe.
PRESENT = 'typeof __testwright=="object"'
_LEADING_COMMENTS = re.compile(rb"(\xef\xbb\xbf)?(#![^\n]*\n)?(\s*/\*.*?\*/)?", re.S)
LOADED = 0  # the line that a source file reports once it has loaded

Wrapping = tuple[int, int, str, str]


@lru_cache(maxsize=64)
def covered_source(content: bytes, path: str, switches: tuple[Wrapping, ...] = ()) -> bytes:
    source = parse(content, path)
    steps = [node for node in source.root.walk() if is_step(node) and node.children]
    named = ",".join(local_exports(source))
    exposed = f'function(){{return [typeof module=="object"&&module.exports,{{{named}}}]}}'
    ending = f"\n;{hit(path, LOADED)}&&__testwright.exposes({json.dumps(path)},{exposed});\n"
    reports = (wrapping for step in steps for wrapping in _report(path, step))
    covered = _wrapped(source, [*switches, *reports])
    return unchecked(covered + ending.encode(), path)


@lru_cache(maxsize=64)
def prepared_test(content: bytes, path: str, *, cover: bool) -> bytes:
    """Only assertions report their line, so that none is taken to have run because its line did."""
    source = parse(content, path)
    steps = {witness(found) for found in assertions(source)} if cover else set()
    wrappings = [wrapping for step in steps if is_step(step) for wrapping in _report(path, step)]
    wrappings += [_marked(path, node) for node in required_nodes(source)] if cover else []
    # One test's `only` must not cost the others their run.
    focused = [block.call for block in blocks(source) if "only" in block.modifiers]
    edits = [
        Edit(call.start + mark.start(1), call.start + mark.end(1), "")
        for call in focused
        if (mark := re.match(r"\w+(\.only)\b", call.text) or re.match(r"(f)(it|desc)", call.text))
    ]
    return unchecked(_wrapped(source, wrappings, edits), path)


@lru_cache(maxsize=16)
def distorted_source(content: bytes, path: str) -> bytes:
    source = parse(content, path)
    wrappings = []
    for node in source.root.find("return_statement", "throw_statement", "arrow_function"):
        value = node.field("body") or next(iter(node.parts), None)
        if value and value.kind != "statement_block":
            hook = "thrown" if node.kind == "throw_statement" else "returned"
            through = f" ({PRESENT}?__testwright.{hook}:function(v){{return v}})(("
            wrappings.append((value.start, value.end, through, "))"))
    return unchecked(_wrapped(source, wrappings), path)


def with_missing_names(base: bytes | None, head: bytes, path: str) -> bytes:
    """The base's module, with the head's new exports undefined: importing one is then no error."""
    new, old = parse(head, path), parse(base or b"", path)
    if not is_es_module(new):
        return base or b""
    has_star = re.search(r"export\s*\*\s*from", old.text)
    missing = [] if has_star else [name for name in exports(new) if name not in exports(old)]
    listed = ",".join(f"__missing as {name}" for name in missing)
    return unchecked((base or b"") + f"\n;var __missing;export {{{listed}}};\n".encode(), path)


def unchecked(content: bytes, path: str) -> bytes:
    """A type error must not keep a planted bug, or a test on the base, from running."""
    lead = _LEADING_COMMENTS.match(content)
    if not is_typescript(path) or not lead:
        return content
    # After a first comment, where Jest looks for its own settings.
    return content[: lead.end()] + b"// @ts-nocheck\n" + content[lead.end() :]


def hit(path: str, line: int) -> str:
    return f"{PRESENT}&&__testwright.hit({json.dumps(path, ensure_ascii=False)},{line})"


def _marked(path: str, node: Node) -> Wrapping:
    # A factory given to `jest.mock` may name no variable but the standard globals.
    probe = "globalThis.__testwright"
    mark = f"{probe}&&{probe}.ran({json.dumps(path, ensure_ascii=False)},{mark_of(node)})"
    if is_statement(node):
        return _before(node, mark)
    return node.start, node.end, f"({mark},", ")"


def _before(statement: Node, report: str) -> Wrapping:
    if _calls_super(statement):
        # Older TypeScript wants the call of `super` to come first.
        return statement.start, statement.end, "", f";{report};"
    if statement.parent_kind in BLOCKS:
        return statement.start, statement.end, f"{report};", ""
    return statement.start, statement.end, f"{{{report};", "}"


def _report(path: str, step: Node) -> Iterator[Wrapping]:
    report = hit(path, step.line)
    inner = step.field("value" if step.kind in FIELDS else "body")
    if step.kind not in FUNCTIONS | FIELDS:
        yield _before(step, report)
    elif inner and inner.kind != "statement_block":
        yield inner.start, inner.end, f"({report},", ")"
    elif inner:
        opening = list(takewhile(lambda n: is_directive(n) or _calls_super(n), inner.parts))
        place = opening[-1].end if opening else inner.start + 1
        yield place, inner.end, f";{report};", ""


def _calls_super(statement: Node) -> bool:
    return statement.kind == "expression_statement" and statement.text.startswith("super(")


def _wrapped(source: Source, wrappings: list[Wrapping], others: Sequence[Edit] = ()) -> bytes:
    """Where several meet, inner ones close first and outer ones open first."""
    outer_first = sorted(wrappings, key=lambda wrapping: (wrapping[0], -wrapping[1]))
    closings = [Edit(end, end, text) for _, end, _, text in reversed(outer_first)]
    openings = [Edit(start, start, text) for start, _, text, _ in outer_first]
    return source.edited([*closings, *openings, *others])
