"""The differences between two texts that are not in git."""

from difflib import SequenceMatcher


def line_edits(before: bytes, after: bytes) -> list[tuple[int, int, bytes]]:
    """Each replaced slice of the old lines, which is empty for an insertion, and its new text."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(a, b, b"".join(new[c:d])) for kind, a, b, c, d in steps if kind != "equal"]
