"""Keeps a small set of tests that holds all the evidence."""

from collections.abc import Hashable, Sequence

from gates.judge.verdicts import OnBase, Verdict

# What a test costs a reader before its first line, and for reaching past the public interface.
LINES_PER_TEST = 3
PRIVATE_FACTOR = 3
# A planted bug caught outweighs a line merely run.
WEIGHTS = {"behaviour": 6, "bug": 3, "line": 1}

# Tables lose their spare rows only past this length, since a spare row may still catch a real bug.
COMFORTABLE_LINES = 60


def evidence(verdict: Verdict) -> set[tuple[str, Hashable]]:
    return {
        *(("bug", mutant.id) for mutant in verdict.catches),
        *(("line", place) for place in verdict.new_lines),
        *(("line", place) for place in verdict.turns),
        *(("behaviour", behaviour) for behaviour in verdict.behaviours),
    }


def _cost(verdict: Verdict) -> int:
    return (verdict.length + LINES_PER_TEST) * (PRIVATE_FACTOR if verdict.uses_private else 1)


def select(verdicts: Sequence[Verdict], most: int) -> list[Verdict]:
    """Evidence is lost only when it takes more than `most` tests to hold it."""
    holds = {verdict.id: evidence(verdict) for verdict in verdicts}
    chosen = _cover(verdicts, holds, by_cost=True)
    if len(chosen) > most:
        chosen = _cover(verdicts, holds, by_cost=False)[:most]
    place = {verdict.id: number for number, verdict in enumerate(verdicts)}
    return sorted(chosen, key=lambda v: (v.on_base is not OnBase.FAILS, place[v.id]))


def _cover(
    verdicts: Sequence[Verdict], holds: dict[str, set[tuple[str, Hashable]]], *, by_cost: bool
) -> list[Verdict]:
    wanted = set().union(*holds.values())

    def worth(verdict: Verdict) -> tuple[float, int]:
        gain = sum(WEIGHTS[kind] for kind, _ in holds[verdict.id] & wanted)
        return gain / (_cost(verdict) if by_cost else 1), -_cost(verdict)

    chosen: list[Verdict] = []
    while wanted:
        chosen.append(max(verdicts, key=worth))
        wanted -= holds[chosen[-1].id]
    for verdict in sorted(chosen, key=_cost, reverse=True):
        others = [other for other in chosen if other is not verdict]
        if holds[verdict.id] <= set().union(*(holds[other.id] for other in others)):
            chosen = others
    return chosen


def select_rows(chosen: Sequence[Verdict]) -> dict[str, list[int]]:
    """By test, the rows to keep of each table that should be shorter. No evidence is lost."""
    excess = sum(verdict.length + LINES_PER_TEST for verdict in chosen) - COMFORTABLE_LINES
    kept = {verdict.id: dict(enumerate(verdict.rows)) for verdict in chosen}
    for _ in range(excess):
        spare = [(rows, n) for rows in kept.values() for n in rows if _is_spare(rows, n)]
        if not spare:
            break
        # From the longest table, the row that shows least; of equals, the last.
        rows, number = max(spare, key=lambda each: (len(each[0]), -len(each[0][each[1]]), each[1]))
        del rows[number]
    return {v.id: [*kept[v.id]] for v in chosen if len(kept[v.id]) < len(v.rows)}


def _is_spare(rows: dict[int, frozenset[str]], number: int) -> bool:
    others = [shows for other, shows in rows.items() if other != number]
    return len(others) > 1 and rows[number] <= frozenset().union(*others)
