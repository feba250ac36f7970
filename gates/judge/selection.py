"""Keeps a small set of tests that holds all the evidence."""

from collections.abc import Hashable, Sequence

from gates.judge.verdicts import OnBase, Verdict

# What a test costs a reader before its first line, and for reaching past the public interface.
LINES_PER_TEST = 3
PRIVATE_FACTOR = 3
# A planted bug caught outweighs a line merely run.
WEIGHTS = {"behaviour": 6, "bug": 3, "line": 1}


def evidence(verdict: Verdict) -> set[tuple[str, Hashable]]:
    return {
        *(("bug", mutant.id) for mutant in verdict.catches),
        *(("line", place) for place in verdict.new_lines),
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
