"""Puts new text in place of a test's, and checks that nothing else in its file changes."""

from collections.abc import Mapping

from gates.existing.parts import Parts, import_lines, split_lines
from gates.values import IMPORTS

MOST_ADDED_CHARACTERS = 2_000


def edited(parts: Parts, texts: Mapping[str, str]) -> Parts:
    """`texts` has the new text of some parts, by name."""
    lines = list(parts.lines)
    for name in sorted(texts, key=lambda name: -parts.spans[name].start):
        span = parts.spans[name]
        first, last = lines[span.start - 1], lines[span.stop - 2]
        text = texts[name].replace("\n", "\r\n" if first.endswith("\r\n") else "\n")
        lines[span.start - 1 : span.stop - 1] = [text + last[len(last.rstrip("\r\n")) :]]
    return Parts(parts.syntax, parts.path, "".join(lines).encode(errors="surrogateescape"))


def fault_in(old: Parts, name: str, text: str) -> str:
    """Why this text may not stand in for the part, as far as that shows without a run."""
    before, new = old.text(name), edited(old, {name: text})
    if text == before:
        return "It changes nothing."
    if len(text) - len(before) > MOST_ADDED_CHARACTERS:
        return "It is a rewrite, and not a small edit."
    if new.error:
        return f"The file no longer parses: {new.error}"
    others = [other for other in old.spans if other != name]
    if (
        list(new.spans) != list(old.spans)
        or new.text(name) != text
        or any(new.text(other) != old.text(other) for other in others)
        or _escapes(name, before, text)
    ):
        return "It adds, removes or renames a test, or changes code outside this one."
    uses = [{use.kind for use in each.syntax.outside_uses(each.file)} for each in (old, new)]
    if begun := uses[1] - uses[0]:
        return f"It starts to use {min(begun)}."
    if name == IMPORTS:
        return ""
    was, now = old.tests[name], new.tests[name]
    if now.flaw and now.flaw != was.flaw:
        return now.flaw
    if len(now.expectations) < len(was.expectations):
        return "It drops an assertion or a case. Update each one, and keep them all."
    if now.checks_only_type and not was.checks_only_type:
        return "It checks only a type, where it checked a value."
    return ""


def _escapes(name: str, before: str, after: str) -> bool:
    """Whether code that is no part of it could hide on its lines."""
    if name == IMPORTS:
        return _beside_imports(before) != _beside_imports(after)
    closing = before.rpartition("\n")[2]
    ends_a_call = closing.strip() in ("})", "});")
    return ends_a_call and after.rpartition("\n")[2] != closing


def _beside_imports(text: str) -> list[str]:
    imports = import_lines(text)
    lines = enumerate(split_lines(text), 1)
    return [line.rstrip() for number, line in lines if number not in imports and line.strip()]
