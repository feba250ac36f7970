"""Where a report is shown, and how much room it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bot.report import markdown

Item = TypeVar("Item")


@dataclass(frozen=True)
class Display:
    terminal: bool = False  # no HTML, so nothing folds
    items: int = 50  # the most in one list
    characters: int = 4000  # the most in one text or reproduction

    def fold(self, summary: str, body: str) -> str:
        if not body:
            return ""
        return f"**{summary}**\n\n{body}" if self.terminal else markdown.details(summary, body)

    def prose(self, untrusted: str) -> str:
        return markdown.prose(markdown.clip(untrusted, self.characters))

    def code(self, untrusted: str) -> str:
        return markdown.code(markdown.clip(untrusted, min(self.characters, 300)))

    def block(self, untrusted: str, path: str | None = None) -> str:
        return markdown.block(markdown.clip(untrusted, self.characters), language_of(path or ""))

    def place(self, path: str | None, line: int | None) -> str:
        return self.code(f"{path}:{line}" if line else path) if path else ""

    def listing(self, items: Sequence[Item], line_for: Callable[[Item], str]) -> str:
        lines = [line_for(item) for item in items[: self.items]]
        if lines and len(items) > len(lines):
            lines.append(f"and {len(items) - len(lines)} more")
        return markdown.bullets(lines)


def language_of(path: str) -> str:
    """Forges and terminals know languages by their file extensions too."""
    return path.rpartition(".")[2][:8] if "." in path else ""
