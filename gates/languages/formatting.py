"""Taking a formatter's work on the added lines of a file, and none of its work on the old."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import compress, pairwise


def keep_existing(
    old: Sequence[str],
    draft: Sequence[str],
    tidy: Sequence[str],
    cuts: Iterable[tuple[int, int]] = (),
) -> list[str]:
    """`draft` is `old` with lines added, and `tidy` is what the formatter made of `draft`.

    A cut is an index into `draft` with the index of the same place in `tidy`. The parts between
    cuts are taken one by one, so that untidy old lines in one part do not hold back another.
    """
    is_old = [False] * len(draft)
    for _, start, size in SequenceMatcher(None, old, draft).get_matching_blocks():
        is_old[start : start + size] = [True] * size
    kept: list[str] = []
    for (a, b), (c, d) in pairwise([(0, 0), *sorted(cuts), (len(draft), len(tidy))]):
        # Blank lines may be adjusted beside an added line, even if they are old.
        if all(is_old[a:c] if _has_words(draft[a:c]) else is_old[max(a - 1, 0) : c + 1]):
            kept += draft[a:c]
        else:
            kept += _tidy_part(draft[a:c], is_old[a:c], tidy[b:d])
    return kept if _holds(kept, old) else list(draft)


def _tidy_part(lines: Sequence[str], is_old: Sequence[bool], tidy: Sequence[str]) -> Sequence[str]:
    if _holds(tidy, compress(lines, is_old)):
        return tidy
    kept: list[str] = []
    for _, a, b, c, d in SequenceMatcher(None, lines, tidy).get_opcodes():
        touches_old = any(is_old[a:b] or is_old[max(a - 1, 0) : a + 1])
        # Code that vanishes here may have moved among the old lines, where it is not taken.
        is_half_a_move = _has_words(lines[a:b]) != _has_words(tidy[c:d])
        kept += lines[a:b] if touches_old or is_half_a_move else tidy[c:d]
    return kept


def _has_words(lines: Sequence[str]) -> bool:
    return bool(re.search(r"\w", "".join(lines)))


def _holds(lines: Sequence[str], wanted: Iterable[str]) -> bool:
    remaining = iter(lines)
    return all(line in remaining for line in wanted)
