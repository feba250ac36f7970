"""Finding a command in a comment."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal

from gates.values import Frozen

Name = Literal["approve", "updates", "generate", "reject", "answer"]
Mistake = Literal["spelling", "numbers", "several"]

_NAMES: dict[str, Name] = {
    "/approve-tests": "approve",
    "/generate-tests": "generate",
    "/reject-tests": "reject",
    "/intended": "answer",
    "/bug": "answer",
}
_MAX_TEXT = 4000
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,}|>{3,}(?=\s*$))")
_QUOTING_TAG = re.compile(r"<(/?)(?:pre|code|blockquote)\b|(<!--)|-->", re.IGNORECASE)
_INLINE_CODE = re.compile(r"`[^`]*`")
# Some mail programs put the earlier message below such a line, without marking it as a quote.
_EARLIER_MAIL = re.compile(r"-+ ?(?:original|forwarded) message ?-+|from: .*@", re.IGNORECASE)
_NUMBERS = re.compile(r"(?:#?[0-9]{1,4}(?:[\s,]+|$))*")


class CommentCommand(Frozen):
    name: Name
    numbers: tuple[int, ...] = ()  # of the tests to approve; none means all
    intended: tuple[int, ...] = ()  # the numbers of findings, for an answer
    bugs: tuple[int, ...] = ()
    text: str = ""  # the guidance, or the reason
    mistake: Mistake | None = None  # a near miss, which earns a hint and does nothing


def read_command(body: str) -> CommentCommand | None:
    lines = re.split(r"\r\n?|\n", body.strip())
    found = [command for place in _own_lines(lines) if (command := _read(lines, place))]
    meant = [command for command in found if not command.mistake] or found
    if len({(command.name, command.numbers) for command in meant}) > 1:
        return CommentCommand(name=meant[0].name, mistake="several")
    if meant and meant[0].name == "answer":
        return _answers_together(found)
    return meant[0] if meant else None


def _answers_together(found: list[CommentCommand]) -> CommentCommand:
    """One comment may answer several findings, but none in two ways."""
    answers = [command for command in found if command.name == "answer"]
    if mistaken := next((command for command in answers if command.mistake), None):
        return mistaken
    intended = {number for command in answers for number in command.intended}
    bugs = {number for command in answers for number in command.bugs}
    if intended & bugs:
        return CommentCommand(name="answer", mistake="several")
    return CommentCommand(name="answer", intended=tuple(sorted(intended)), bugs=tuple(sorted(bugs)))


def _own_lines(lines: list[str]) -> Iterator[int]:
    """The places of the lines that the writer says, and does not merely show."""
    fence, depth, in_span = "", 0, False
    for place, line in enumerate(lines):
        bare = line.strip()
        if fence:
            if bare.startswith(fence) and not bare.strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif _EARLIER_MAIL.match(bare):
            return
        elif not bare.startswith(">"):
            if not (depth or in_span or line.expandtabs(4).startswith("    ")):
                yield place
            in_span = bool(bare) and in_span != (bare.count("`") % 2 == 1)
            for tag in _QUOTING_TAG.finditer(_INLINE_CODE.sub("", bare)):
                depth = depth + 1 if tag[2] or tag[1] == "" else max(0, depth - 1)


def _read(lines: list[str], place: int) -> CommentCommand | None:
    words = lines[place].split()
    if not words:
        return None
    name = _NAMES.get(words[0].lower())
    if not name:
        return _near_miss(words)
    rest = " ".join(words[1:])
    if name in ("generate", "reject"):
        return CommentCommand(
            name=name, text="\n".join([rest, *lines[place + 1 :]]).strip()[:_MAX_TEXT]
        )
    if name == "approve" and rest.lower() == "updates":
        return CommentCommand(name="updates")
    if not _NUMBERS.fullmatch(rest) or (name == "answer" and not rest):
        return CommentCommand(name=name, mistake="numbers")
    numbers = tuple(sorted(set(map(int, re.findall(r"\d+", rest)))))
    if name == "approve":
        return CommentCommand(name=name, numbers=numbers)
    if words[0].lower() == "/bug":
        return CommentCommand(name=name, bugs=numbers)
    return CommentCommand(name=name, intended=numbers)


def _near_miss(words: list[str]) -> CommentCommand | None:
    """Other bots' commands, such as `/approve` and `/retest`, are left alone."""
    first = words[0].lower()
    if len(words) == 1 and first.endswith("-tests") and f"/{first}" in _NAMES:
        return CommentCommand(name=_NAMES[f"/{first}"], mistake="spelling")
    if first[0] not in "/\\":
        return None
    for attempt in (first, "-".join(words[:2]).lower()):
        for close in get_close_matches(attempt[:40], _NAMES, n=1, cutoff=0.85):
            return CommentCommand(name=_NAMES[close], mistake="spelling")
    return None
