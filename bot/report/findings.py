"""What looks wrong with a change. These ask, and never accuse: many are false alarms."""

from collections.abc import Mapping

from bot.report.display import Display
from bot.report.markdown import paragraphs, plural
from bot.report.questions import QUESTIONS, headline, identity, located, render_question
from bot.values.results import RunResult, RunWarning, WarningKind

# The numbers that findings have on a pull request, by their identity.
Numbers = Mapping[str, int]

# However many tests these are about, a reader takes each kind as one thing.
_ABOUT_TESTS = {
    WarningKind.BREAKS_EXISTING_TEST: (
        "**This change breaks existing tests.** If it means to, they need updating."
    ),
    WarningKind.WEAKENS_TEST: "⚠️ **This change weakens the tests.**",
}
MOST_IN_FULL = 3


def of_kind(result: RunResult, *kinds: WarningKind) -> list[RunWarning]:
    return [warning for kind in kinds for warning in result.warnings if warning.kind is kind]


def questions_of(result: RunResult) -> list[RunWarning]:
    """The findings that have a number, in the run's order, which is by harm."""
    return [warning for warning in result.warnings if warning.kind in QUESTIONS]


def findings_of(result: RunResult) -> list[RunWarning]:
    """Those that are still true of the change."""
    found = [*questions_of(result), *of_kind(result, *_ABOUT_TESTS)]
    return [warning for warning in found if warning.state != "fixed"]


def count_findings(result: RunResult) -> int:
    kinds = [warning.kind for warning in findings_of(result)]
    return sum(kind in QUESTIONS for kind in kinds) + len(_ABOUT_TESTS.keys() & kinds)


def notes_of(result: RunResult) -> list[RunWarning]:
    return [warning for warning in of_kind(result, WarningKind.NOTICE) if not warning.caution]


def numbered(result: RunResult, numbers: Numbers | None) -> list[tuple[int, RunWarning]]:
    """Outside a pull request they are counted from 1."""
    places = enumerate(questions_of(result), 1)
    return [((numbers or {}).get(identity(finding), place), finding) for place, finding in places]


def render_findings(
    result: RunResult, display: Display, numbers: Numbers | None = None, *, can_answer: bool = False
) -> str:
    def line(pair: tuple[int, RunWarning]) -> str:
        return headline(*pair, display)

    pairs = numbered(result, numbers)
    standing = [pair for pair in pairs if pair[1].state != "fixed"]
    fixed = [pair for pair in pairs if pair[1].state == "fixed"]
    first, further = standing[:MOST_IN_FULL], standing[MOST_IN_FULL:]
    cautions = (
        f"⚠️ **Read before approving.** {with_place(warning, display)}"
        for warning in result.warnings
        if warning.caution
    )
    return paragraphs(
        *(render_question(*pair, display, can_answer=can_answer) for pair in first),
        display.fold(plural(len(further), "more question"), display.listing(further, line)),
        *map(line, fixed[: display.items]),
        *(_about_tests(result, kind, display) for kind in _ABOUT_TESTS),
        *cautions,
    )


def with_place(warning: RunWarning, display: Display) -> str:
    place = display.place(warning.path, warning.line)
    is_named = bool(warning.path) and f"`{warning.path}" in warning.text
    return located(display.prose(warning.text), "" if is_named else place)


def _about_tests(result: RunResult, kind: WarningKind, display: Display) -> str:
    def line(warning: RunWarning) -> str:
        is_broken = kind is WarningKind.BREAKS_EXISTING_TEST
        return display.prose(warning.text) if is_broken else with_place(warning, display)

    warnings = of_kind(result, kind)
    if not warnings:
        return ""
    listed = display.listing(warnings, line)
    is_short = len(warnings) <= MOST_IN_FULL
    return paragraphs(
        _ABOUT_TESTS[kind], listed if is_short else display.fold(f"Tests ({len(warnings)})", listed)
    )
