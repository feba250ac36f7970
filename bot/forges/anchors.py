"""Where on a pull request's diff a remark or a native suggestion can sit."""

import re
from dataclasses import dataclass

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_MOST_LINES_REPLACED = 200
# Older GitLab versions obey such a line even in a fence.
_QUICK_ACTION = re.compile(r"^/\w", re.MULTILINE)


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_path: str
    # For each hunk, the head's lines that it shows, with their numbers on the base unless added.
    hunks: tuple[dict[int, int | None], ...]

    @property
    def lines(self) -> dict[int, int | None]:
        return {new: old for hunk in self.hunks for new, old in hunk.items()}


@dataclass(frozen=True)
class Replacement:
    first: int
    last: int
    text: str


def parse_diff(path: str, old_path: str, patch: str) -> FileDiff:
    hunks: list[dict[int, int | None]] = []
    old = new = 0
    for line in patch.split("\n"):
        if header := _HUNK.match(line):
            old, new = int(header[1]), int(header[2])
            hunks.append({})
        elif hunks and line.startswith((" ", "+", "-")):
            if line[0] != "-":
                hunks[-1][new] = old if line[0] == " " else None
                new += 1
            old += line[0] != "+"
    return FileDiff(path, old_path, tuple(hunks))


def replacements(before: bytes, after: bytes) -> list[Replacement]:
    """Ways to turn one into the other by replacing a single run of lines.

    There are none where a forge might not keep the bytes: it rewrites line ends and encodings.
    """
    if b"\r" in before + after or not (before.endswith(b"\n") and after.endswith(b"\n")):
        return []
    try:
        old, new = (content.decode().split("\n")[:-1] for content in (before, after))
    except UnicodeDecodeError:
        return []
    if old == new:
        return []
    top = _shared_start(old, new)
    bottom = _shared_start(old[top:][::-1], new[top:][::-1])
    # A suggestion must replace something, so a pure insertion takes in a neighbouring line.
    is_insertion = top + bottom == len(old)
    kept = [(top - 1, bottom), (top, bottom - 1)] if is_insertion else [(top, bottom)]
    found = [
        Replacement(above + 1, len(old) - below, "\n".join(new[above : len(new) - below]))
        for above, below in kept
        if min(above, below) >= 0 and len(old) - above - below <= _MOST_LINES_REPLACED
    ]
    # An empty suggestion could mean one blank line, or none.
    return [
        change for change in found if change.text.strip() and not _QUICK_ACTION.search(change.text)
    ]


def with_suggestion(body: str, text: str, options: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{body}\n\n{fence}suggestion{options}\n{text}\n{fence}"


def _shared_start(old: list[str], new: list[str]) -> int:
    shortest = min(len(old), len(new))
    return next((place for place in range(shortest) if old[place] != new[place]), shortest)
