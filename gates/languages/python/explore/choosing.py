"""Chooses a few observations that differ from each other, out of many that are alike."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

from gates.languages.python.explore.contrasts import ContrastKind, Observation
from gates.languages.python.explore.focus import Focus
from gates.languages.python.explore.naming import name_for
from gates.languages.python.explore.search import in_turns
from gates.values import Place

# An input with more oddness than this is rarely one that a user would give.
_ODDEST = 6
_ODDEST_PIN = 5
_ODDER = 2
_LARGEST = 900
_PER_FUNCTION = 3


def place_of(observation: Observation, focus: Focus, commonness: Counter[Place]) -> Place | None:
    """The changed line to show it at: where it raises, or the one that the fewest calls run."""
    if isinstance(observation.against, str):
        error = observation.head.error
        if error and error.at in focus.changed:
            return error.at
        return min(observation.lines, key=lambda line: (commonness[line], line), default=None)
    return observation.against.path, observation.against.line


def distinct(
    observations: Sequence[Observation], focus: Focus, commonness: Counter[Place], count: int
) -> list[Observation]:
    """The plainest for each changed line, taking the functions in turn. Crashes come first."""

    def group(observation: Observation) -> Hashable:
        place, kind = place_of(observation, focus, commonness), observation.contrast.kind
        kind = ContrastKind.VALUE if kind is ContrastKind.WORKS else kind
        return place and focus.function_at(place), kind

    said: set[Hashable] = set()
    kept: dict[Hashable, list[Observation]] = {}
    for observation in sorted(filter(_is_sensible, observations), key=lambda each: each.cost):
        place = place_of(observation, focus, commonness)
        says = {observation.contrast, (observation.contrast.kind, place), name_for(observation)}
        others = kept.setdefault(group(observation), [])
        # The gates keep the shortest of two tests with the same evidence, so offer no worse one.
        is_far_odder = bool(others) and observation.oddness > others[0].oddness + _ODDER
        if not says & said and len(others) < _PER_FUNCTION and not is_far_odder:
            others.append(observation)
            said |= says
    chosen = in_turns(itertools.chain(*kept.values()), group)
    return sorted(chosen, key=lambda each: each.contrast.kind is not ContrastKind.CRASHES)[:count]


def covering(kills: Sequence[Observation], count: int) -> list[Observation]:
    """Few and plain calls that between them notice the most planted bugs."""
    left = [kill for kill in kills if _is_sensible(kill)]
    chosen: list[Observation] = []
    while left and len(chosen) < count:
        noticed = Counter(kill.call for kill in left)
        best = min(left, key=lambda kill: (kill.cost[0] / noticed[kill.call] ** 0.5, kill.cost))
        chosen.append(best)
        caught = {kill.against for kill in left if kill.call == best.call}
        left = [kill for kill in left if kill.against not in caught]
    return chosen


def _is_sensible(observation: Observation) -> bool:
    # An odd input is easier to accept in a test that shows a difference from the base.
    call, on_base = observation.call, observation.against == "base"
    is_plain = call.oddness <= _ODDEST if on_base else observation.oddness <= _ODDEST_PIN
    return is_plain and call.size <= _LARGEST
