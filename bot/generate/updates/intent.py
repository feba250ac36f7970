"""What a change says it means to do, and whether some quoted words really say it."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gates.contract.language import Role
from gates.existing.parts import split_lines, text_of, words
from gates.languages.registry import classify
from gates.repo.change import ChangedFile, Hunk

_PROSE_FILE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(change(s|log)|news|history|readme)$")
# A quotation may run over several lines of a comment or of a diff.
_GAP = r"[\s#*/+>-]+"
_NOT_FOUND = re.compile(r"(?:module '[\w.]+' has no attribute|cannot import name) '(\w+)'")


@dataclass(frozen=True)
class Intent:
    title: str
    description: str
    changed: tuple[ChangedFile, ...]

    @property
    def files(self) -> list[ChangedFile]:
        """The changed code, and then the changed documents."""
        code = [f for f in self.changed if (classify(f.path) or (None, None))[1] is Role.SOURCE]
        prose = (f for f in self.changed if not classify(f.path) and _PROSE_FILE.search(f.path))
        return [*code, *prose]

    @property
    def dropped_names(self) -> set[str]:
        removed, added = self._words()
        return removed - added

    def _words(self) -> tuple[set[str], set[str]]:
        code = [file for file in self.files if classify(file.path)]
        removed = {word for f in code for word in words(f"{f.old_path} {_lines(f, '-')}")}
        return removed, {word for f in code for word in words(f"{f.path} {_lines(f, '+')}")}

    def fault_in(
        self, quote: str, source: str, *, changes_expectation: bool, failures: Sequence[str] = ()
    ) -> str:
        """Why the quotation cannot justify an update of a test. Empty if it can."""
        said = quote.split()
        if (len(said) < 2 and quote.strip() != self.title.strip()) or not said:
            return "It quotes too little to justify an update."
        pattern = re.compile(_GAP.join(map(re.escape, said)), re.IGNORECASE)
        if source != "diff":
            text = self.title if source == "title" else self.description
            return "" if pattern.search(text) else f"The quoted words are not in the {source}."
        if any(_adds_as_prose(file, pattern) for file in self.files):
            return ""
        if not any(
            pattern.search(_lines(f, sign)) for f in self.files for sign in ("+", "-", "+-")
        ):
            return "The quoted words are not in the lines that the diff changes."
        # Every accidental break is in the diff too, so code cannot vouch for its own result.
        removed, added = self._words()
        moved = removed.intersection(_NOT_FOUND.findall("\n".join(failures)))
        if changes_expectation or words(quote).isdisjoint(moved | (removed ^ added)):
            return (
                "It quotes only code, which justifies following a renamed or dropped name but "
                "never a new result."
            )
        return ""


def diff_of(file: ChangedFile, context: int) -> Iterator[str]:
    old, new = (split_lines(text_of(content)) for content in (file.before, file.after))
    paths = file.old_path or "/dev/null", file.path if file.after is not None else "/dev/null"
    return (line.rstrip("\r\n") for line in difflib.unified_diff(old, new, *paths, n=context))


def _lines(file: ChangedFile, signs: str) -> str:
    return "\n".join(line[1:] for line in list(diff_of(file, 0))[2:] if line[0] in signs)


def _adds_as_prose(file: ChangedFile, pattern: re.Pattern[str]) -> bool:
    """In code, words are a comment or a docstring if scrambling them changes no statement."""
    text = text_of(file.after)
    if len(pattern.findall(text)) <= len(pattern.findall(text_of(file.before))):
        return False
    if not (known := classify(file.path)):
        return True
    syntax, count = known[0].syntax, text.count("\n") + 1
    scrambled = pattern.sub(lambda found: re.sub(r"\w", "q", found[0]), text)
    after = scrambled.encode(errors="surrogateescape")
    try:
        syntax.decode(after)
    except ValueError:
        return False
    whole = Hunk(old_start=1, old_count=count, new_start=1, new_count=count)
    edit = file.model_copy(update={"before": file.after, "after": after, "hunks": (whole,)})
    return scrambled != text and not syntax.changed_statements(edit)
