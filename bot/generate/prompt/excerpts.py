"""Parts of files, chosen within a budget and printed with their gaps marked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.generate.prompt.codebase import Codebase, split_lines
from gates.repo.change import ChangedFile

_LONGEST_LINE = 400
_MOST_REMOVED_LINES = 80  # of one hunk
_MARGIN = 6  # characters that a line's number and mark take


def fenced(text: str) -> str:
    longest = max((len(run) for run in re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text.strip(chr(10))}\n{fence}"


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit].rstrip() + " […]"


class Excerpts:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._shown: dict[str, set[int]] = defaultdict(set)
        self.size = 0

    @property
    def paths(self) -> list[str]:
        return [path for path, lines in self._shown.items() if lines]

    def shows(self, path: str, line: int) -> bool:
        return line in self._shown.get(path, ())

    def add(self, path: str, first: int, last: int, *, up_to: int) -> bool:
        """These lines, and the headings that they stand under, if the total stays within bounds."""
        lines = self._codebase.lines(path)
        headings = {self._heading(path, d.first_line) for d in self._codebase.around(path, first)}
        wanted = {*range(max(first, 1), min(last, len(lines)) + 1), *headings}
        new = {line for line in wanted if not self.shows(path, line)}
        size = sum(min(len(lines[line - 1]), _LONGEST_LINE) + _MARGIN for line in new)
        if new and self.size + size > up_to:
            return False
        self._shown[path] |= new
        self.size += size
        return True

    def plain(self, path: str) -> str:
        lines = self._codebase.lines(path)
        return fenced("\n".join(lines[n - 1] if n else "…" for n in self._numbers(path)))

    def numbered(self, path: str, change: ChangedFile | None = None) -> str:
        """With `change`, it reads as a diff: + marks the new lines, and - the removed ones."""
        lines = self._codebase.lines(path)
        added = change.lines if change else frozenset()
        removed = self._removed(change) if change else {}
        printed = [f"-     {line}" for line in removed.get(0, ())]
        for number in self._numbers(path):
            if not number:
                printed.append("…")
                continue
            printed.append(f"{'+' if number in added else ' '}{number:>4} {lines[number - 1]}")
            printed += (f"-     {line}" for line in removed.get(number, ()))
        return fenced("\n".join(clipped(line.rstrip(), _LONGEST_LINE) for line in printed))

    def _heading(self, path: str, first_line: int) -> int:
        lines = self._codebase.lines(path)
        following = range(first_line, len(lines) + 1)
        return next((n for n in following if not lines[n - 1].lstrip().startswith("@")), first_line)

    def _numbers(self, path: str) -> Iterator[int]:
        """The lines to print, with 0 for each gap that holds more than blank lines."""
        lines, previous = self._codebase.lines(path), 0
        for number in sorted(self._shown[path]):
            if any(line.strip() for line in lines[previous : number - 1]):
                yield 0
            else:
                yield from range(previous + 1, number)
            yield number
            previous = number
        if any(line.strip() for line in lines[previous:]):
            yield 0

    def _removed(self, change: ChangedFile) -> dict[int, Iterable[str]]:
        """By the line of the head that they follow."""
        old = split_lines(self._codebase.decode(change.before or b""))
        removed: dict[int, Iterable[str]] = {}
        for hunk in change.hunks:
            lines = old[hunk.old_start - 1 :][: hunk.old_count]
            if len(lines) > _MOST_REMOVED_LINES:
                lines[_MOST_REMOVED_LINES:] = [f"[{len(lines) - _MOST_REMOVED_LINES} more lines]"]
            if lines:
                removed[hunk.new_start - (1 if hunk.new_count else 0)] = lines
        return removed
