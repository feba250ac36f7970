"""How each outcome reads. No two look alike, and a crash never passes for a clean result."""

from bot.report.display import Display
from bot.report.findings import findings_of, of_kind
from bot.report.markdown import block, code, paragraphs, plural
from bot.settings.repository import CONFIG_FILE
from bot.values.results import Outcome, RunResult, WarningKind
from gates.judge.verdicts import Gate

_TITLES = {
    Outcome.ALREADY_TESTED: "This change is already tested",
    Outcome.NOTHING_TO_TEST: "Nothing to test in this change",
    Outcome.ALL_REJECTED: "No new test made it through the gates",
    Outcome.UNSUPPORTED: "Testwright does not support this change",
    Outcome.SKIPPED: "Testwright skipped this change",
    Outcome.FAILED: "Testwright could not finish",
}


def title(result: RunResult) -> str:
    count = len(result.proposal.tests) if result.proposal else 0
    words = _TITLES.get(result.outcome) or f"{plural(count, 'test')} for this change"
    if result.outcome is Outcome.ALL_REJECTED and _none_ran(result):
        words = "The new tests could not be run"
    # However many tests a change breaks, a reader takes them as one thing.
    broken = len(of_kind(result, WarningKind.BREAKS_EXISTING_TEST))
    findings = len(findings_of(result)) - max(broken - 1, 0)
    return f"{words} · {plural(findings, 'finding')}" if findings else words


def _none_ran(result: RunResult) -> bool:
    return {test.gate for test in result.tests} == {Gate.COULD_NOT_RUN}


def heading(words: str, result: RunResult) -> str:
    return " · ".join(filter(None, [f"### {words}", code(result.head[:7])]))


def explain_outcome(result: RunResult, display: Display, *, is_local: bool) -> str:
    """Why there are no tests, and what to do about it."""
    failure, reason = result.failure, result.reason
    if failure and failure.config_line:
        reason = reason.partition(f" Try this line in {CONFIG_FILE}:")[0]
    parts = [display.prose(reason)]
    if failure and failure.config_line:
        where = "" if is_local else ", on the default branch"
        parts += [
            f"Add this to {code(CONFIG_FILE)}{where}:",
            block(failure.config_line[:1000], "toml"),
        ]
    if result.outcome is Outcome.FAILED:
        explain = code(f"testwright explain {result.run_id}")
        parts.append(
            f"**The change was not checked.** {explain} shows the whole run."
            if is_local
            else "**The change was not checked**, and this does not block the merge. Comment "
            f"`/generate-tests` to try again; the bot's operator can run {explain}."
        )
    if failure and failure.output.strip():
        ending = failure.output[-display.characters :]
        parts.append(display.fold("Output of the failing step", display.block(ending)))
    return paragraphs(*parts)
