"""Removes from a observation whatever it does not need, and makes sure that it is no accident."""

import ast
import re
from collections.abc import Iterator, Sequence
from textwrap import dedent, indent

from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.contrasts import Observation, contrasted
from gates.languages.python.explore.runs import ELSEWHERE, Runs, SeedAndClock, Version
from gates.languages.python.explore.slicing import tidy
from gates.languages.python.explore.trees import Edit, Text

_ROUNDS = 2
_CUTS = 40
# A shorter string is left as its author wrote it: what remains of it would mean nothing.
_SHORT_TEXT = 48


def shrink(observations: Sequence[Observation], runs: Runs) -> list[Observation]:
    """Each at the smallest that holds in a process of its own. Those that never do are dropped."""
    histories = [[observation] for observation in observations]
    shrinking = histories
    for _ in range(_ROUNDS):
        latest = [history[-1] for history in shrinking]
        texts = [Text(observation.call.body) for observation in latest]
        singles = [[[cut] for cut in list(_cuts(text))[:_CUTS]] for text in texts]
        harmless = _attempt(latest, texts, singles, runs)
        together = [_growing_sets([cuts[0] for cuts, _ in passed]) for passed in harmless]
        for history, passed in zip(shrinking, _attempt(latest, texts, together, runs), strict=True):
            if passed:
                history.append(passed[-1][1])
        shrinking = [history for history, cuts in zip(shrinking, harmless, strict=True) if cuts]
    confirmed = _confirmed([observation for history in histories for observation in history], runs)
    smallest = (
        [observation for observation in history if observation in confirmed][-1:]
        for history in histories
    )
    return [observation for kept in smallest for observation in kept]


def _attempt(
    observations: Sequence[Observation],
    texts: Sequence[Text],
    attempts: Sequence[Sequence[list[Edit]]],
    runs: Runs,
) -> list[list[tuple[list[Edit], Observation]]]:
    """For each observation, the sets of cuts after which it still shows the same thing."""
    tried = [
        [(cuts, call) for cuts in sets if (call := _cut(observation.call, text, cuts))]
        for observation, text, sets in zip(observations, texts, attempts, strict=True)
    ]
    jobs: list[tuple[Version, Call]] = []
    for observation, pairs in zip(observations, tried, strict=True):
        jobs += [job for _, call in pairs for job in (("head", call), (observation.against, call))]
    runs.prepare(jobs)
    return [
        [(cuts, smaller) for cuts, call in pairs if (smaller := _still(observation, call, runs))]
        for observation, pairs in zip(observations, tried, strict=True)
    ]


def _cut(call: Call, text: Text, cuts: list[Edit]) -> Call | None:
    try:
        body = ast.unparse(ast.parse(text.edited(cuts)))
    except SyntaxError:
        return None
    return call.with_body(tidy(body, call.cleanup))


def _still(observation: Observation, call: Call, runs: Runs) -> Observation | None:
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


def _confirmed(observations: Sequence[Observation], runs: Runs) -> list[Observation]:
    heads: list[tuple[Version, Call]] = [("head", observation.call) for observation in observations]
    here = runs.apart(
        [*heads, *((observation.against, observation.call) for observation in observations)],
        SeedAndClock(),
    )
    there = runs.apart(heads, ELSEWHERE)

    def holds(observation: Observation) -> bool:
        call, other = observation.call, here[observation.against, observation.call]
        pair = (here["head", call], there["head", call])
        again = [contrasted(call, observation.against, head, other, runs.focus) for head in pair]
        return all(each and each.contrast == observation.contrast for each in again)

    return list(filter(holds, observations))


def _growing_sets(cuts: Sequence[Edit]) -> list[list[Edit]]:
    """Cuts that are harmless one at a time need not be so together: try ever more of them."""
    chosen: list[Edit] = []
    for cut in sorted(cuts, key=lambda cut: (len(cut.text) + cut.start - cut.end, cut.start)):
        if all(cut.end <= other.start or other.end <= cut.start for other in chosen):
            chosen.append(cut)
    return [chosen[: count + 1] for count in range(len(chosen))]


def _cuts(text: Text) -> Iterator[Edit]:
    last_line = text.data.count(b"\n") + 1
    for node in ast.walk(text.tree):
        if isinstance(node, ast.stmt):
            yield from _statement_cuts(text, node, last_line)
        elif isinstance(node, ast.Call):
            optional: list[ast.expr | ast.keyword] = [
                *node.args[3:][-1:],
                *node.keywords[not node.args :],
            ]
            yield from (_without(text, part) for part in optional)
        elif isinstance(node, ast.List | ast.Set) and len(node.elts) > 2:
            yield from (_without(text, part) for part in node.elts)
        elif isinstance(node, ast.Dict) and len(node.keys) > 1:
            pairs = zip(node.keys, node.values, strict=True)
            yield from (_without(text, key, value) for key, value in pairs if key)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _text_cuts(text, node, node.value)


def _statement_cuts(text: Text, node: ast.stmt, last_line: int) -> Iterator[Edit]:
    decorators = getattr(node, "decorator_list", [])
    for mark in decorators:
        yield Edit(*text.line_span(mark.lineno, mark.lineno))
    first, last = min(part.lineno for part in (node, *decorators)), node.end_lineno or last_line
    if last < last_line:
        yield Edit(*text.line_span(first, last))
    if isinstance(node, ast.With):
        inside = text.data[slice(*text.line_span(first + 1, last))].decode()
        yield Edit(*text.line_span(first, last), indent(dedent(inside), " " * node.col_offset))


def _without(text: Text, first: ast.expr | ast.keyword, last: ast.expr | None = None) -> Edit:
    start, end = text.span(first)[0], text.span(last or first)[1]
    return Edit(start, end + 2 * text.data.startswith(b", ", end))


def _text_cuts(text: Text, node: ast.Constant, value: str) -> Iterator[Edit]:
    if len(value) <= _SHORT_TEXT:
        return
    pieces = value.splitlines(keepends=True)
    if len(pieces) < 3:
        pieces = re.findall(r"\s*\S+\s*", value)
    for size in sorted({len(pieces) * 3 // 4, len(pieces) // 2, len(pieces) // 4} - {0})[::-1]:
        for start in dict.fromkeys((len(pieces) - size, 0, (len(pieces) - size) // 2, 1)):
            rest = "".join(pieces[:start] + pieces[start + size :])
            yield Edit(*text.span(node), repr(rest.strip()))
