"""One numbered finding: its sentence, its reproduction, its fix, and how to answer it."""

import hashlib
import re

from bot.report.display import Display
from bot.report.markdown import block, clip, paragraphs
from bot.values.results import RunWarning, WarningKind
from gates.contract.language import RAISES

QUESTIONS = {
    WarningKind.POSSIBLE_BUG: "Could this be a bug?",
    WarningKind.BEHAVIOR_CHANGE: "Is this intended?",
}
HOW_TO_ANSWER = re.compile(r"\n\nAnswer: `/intended .*")
_STATES = {"confirmed": "Confirmed as a bug:", "fixed": "Fixed:"}
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven")
_HEADER = ("--- ", "+++ ")


def identity(finding: RunWarning) -> str:
    """The findings of older records have no fingerprint."""
    said = f"{finding.path}\0{finding.text}".encode(errors="replace")
    return finding.fingerprint or hashlib.sha256(said).hexdigest()


def located(sentence: str, place: str) -> str:
    if not place:
        return sentence
    return f"{sentence.removesuffix('.')} ({place}){'.' * sentence.endswith('.')}"


def headline(number: int, finding: RunWarning, display: Display, *, has_place: bool = True) -> str:
    sign = "✅" if finding.state == "fixed" else "⚠️"
    label = f"{number}. {_STATES.get(finding.state) or QUESTIONS[finding.kind]}"
    place = display.place(finding.path, finding.line) if has_place else ""
    if summary := display.prose(finding.summary.strip().rstrip(".")):
        return located(f"{sign} **{label} {summary}**.", place)
    return f"{sign} **{label}** {located(display.prose(finding.text), place)}"


def render_question(
    number: int, finding: RunWarning, display: Display, *, can_answer: bool, is_inline: bool = False
) -> str:
    """An inline remark has its place already, and the forge's suggestion stands for the fix."""
    opening = headline(number, finding, display, has_place=not is_inline)
    evidence = _evidence(finding, display)
    if finding.summary.strip().rstrip("."):
        said = "\n".join(
            filter(None, [opening, f"{display.prose(finding.text)} {evidence}".strip()])
        )
    else:
        said = f"{opening} {evidence}".strip()
    return paragraphs(
        said,
        _reproduction(finding, display),
        "" if is_inline else _fix(finding, display),
        _next_step(number, finding) if can_answer else "",
    )


def changed_lines(diff: str) -> list[str]:
    lines = diff.replace("\r\n", "\n").split("\n")
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(_HEADER)]


def fix_title(finding: RunWarning) -> str:
    signs = [line[0] for line in changed_lines(finding.fix)]
    size = max(signs.count("+"), signs.count("-"))
    fix = f"{_COUNTS[size - 1]}-line fix" if 0 < size <= len(_COUNTS) else "fix"
    return f"A {fix}, which passes it and the tests that ran"


def _evidence(finding: RunWarning, display: Display) -> str:
    said = []
    if finding.after and not _quotes(finding.text, finding.after.removeprefix(RAISES)):
        if finding.before:
            said.append(f"Before: {display.code(finding.before)}.")
        said.append(f"Now: {display.code(finding.after)}.")
    if finding.contradicts:
        said.append(f"It seems to contradict: {display.prose(finding.contradicts)}")
    return " ".join(said)


def _quotes(sentence: str, value: str) -> bool:
    """Whether the value stands in it as code, perhaps clipped."""
    return f"`{' '.join(value.split())}`"[:40] in " ".join(sentence.split())


def _reproduction(finding: RunWarning, display: Display) -> str:
    source, path = finding.reproduction.strip("\n"), finding.reproduction_path
    if not source or f"`{source}`" in finding.text:
        return ""
    where = f"Save it as {display.code(path)}, and run it like any test." if path else ""
    return display.fold(
        "Reproduction", paragraphs(where, display.block(source, path or finding.path))
    )


def _fix(finding: RunWarning, display: Display) -> str:
    if not finding.fix:
        return ""
    return display.fold(fix_title(finding), block(clip(finding.fix, display.characters), "diff"))


def _next_step(number: int, finding: RunWarning) -> str:
    if finding.state == "confirmed":
        return "Its reproduction is offered as a test once a push makes it pass."
    return f"Answer: `/intended {number}` · `/bug {number}`"
