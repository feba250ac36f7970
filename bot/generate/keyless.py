"""Tests without a model: what the language's explorer finds by running the base and the head."""

import re
from collections.abc import Collection, Mapping
from itertools import compress

from bot.generate.answers import wording
from bot.generate.contract import Assignment, Generation, reproduction_of
from bot.values.proposal import Candidate
from bot.values.request import Resources
from bot.values.results import MOST_FINDINGS, Cost, RunWarning, WarningKind
from gates.baseline.package import InstalledPackage
from gates.contract.language import Difference, Exploration
from gates.errors import DeadlineError
from gates.findings.places import fingerprint
from gates.findings.versions import Versions
from gates.judge.verdicts import Gate
from gates.repo.workspace import Workspace

# The search is bounded by counts. This only stops one that a slow machine would never finish.
_BACKSTOP_SECONDS = 600
# What the search finds by then still has to be confirmed.
_SHARE_OF_THE_TIME = 0.6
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
_UNFINISHED = "The search for inputs ran out of time, and is unfinished."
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
        setbacks = [DeadlineError(_UNFINISHED)] if found.cut_short else []
        try:
            asked = _confirmed(assignment, found, settled)
        except DeadlineError:
            asked, setbacks = {}, [DeadlineError(_UNFINISHED)]
        warnings = list(asked.values())
        if not candidates and assignment.still_unguarded():
            warnings.append(_notice(_NOTHING_FOUND))
        return Generation(
            tuple(warnings),
            withheld=withheld,
            diagnoses={
                v.id: "possible_bug" for v in verdicts if found.shown_by.get(v.name) in asked
            },
            pins=pins,
            setbacks=tuple(setbacks),
        )


def announces_no_change(title: str) -> bool:
    return bool(_KEEPS_BEHAVIOUR.search(title)) and not _CHANGES_BEHAVIOUR.search(title)


def _confirmed(
    assignment: Assignment, found: Exploration, settled: Collection[Difference | None]
) -> dict[Difference, RunWarning]:
    """One difference for each line, if its reproduction fails only on the head."""
    raised = {warning.fingerprint for warning in assignment.raised}
    by_line: dict[str, tuple[Difference, RunWarning]] = {}
    for change in found.differences:
        if change not in settled and change.call in found.reproductions:
            warning = _warning(assignment.package, found, change)
            by_line.setdefault(warning.fingerprint, (change, warning))
    new = [pair for name, pair in by_line.items() if name not in raised][:MOST_FINDINGS]
    versions = Versions(assignment.measured, assignment.until)
    shown = versions.reproducing([reproduction_of(warning) for _, warning in new])
    return dict(compress(new, shown))


def _warning(package: InstalledPackage, found: Exploration, change: Difference) -> RunWarning:
    place, pin = (change.path, change.line), found.pins.get(change.call)
    call = wording.code(change.call.rpartition("\n")[2])
    return RunWarning(
        kind=WarningKind.BEHAVIOR_CHANGE,
        summary=wording.plain_summary(package.function_at(*place), change.before, change.after),
        text=wording.changed(call, change.before, change.after),
        path=change.path,
        line=change.line,
        before=change.before,
        after=change.after,
        reproduction=found.reproductions[change.call],
        reproduction_path=package.writer.new_path(change.path),
        pin=Candidate(target=change.path, source=pin) if pin else None,
        fingerprint=fingerprint(package, place, passes_on_base=True),
    )


def _notice(text: str) -> RunWarning:
    return RunWarning(kind=WarningKind.NOTICE, text=text)
