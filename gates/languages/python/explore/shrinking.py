"""Removes what an observation does not need from its call, and checks that it is repeatable."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from textwrap import dedent, indent

from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.contrasts import Observation, contrasted
from gates.languages.python.explore.nodes import Replacement, replaced
from gates.languages.python.explore.runs import (
    OTHER_SEED_AND_CLOCK,
    CallRuns,
    SeedAndClock,
    VersionCall,
)
from gates.languages.python.explore.slicing import tidy
from gates.languages.python.syntax.source import Source, first_line, last_line

_ROUNDS = 2
_CUTS = 40
# A shorter string is left as its author wrote it: what remains of it would mean nothing.
_SHORT_TEXT = 48


def shrink(observations: Sequence[Observation], runs: CallRuns) -> list[Observation]:
    """The smallest form of each that also holds in a process of its own, if it has one."""
    histories = [[observation] for observation in observations]
    shrinking = histories
    for _ in range(_ROUNDS):
        latest = [history[-1] for history in shrinking]
        singles = [[[cut] for cut in islice(_cuts(each.call), _CUTS)] for each in latest]
        harmless = _harmless_cuts(latest, singles, runs)
        together = [_growing_sets([cuts[0] for cuts, _ in passed]) for passed in harmless]
        combined = _harmless_cuts(latest, together, runs)
        for history, passed in zip(shrinking, combined, strict=True):
            if passed:
                history.append(passed[-1][1])
        shrinking = [history for history, cuts in zip(shrinking, harmless, strict=True) if cuts]
    confirmed = _confirmed([each for history in histories for each in history], runs)
    holding = ([each for each in history if each in confirmed] for history in histories)
    return [history[-1] for history in holding if history]


def _harmless_cuts(
    observations: Sequence[Observation],
    sets_of_cuts: Sequence[Sequence[list[Replacement]]],
    runs: CallRuns,
) -> list[list[tuple[list[Replacement], Observation]]]:
    """For each observation, the sets of cuts after which it still shows the same thing."""
    tried = {
        observation: [(cuts, call) for cuts in sets if (call := _cut(observation.call, cuts))]
        for observation, sets in zip(observations, sets_of_cuts, strict=True)
    }
    wanted: list[VersionCall] = []
    for observation, pairs in tried.items():
        for _, call in pairs:
            wanted += [("head", call), (observation.against, call)]
    runs.prepare(wanted)
    return [
        [(cuts, smaller) for cuts, call in pairs if (smaller := _improved(observation, call, runs))]
        for observation, pairs in tried.items()
    ]


def _cut(call: Call, cuts: list[Replacement]) -> Call | None:
    body = tidy(replaced(call.body, cuts), call.cleanup)
    return call.with_body(body) if body else None


def _improved(observation: Observation, call: Call, runs: CallRuns) -> Observation | None:
    head, other = runs.result("head", call), runs.result(observation.against, call)
    smaller = contrasted(call, observation.against, head, other, runs.focus)
    if smaller is None or smaller.contrast.kind is not observation.contrast.kind:
        return None
    errors = [
        [result.error and (result.error.kind, result.error.at) for result in pair]
        for pair in ((head, other), (observation.head, observation.other))
    ]
    is_same = errors[0] == errors[1] and smaller.lines >= observation.lines
    return smaller if is_same and smaller.cost < observation.cost else None


def _confirmed(observations: Sequence[Observation], runs: CallRuns) -> list[Observation]:
    heads: list[VersionCall] = [("head", each.call) for each in observations]
    others = [(each.against, each.call) for each in observations]
    here = runs.isolated([*heads, *others], SeedAndClock())
    there = runs.isolated(heads, OTHER_SEED_AND_CLOCK)

    def holds(observation: Observation) -> bool:
        call, other = observation.call, here[observation.against, observation.call]
        pair = (here["head", call], there["head", call])
        again = [contrasted(call, observation.against, head, other, runs.focus) for head in pair]
        return all(each and each.contrast == observation.contrast for each in again)

    return list(filter(holds, observations))


def _growing_sets(cuts: Sequence[Replacement]) -> list[list[Replacement]]:
    """Cuts that are harmless alone may not be so together, so each set holds one more."""
    chosen: list[Replacement] = []
    for cut in sorted(cuts, key=lambda cut: (len(cut.text) + cut.start - cut.end, cut.start)):
        if all(cut.end <= other.start or other.end <= cut.start for other in chosen):
            chosen.append(cut)
    return [chosen[: count + 1] for count in range(len(chosen))]


def _cuts(call: Call) -> Iterator[Replacement]:
    source = Source(call.body.encode())
    for node in ast.walk(source.tree):
        if isinstance(node, ast.stmt):
            yield from _statement_cuts(source, node)
        elif isinstance(node, ast.Call):
            yield from (_without(source, part) for part in node.args[3:][-1:])
            yield from (_without(source, part) for part in node.keywords[not node.args :])
        elif isinstance(node, ast.List | ast.Set) and len(node.elts) > 2:
            yield from (_without(source, part) for part in node.elts)
        elif isinstance(node, ast.Dict) and len(node.keys) > 1:
            pairs = zip(node.keys, node.values, strict=True)
            yield from (_without(source, key, value) for key, value in pairs if key)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _text_cuts(source, node, node.value)


def _statement_cuts(source: Source, node: ast.stmt) -> Iterator[Replacement]:
    for mark in getattr(node, "decorator_list", []):
        yield Replacement(source.starts[mark.lineno - 1], source.starts[mark.lineno])
    first, last = first_line(node), last_line(node)
    start, end = source.starts[first - 1], source.starts[last]
    if last < len(source.lines):
        yield Replacement(start, end)
    if isinstance(node, ast.With):
        inside = dedent(source.excerpt(first + 1, last))
        yield Replacement(start, end, indent(inside, source.margin(first)))


def _without(
    source: Source, first: ast.expr | ast.keyword, last: ast.expr | None = None
) -> Replacement:
    start, end = source.span(first)[0], source.span(last or first)[1]
    return Replacement(start, end + 2 * source.content.startswith(b", ", end))


def _text_cuts(source: Source, node: ast.Constant, value: str) -> Iterator[Replacement]:
    if len(value) <= _SHORT_TEXT:
        return
    pieces = value.splitlines(keepends=True)
    if len(pieces) < 3:
        pieces = re.findall(r"\s*\S+\s*", value)
    for size in sorted({len(pieces) * 3 // 4, len(pieces) // 2, len(pieces) // 4} - {0})[::-1]:
        for start in dict.fromkeys((len(pieces) - size, 0, (len(pieces) - size) // 2, 1)):
            rest = "".join(pieces[:start] + pieces[start + size :])
            yield Replacement(*source.span(node), repr(rest.strip()))
