"""From many findings that say much the same, a few that each say something else."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

from gates.languages.python.explore.contrasts import Finding, Kind
from gates.languages.python.explore.focus import Focus, Place
from gates.languages.python.explore.naming import name_for
from gates.languages.python.explore.search import in_turns

# Further than this from what a person wrote, an input is rarely one that a user would give.
_ODDEST = 6
_ODDEST_PIN = 5
_ODDER = 2
_LARGEST = 900
_PER_FUNCTION = 3


def place_of(found: Finding, focus: Focus, commonness: Counter[Place]) -> Place | None:
    """The changed line that is most its own: where it raises, or that the fewest probes run."""
    if isinstance(found.against, str):
        error = found.head.error
        if error and error.at in focus.changed:
            return error.at
        return min(found.lines, key=lambda line: (commonness[line], line), default=None)
    return found.against.path, found.against.line


def distinct(
    findings: Sequence[Finding], focus: Focus, commonness: Counter[Place], count: int
) -> list[Finding]:
    """The plainest for each changed line, taking the functions in turn. Crashes come first."""

    def function(found: Finding) -> Hashable:
        place = place_of(found, focus, commonness)
        kind = Kind.VALUE if found.contrast.kind is Kind.WORKS else found.contrast.kind
        return place and focus.target_at(place), kind

    said: set[Hashable] = set()
    kept: dict[Hashable, list[Finding]] = {}
    for found in sorted(filter(_is_sensible, findings), key=lambda found: found.cost):
        place = place_of(found, focus, commonness)
        says = {found.contrast, (found.contrast.kind, place), name_for(found)}
        others = kept.setdefault(function(found), [])
        # The gates keep the shortest of two tests with the same evidence, so offer no worse one.
        is_far_odder = bool(others) and found.oddness > others[0].oddness + _ODDER
        if not says & said and len(others) < _PER_FUNCTION and not is_far_odder:
            others.append(found)
            said |= says
    chosen = in_turns(itertools.chain(*kept.values()), function)
    return sorted(chosen, key=lambda found: found.contrast.kind is not Kind.CRASHES)[:count]


def covering(kills: Sequence[Finding], count: int) -> list[Finding]:
    """Few and plain probes that between them notice the most planted bugs."""
    left = [kill for kill in kills if _is_sensible(kill)]
    chosen: list[Finding] = []
    while left and len(chosen) < count:
        noticed = Counter(kill.probe for kill in left)
        best = min(left, key=lambda kill: (kill.cost[0] / noticed[kill.probe] ** 0.5, kill.cost))
        chosen.append(best)
        caught = {kill.against for kill in left if kill.probe == best.probe}
        left = [kill for kill in left if kill.against not in caught]
    return chosen


def _is_sensible(found: Finding) -> bool:
    # A mere pin has no difference from the base to make up for an odd input.
    is_odd = (
        found.probe.oddness > _ODDEST if found.against == "base" else found.oddness > _ODDEST_PIN
    )
    return not is_odd and found.probe.size <= _LARGEST
