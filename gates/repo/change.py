"""What a pull request changes, from its merge base."""

from gates.values import Frozen

_MOST_UNDONE = 40


class Hunk(Frozen):
    """A run of changed lines without context. With a count of 0, start is the line before."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int

    @property
    def new_lines(self) -> range:
        return range(self.new_start, self.new_start + self.new_count)


class ChangedFile(Frozen):
    path: str
    old_path: str | None  # None for a new file
    before: bytes | None
    after: bytes | None  # None for a deleted file
    hunks: tuple[Hunk, ...] = ()

    @property
    def lines(self) -> frozenset[int]:
        """The lines of the head that were added or rewritten."""
        return frozenset(line for hunk in self.hunks for line in hunk.new_lines)

    @property
    def hunks_to_undo(self) -> tuple[Hunk, ...]:
        """Spread evenly. Each costs an analysis of the whole file, and few are ever planted."""
        return self.hunks[:: 1 + len(self.hunks) // _MOST_UNDONE]

    @property
    def edits(self) -> list[tuple[list[bytes], list[bytes]]]:
        """The lines that each hunk removes and adds, wherever in the file it stands."""
        old, new = ((content or b"").split(b"\n") for content in (self.before, self.after))
        return [
            (
                old[hunk.old_start - 1 : hunk.old_start - 1 + hunk.old_count],
                new[hunk.new_start - 1 : hunk.new_start - 1 + hunk.new_count],
            )
            for hunk in self.hunks
        ]


class SkippedFile(Frozen):
    path: str
    reason: str


class Change(Frozen):
    base: str  # the merge base
    head: str
    uncommitted: bool = False  # the files are those of the working tree, on top of `head`
    files: tuple[ChangedFile, ...]
    skipped: tuple[SkippedFile, ...] = ()
