"""What looks wrong with a change. These ask, and never accuse: many are false alarms."""

from dataclasses import dataclass

from bot.report.display import Display
from bot.report.markdown import paragraphs, plural
from bot.values.results import RunResult, RunWarning, WarningKind

_QUESTIONS = {
    WarningKind.POSSIBLE_BUG: "Could this be a bug?",
    WarningKind.BEHAVIOR_CHANGE: "Is this intended?",
}
_MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class InlineFinding:
    path: str
    line: int
    body: str


def of_kind(result: RunResult, *kinds: WarningKind) -> list[RunWarning]:
    return [warning for kind in kinds for warning in result.warnings if warning.kind is kind]


def findings_of(result: RunResult) -> list[RunWarning]:
    return of_kind(result, *_QUESTIONS, WarningKind.BREAKS_EXISTING_TEST)


def notes_of(result: RunResult) -> list[RunWarning]:
    return [warning for warning in of_kind(result, WarningKind.NOTICE) if not warning.caution]


def inline_findings(result: RunResult) -> list[InlineFinding]:
    return [
        InlineFinding(warning.path, warning.line, _question(warning, Display(), place=""))
        for warning in of_kind(result, WarningKind.POSSIBLE_BUG)[:_MOST_OF_A_KIND]
        if warning.path and warning.line
    ]


def render_findings(result: RunResult, display: Display) -> str:
    parts, further = [], []
    for kind in _QUESTIONS:
        warnings = of_kind(result, kind)
        further += warnings[_MOST_OF_A_KIND:]
        parts += [
            _question(warning, display, display.place(warning.path, warning.line))
            for warning in warnings[:_MOST_OF_A_KIND]
        ]
    listed = display.listing(further, lambda warning: with_place(warning, display))
    parts.append(display.fold(plural(len(further), "more question"), listed))
    cautions = (
        f"⚠️ **Read before approving.** {with_place(warning, display)}"
        for warning in result.warnings
        if warning.caution
    )
    return paragraphs(*parts, _broken(result, display), *cautions)


def with_place(warning: RunWarning, display: Display) -> str:
    place = display.place(warning.path, warning.line)
    is_named = bool(warning.path) and f"`{warning.path}" in warning.text
    return _located(display.prose(warning.text), "" if is_named else place)


def _located(sentence: str, place: str) -> str:
    if not place:
        return sentence
    return f"{sentence.removesuffix('.')} ({place}){'.' * sentence.endswith('.')}"


def _question(warning: RunWarning, display: Display, place: str) -> str:
    said = [f"⚠️ **{_QUESTIONS[warning.kind]}** {_located(display.prose(warning.text), place)}"]
    if warning.after and not _quotes(warning.text, warning.after):
        if warning.before:
            said.append(f"Before: {display.code(warning.before)}.")
        said.append(f"Now: {display.code(warning.after)}.")
    if warning.contradicts:
        said.append(f"It seems to contradict: {display.prose(warning.contradicts)}")
    reproduction = warning.reproduction.strip("\n")
    if not reproduction or f"`{reproduction}`" in warning.text:
        return " ".join(said)
    steps = display.block(reproduction, warning.path)
    return paragraphs(" ".join(said), display.fold("Reproduction", steps))


def _quotes(sentence: str, value: str) -> bool:
    """Whether the value stands in it as code, perhaps clipped."""
    return f"`{' '.join(value.split())}`"[:40] in sentence


def _broken(result: RunResult, display: Display) -> str:
    broken = of_kind(result, WarningKind.BREAKS_EXISTING_TEST)
    if not broken:
        return ""
    listed = display.listing(broken, lambda warning: display.prose(warning.text))
    return paragraphs(
        "**This change breaks existing tests.** If it means to, they need updating.",
        listed
        if len(broken) <= _MOST_OF_A_KIND
        else display.fold(f"Tests ({len(broken)})", listed),
    )
