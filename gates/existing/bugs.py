"""Bugs planted in the code that some tests run, whether or not a change touches it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby

from gates.baseline.on_head import OnHead
from gates.baseline.planting import may_notice
from gates.contract.mutants import Mutant
from gates.contract.trials import CaseResult, file_of
from gates.existing.parts import split_lines, text_of, words
from gates.existing.versions import Version
from gates.repo.change import ChangedFile, Hunk

_ASSIGNS = re.compile(r"\s*(?:(?:export|const|let|var|static)\s+)*(?:\w+\.)*(\w+)\s*(?::[^=]+)?=")


def bugs_under(version: Version, cases: Sequence[CaseResult], run: OnHead) -> list[Mutant]:
    """In the functions that the tests run, and in the constants that those or the tests name."""
    ran: dict[str, set[int]] = defaultdict(set)
    for case in cases:
        for path, lines in case.lines.items():
            ran[path] |= lines
    paths = sorted({*ran, *run.import_lines}.intersection(version.sources))
    texts = {path: split_lines(text_of(version.read(path))) for path in paths}
    named = words("".join(text_of(version.read(path)) for path in {file_of(c.id) for c in cases}))
    for path, text in texts.items():
        named |= words("".join(line for n, line in enumerate(text, 1) if n in ran[path]))
    bugs = []
    for path, text in texts.items():
        try:
            found = version.package.syntax.definitions(version.read(path) or b"", path)
        except ValueError:
            continue
        functions = [range(d.first_line, d.last_line + 1) for d in found if d.is_function]
        entered = (function for function in functions if not ran[path].isdisjoint(function))
        constants = _constants(text, set[int]().union(*functions), named)
        bugs += _bugs_on(version, path, ran[path].union(constants, *entered))
    return [bug for bug in bugs if any(may_notice(bug, c, run.import_lines) for c in cases)]


def _constants(text: Sequence[str], in_functions: set[int], named: set[str]) -> Iterator[int]:
    depth = None  # The indentation of the wanted assignment that is being read.
    for number, line in enumerate(text, 1):
        indent = len(line) - len(line.lstrip())
        if depth is None or indent <= depth:
            assigned = _ASSIGNS.match(line)
            depth = indent if assigned and assigned[1] in named else None
        if depth is not None and number not in in_functions:
            yield number


def _bugs_on(version: Version, path: str, lines: Collection[int]) -> list[Mutant]:
    runs = groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0])
    hunks = tuple(
        Hunk(old_start=0, old_count=0, new_start=run[0][1], new_count=len(run))
        for run in (list(pairs) for _, pairs in runs)
    )
    as_new = ChangedFile(
        path=path, old_path=None, before=None, after=version.read(path), hunks=hunks
    )
    return version.package.syntax.mutants(as_new) if hunks else []


def where_they_remain(
    bugs: Iterable[Mutant], files: Iterable[ChangedFile], head: Version
) -> dict[Mutant, Mutant]:
    """For each of the base's bugs whose line the change leaves alone, the same bug on the head."""
    changed = {file.old_path: file for file in files}
    twins: dict[Mutant, Mutant] = {}
    for path, group in groupby(sorted(bugs, key=lambda bug: bug.path), lambda bug: bug.path):
        own, file = list(group), changed.get(path)
        if file is None:
            twins |= {bug: bug for bug in own}
        elif file.after is not None:
            lines = {_moved(file, line) for bug in own for line in (bug.line, *bug.reached_by)}
            on_head = {
                (bug.line, _edit(bug, file.after)): bug
                for bug in _bugs_on(head, file.path, lines - {0})
            }
            places = (
                (bug, (_moved(file, bug.line), _edit(bug, file.before or b""))) for bug in own
            )
            twins |= {bug: on_head[place] for bug, place in places if place in on_head}
    return twins


def _moved(file: ChangedFile, line: int) -> int:
    """Where a line of the base is on the head, or 0 if it was changed."""
    if any(0 <= line - hunk.old_start < hunk.old_count for hunk in file.hunks):
        return 0
    return line + sum(h.new_count - h.old_count for h in file.hunks if h.old_start < line)


def _edit(bug: Mutant, content: bytes) -> tuple[int, bytes, bytes]:
    column = bug.start - content.rfind(b"\n", 0, bug.start)
    return column, content[bug.start : bug.end], bug.replacement
