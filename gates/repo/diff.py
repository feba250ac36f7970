"""Reads a change from git."""

import re
from collections.abc import Callable, Iterator

from gates.errors import LimitError
from gates.repo.change import ChangedFile, Hunk, SkippedFile
from gates.repo.history import Blob, History

MOST_CHANGED_BYTES = 100_000_000
# Whatever the user's own git settings say.
_PLAIN_DIFF = (
    *("-U0", "--inter-hunk-context=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv"),
    *("--diff-algorithm=histogram", "--ignore-cr-at-eol"),
)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def read_changed_files(
    history: History,
    base: str,
    head: str,
    *,
    is_source: Callable[[str], bool],
    max_files: int,
    max_file_bytes: int,
) -> tuple[list[ChangedFile], list[SkippedFile]]:
    """Only source files get their hunks."""
    pairs = list(_pairs(history, base, head))
    if len(pairs) > max_files:
        raise LimitError(
            f"The change touches {len(pairs):,} files, and the limit is {max_files:,}. "
            "Split it, or ask the operator to raise TESTWRIGHT_MAX_CHANGED_FILES."
        )
    skipped, readable = [], []
    for pair in pairs:
        blobs = [blob for blob in pair if blob]
        if reason := _unreadable(blobs, max_file_bytes):
            skipped.append(SkippedFile(path=printable(blobs[-1].path), reason=reason))
        else:
            readable.append(pair)
    wanted = [blob for pair in readable for blob in pair if blob]
    if sum(blob.size for blob in wanted) > MOST_CHANGED_BYTES:
        raise LimitError("The changed files hold more than 100 MB. Split the change.")
    contents = {blob.id: content for blob, content in history.contents(wanted)}
    files = []
    for old, new in readable:
        path = next(blob.path for blob in (new, old) if blob)
        after = contents[new.id] if new else None
        hunks = _hunks(history, old, new, after or b"") if new and is_source(path) else ()
        files.append(
            ChangedFile(
                path=path,
                old_path=old.path if old else None,
                before=contents[old.id] if old else None,
                after=after,
                hunks=hunks,
            )
        )
    return files, skipped


def printable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _pairs(history: History, base: str, head: str) -> Iterator[tuple[Blob | None, Blob | None]]:
    before, after = history.blobs(base), history.blobs(head)
    # Looking for files that were both moved and edited takes quadratic time, so it has a limit.
    listing = history.git("diff-tree", "-r", "-M", "-l1000", "-z", "--name-status", base, head)
    words = iter(listing.decode(errors="surrogateescape").split("\0")[:-1])
    for status in words:
        old = next(words)
        new = next(words) if status.startswith("R") else old
        yield before.get(old), after.get(new)


def _unreadable(blobs: list[Blob], max_bytes: int) -> str:
    if any(printable(blob.path) != blob.path for blob in blobs):
        return "its name is not UTF-8"
    if not all(blob.is_file for blob in blobs):
        return "it is a link or a submodule"
    if any(blob.size > max_bytes for blob in blobs):
        return f"it is larger than {max_bytes:,} bytes"
    return ""


def _hunks(history: History, old: Blob | None, new: Blob, after: bytes) -> tuple[Hunk, ...]:
    if old is None:
        count = after.count(b"\n") + (not after.endswith(b"\n"))
        return (Hunk(old_start=0, old_count=0, new_start=1, new_count=count),) if after else ()
    return tuple(
        Hunk(old_start=int(a), old_count=int(b or 1), new_start=int(c), new_count=int(d or 1))
        for a, b, c, d in _HUNK.findall(history.git("diff", *_PLAIN_DIFF, old.id, new.id))
    )
