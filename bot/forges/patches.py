"""What a unified diff makes of a file, since a forge's suggestion is made from the content."""

import re
from collections.abc import Callable

from gates.values import TestFile

_FILE = re.compile(r"^--- a/(.+?)\t?\n\+\+\+ b/\1\t?\n", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@.*\n", re.MULTILINE)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def patched_file(patch: str, read: Callable[[str], bytes | None]) -> TestFile | None:
    """None unless the patch edits one existing file, and fits it exactly."""
    named = _FILE.search(patch)
    if not named or _HUNK.search(patch, 0, named.start()) or (content := read(named[1])) is None:
        return None
    old, new, taken = _LINE.findall(content), [], 0
    _, *parts = _HUNK.split(patch[named.end() :])
    for first, count, hunk in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = _LINE.findall(hunk.encode(errors="replace"))
        before = [line[1:] for line in lines if line[:1] in b" -"]
        start = int(first) - bool(before)
        # The header of another file makes a hunk longer than it claims to be.
        is_whole = len(before) == int(count or 1) and all(line[:1] in b" -+" for line in lines)
        if not is_whole or start < taken or old[start : start + len(before)] != before:
            return None
        new += [*old[taken:start], *(line[1:] for line in lines if line[:1] in b" +")]
        taken = start + len(before)
    return TestFile(path=named[1], content=b"".join([*new, *old[taken:]]))
