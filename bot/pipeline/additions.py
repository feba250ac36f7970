"""The last check on what may be pushed: added lines in our own test files, and nothing else."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from bot.values.proposal import Insertion, ProposedFile
from gates.baseline.package import InstalledPackage
from gates.contract.language import Role
from gates.repo.generated import is_generated
from gates.sandbox.output import is_inside
from gates.values import TestFile

MOST_ADDED_BYTES = 200_000
# They can make code read differently from how it runs.
INVISIBLE = re.compile("[\u202a-\u202e\u2066-\u2069\u200e\u200f\u061c\x00\x1b]")


class UnsafeFileError(Exception):
    pass


def check_place(package: InstalledPackage, path: str) -> None:
    workspace = package.workspace
    before = workspace.read(path)
    place = workspace.pristine / path
    if (
        not is_inside(path)
        or package.syntax.role(path) is not Role.TEST
        or place.resolve() != place
        or (before is None and (place.exists() or path.startswith(workspace.absent)))
    ):
        raise UnsafeFileError(f"`{path}` is not a place where a test may be written")
    if is_generated(path, before or b"", workspace):
        raise UnsafeFileError(f"`{path}` is generated or vendored")


def as_addition(package: InstalledPackage, file: TestFile) -> ProposedFile:
    check_place(package, file.path)
    before = package.workspace.read(file.path)
    if len(file.content) - len(before or b"") > MOST_ADDED_BYTES:
        raise UnsafeFileError("it adds more than 200 kB")
    try:
        old, new = (_lines(package.syntax.decode(data)) for data in (before or b"", file.content))
    except ValueError as error:
        raise UnsafeFileError(f"it does not parse: {error}") from None
    insertions = _insertions(old, new)
    if any(INVISIBLE.search(insertion.text) for insertion in insertions):
        raise UnsafeFileError("it holds invisible control characters; write them as escapes")
    return ProposedFile(
        path=file.path, content=file.content, is_new=before is None, insertions=insertions
    )


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _insertions(old: list[str], new: list[str]) -> tuple[Insertion, ...]:
    if old and not old[-1].endswith("\n"):
        old = [*old[:-1], old[-1] + ("\r\n" if old[0].endswith("\r\n") else "\n")]
        new = (
            new
            if new[-1].endswith("\n")
            else [*new[:-1], new[-1] + old[-1][len(old[-1].rstrip("\r\n")) :]]
        )
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    if all(kind in ("equal", "insert") for kind, *_ in edits):
        added = [
            (at, line)
            for kind, at, _, start, end in edits
            if kind == "insert"
            for line in new[start:end]
        ]
    else:
        added = list(_skipped_over(old, new))
    runs = [(at, [line for _, line in run]) for at, run in groupby(added, lambda pair: pair[0])]
    insertions: list[Insertion] = []
    for number, (at, lines) in enumerate(runs):
        first = insertions[-1].after_line + 1 if insertions else 0
        last = runs[number + 1][0] - 1 if number + 1 < len(runs) else len(old)
        insertions.append(_at_a_seam(old, at, lines, range(first, last + 1)))
    return tuple(insertions)


def _at_a_seam(old: list[str], at: int, lines: list[str], room: range) -> Insertion:
    """A test that ends as its neighbour does can be shown in several ways. One reads as a whole."""
    ways = [(at, lines)]
    place, run = at, lines
    while place + 1 in room and run[0] == old[place]:
        place, run = place + 1, [*run[1:], run[0]]
        ways.append((place, run))
    place, run = at, lines
    while place - 1 in room and run[-1] == old[place - 1]:
        place, run = place - 1, [run[-1], *run[:-1]]
        ways.append((place, run))
    place, run = min(ways, key=lambda way: _raggedness(way[1]))
    return Insertion(after_line=place, text="".join(run))


def _raggedness(lines: Sequence[str]) -> tuple[bool, int]:
    """A whole test has its blank lines at one end, and begins at the outermost margin."""
    first = next((line for line in lines if not line.isspace()), "")
    return lines[0].isspace() == lines[-1].isspace(), len(first) - len(first.lstrip())


def _skipped_over(old: list[str], new: list[str]) -> Iterator[tuple[int, str]]:
    """difflib can see a rewrite where there are only insertions among repeated lines."""
    at = 0
    for line in new:
        if at < len(old) and line == old[at]:
            at += 1
        else:
            yield at, line
    if at < len(old):
        raise UnsafeFileError("it would change existing lines")


def patch_of(files: Sequence[tuple[bytes | None, TestFile]]) -> bytes:
    """For `git apply`, from each file's old content and its new one."""
    parts = []
    for before, file in files:
        path = file.path.encode()
        end = b"\t" if b" " in path else b""
        parts.append(b"diff --git a/%s b/%s\n" % (path, path))
        parts += [b"new file mode 100644\n"] if before is None else []
        old, new = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (before or b"", file.content))
        source = b"/dev/null" if before is None else b"a/" + path + end
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, source, b"b/" + path + end):
            parts.append(
                line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            )
    return b"".join(parts)
