"""Tests without a model: what the language's explorer finds by running the base and the head."""

import re
from collections.abc import Collection, Sequence

from bot.generate.contract import Assignment, Generation
from bot.values.proposal import Candidate
from bot.values.request import Resources
from bot.values.results import Cost, RunWarning, WarningKind
from gates.contract.language import Difference, Exploration
from gates.contract.mutants import Mutant
from gates.judge.verdicts import Gate

# The search is bounded by counts. This only stops one that a slow machine would never finish.
_BACKSTOP_SECONDS = 600
_MOST_WARNINGS = 3
_KEEPS_BEHAVIOUR = re.compile(
    r"^\W*(refactor|clean ?up|tidy|simplif|moderni[sz]e|reformat|rename|reorgani[sz]e|restructure"
    r"|speed up|optimi[sz]e|(style|perf|chore)[:(])|\bno (functional|behaviou?r\w*) change",
    re.IGNORECASE,
)
_CHANGES_BEHAVIOUR = re.compile(
    r"\b(fix|add|allow|support|deprecat)(e[sd]|s|e)?\b|!:", re.IGNORECASE
)
_NOTHING_FOUND = (
    "Without a model, tests come only from varying the existing ones and the documented examples. "
    "Set `ANTHROPIC_API_KEY` to have them written."
)
_WITHHELD = "It would pin a change in behaviour, and the title announces none."


def explore(assignment: Assignment, unguarded: Sequence[Mutant] = ()) -> Exploration:
    """Empty where the language has no explorer."""
    package = assignment.package
    if package.tools.explorer is None:
        return Exploration()
    return package.tools.explorer.explore(
        package.sources, package.base, assignment.baseline.reaching, _BACKSTOP_SECONDS, unguarded
    )


class KeylessGenerator:
    name = "keyless"

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.cost = Cost()

    def generate(self, assignment: Assignment) -> Generation:
        if assignment.package.tools.explorer is None:
            language = assignment.package.language.name
            text = (
                f"Writing tests for {language} takes a model. Set `ANTHROPIC_API_KEY` to get them."
            )
            return Generation(warnings=(_notice(text),))
        found = explore(assignment, assignment.still_unguarded())
        self.resources.recorder.keep("exploration.json", found.model_dump_json(indent=1).encode())
        self.resources.checkpoint()
        candidates = [Candidate(target=path, source=text) for path, text in found.tests.items()]
        judged = assignment.judge(candidates) if candidates else []
        verdicts = [verdict for result in judged for verdict in result.verdicts]
        pins = {each.id: found.shown_by.get(each.name) for each in verdicts if each.accepted}
        if announces_no_change(assignment.request.title):
            withheld, settled = {test: _WITHHELD for test, change in pins.items() if change}, []
        else:
            # Shown beside the test that pins it, or already by one of the author's tests.
            shown = (each for each in verdicts if each.gate in (None, Gate.PROVES))
            withheld, settled = {}, [found.shown_by.get(each.name) for each in shown]
        warnings = [_warning(change) for change in _to_ask_about(found, settled)]
        if not candidates and assignment.still_unguarded():
            warnings.append(_notice(_NOTHING_FOUND))
        if found.cut_short:
            text = f"The search for inputs stopped after {_BACKSTOP_SECONDS} seconds, unfinished."
            warnings.append(_notice(text))
        return Generation(warnings=tuple(warnings), withheld=withheld, pins=pins)


def announces_no_change(title: str) -> bool:
    return bool(_KEEPS_BEHAVIOUR.search(title)) and not _CHANGES_BEHAVIOUR.search(title)


def _to_ask_about(found: Exploration, settled: Collection[Difference | None]) -> list[Difference]:
    by_line: dict[tuple[str, int], Difference] = {}
    for change in found.differences:
        if change not in settled:
            by_line.setdefault((change.path, change.line), change)
    return list(by_line.values())[:_MOST_WARNINGS]


def _warning(change: Difference) -> RunWarning:
    what = "This code" if "\n" in change.call else f"`{change.call}`"
    effect = "worked before this change and now crashes" if change.crashes else "has a new result"
    return showing(change, WarningKind.BEHAVIOR_CHANGE, f"{what} {effect}.")


def showing(change: Difference, kind: WarningKind, text: str) -> RunWarning:
    return RunWarning(
        kind=kind,
        text=text,
        path=change.path,
        line=change.line,
        reproduction=change.call,
        before=change.before,
        after=change.after,
    )


def _notice(text: str) -> RunWarning:
    return RunWarning(kind=WarningKind.NOTICE, text=text)
