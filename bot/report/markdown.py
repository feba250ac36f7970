"""Markdown in which text from a change or a model stays text, on every forge.

Forges act on mentions, references and links anywhere but in code, and escapes do not reliably
stop them. So each word that is not plainly harmless is set as code.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

_HARMLESS = re.compile(r"(?:[^\W_]|[-'’.,+=/\"()“”–—→…·]|(?<=\d)%(?!\w))*")
_ACTS_ANYWAY = re.compile(r"^/|www\.|gh-\d", re.IGNORECASE)
_WORD = re.compile(r"""(["'(]*)(.*?)([.,;:?!"']*\)?[.,;:?!]*)""")
_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")
_LONGEST_WORD = 200


def text(untrusted: str) -> str:
    """On one line, with no formatting."""
    return _joined(_words(_one_line(untrusted)))


def prose(untrusted: str) -> str:
    """As `text`, but backticks mark code."""
    pieces = _SPAN.split(_one_line(untrusted))
    parts = list(_words(pieces[0]))
    for span, following in zip(pieces[2::3], pieces[3::3], strict=True):
        parts += [(True, span.strip() or span), *_words(following)]
    return _joined(parts)


def code(untrusted: str) -> str:
    content = _visible(untrusted).replace("\n", " ").replace("\t", " ")
    if not content.strip():
        return ""
    ticks = "`" * (_longest_run(content) + 1)
    padding = " " if {content[0], content[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{content}{padding}{ticks}"


def block(untrusted: str, language: str = "") -> str:
    # Older GitLab versions take a line that starts with a slash for a command, even in a fence.
    content = re.sub(r"(?m)^/", " /", _visible(untrusted).rstrip("\n"))
    fence = "`" * max(3, _longest_run(content) + 1)
    return f"{fence}{re.sub(r'[^a-z]', '', language)}\n{content}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, cells))} |" for cells in lines)


def details(summary: str, body: str, *, code: str = "", after: str = "") -> str:
    """A folded section. `summary` and `after` are our own words, and `code` may be anyone's."""
    quoted = f"<code>{html.escape(_one_line(code))}</code>" if code else ""
    title = " ".join(filter(None, [html.escape(summary), quoted, html.escape(after)]))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def clip(untrusted: str, characters: int) -> str:
    """Clip first and escape afterwards, or the cut may fall inside a fence."""
    return untrusted if len(untrusted) <= characters else f"{untrusted[: max(characters - 1, 0)]}…"


def is_shown_exactly(content: str) -> bool:
    return _visible(content) == content


def _visible(untrusted: str) -> str:
    """GitLab deletes carriage returns before it parses, which could join backticks."""
    return "".join(map(_shown, untrusted.replace("\r\n", "\n").replace("\r", "\n")))


def _shown(character: str) -> str:
    hides = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    return ascii(character)[1:-1] if hides and character not in "\n\t" else character


def _one_line(untrusted: str) -> str:
    return re.sub(r"\s*[\n\t]\s*", " ", _visible(untrusted)).strip()


def _longest_run(content: str) -> int:
    return max(map(len, re.findall("`+", content)), default=0)


def _words(line: str) -> Iterator[tuple[bool, str]]:
    """Pieces of the line, each with whether it must be code."""
    for word in re.split(r"(\s+)", line):
        if word.isspace():
            yield False, " "
            continue
        parts = _WORD.fullmatch(word) if len(word) <= _LONGEST_WORD else None
        opening, core, closing = parts.groups() if parts else ("", word, "")
        if closing.count(")") and core.count("(") > core.count(")"):
            inside, bracket, closing = closing.partition(")")
            core += inside + bracket
        acts = not parts or not _HARMLESS.fullmatch(core) or bool(_ACTS_ANYWAY.search(core))
        yield from ((False, opening), (acts, core), (False, closing))


def _joined(parts: Iterable[tuple[bool, str]]) -> str:
    pieces = []
    for is_code, run in groupby((part for part in parts if part[1]), key=lambda part: part[0]):
        content = "".join(piece for _, piece in run)
        pieces.append((code(content) or " ") if is_code else content)
    return _OPENS_A_BLOCK.sub(r"\1\\\2", "".join(pieces).strip())


def _cell(markdown: str) -> str:
    # Parsers disagree on a backslash before a pipe, and a split cell would leave its code span.
    return markdown.replace("\\|", "\\ |").replace("|", "\\|")
