"""Tests without a model: what the language's explorer finds by running the base and the head."""

import re
from collections.abc import Collection, Mapping

from bot.generate.contract import Assignment, Generation
from bot.values.proposal import Candidate
from bot.values.request import Resources
from bot.values.results import Cost, RunWarning, WarningKind
from gates.contract.language import Difference, Exploration
from gates.errors import DeadlineError
from gates.judge.verdicts import Gate
from gates.repo.workspace import Workspace

# The search is bounded by counts. This only stops one that a slow machine would never finish.
_BACKSTOP_SECONDS = 600
# What the search finds by then still has to be confirmed.
_SHARE_OF_THE_TIME = 0.6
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


class KeylessGenerator:
    name = "keyless"
    can_advise = False

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.cost = Cost()

    def advise(
        self, workspace: Workspace, files: Mapping[str, str], attempts: Mapping[str, str]
    ) -> str:
        return ""

    def generate(self, assignment: Assignment) -> Generation:
        package = assignment.package
        if package.tools.explorer is None:
            language = package.language.name
            text = (
                f"Writing tests for {language} takes a model. Set `ANTHROPIC_API_KEY` to get them."
            )
            return Generation(warnings=(_notice(text),))
        seconds = assignment.until.share(_SHARE_OF_THE_TIME, at_most=_BACKSTOP_SECONDS).seconds_left
        found = package.tools.explorer.explore(
            package.sources,
            package.base,
            assignment.baseline.reaching,
            seconds,
            assignment.still_unguarded(),
        )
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
        stopped = DeadlineError("The search for inputs ran out of time, and is unfinished.")
        setbacks = (stopped,) if found.cut_short else ()
        return Generation(tuple(warnings), withheld=withheld, pins=pins, setbacks=setbacks)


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
    return RunWarning(
        kind=WarningKind.BEHAVIOR_CHANGE,
        text=f"{what} {effect}.",
        path=change.path,
        line=change.line,
        reproduction=change.call,
        before=change.before,
        after=change.after,
    )


def _notice(text: str) -> RunWarning:
    return RunWarning(kind=WarningKind.NOTICE, text=text)
