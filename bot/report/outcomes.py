"""How each outcome reads. No two look alike, and a crash never passes for a clean result."""

from bot.report.display import Display
from bot.report.findings import count_findings, notes_of, with_place
from bot.report.markdown import block, code, paragraphs, plural
from bot.report.updates import updates_of
from bot.settings.repository import CONFIG_FILE
from bot.values.results import Outcome, RunResult, WarningKind
from bot.values.updates import count_tests
from gates.judge.verdicts import Gate

_TITLES = {
    Outcome.ALREADY_TESTED: "This change is already tested",
    Outcome.NOTHING_TO_TEST: "Nothing to test in this change",
    Outcome.ALL_REJECTED: "No new test made it through the gates",
    Outcome.UNSUPPORTED: "Testwright does not support this change",
    Outcome.SKIPPED: "Testwright skipped this change",
    Outcome.FAILED: "Testwright could not finish",
}
_CUT_SHORT_BY = {"outage": "an outage", "cap": "a spending cap", None: "a limit"}
TRY_AGAIN = "Comment `/generate-tests` to try again."


def title(result: RunResult) -> str:
    count = len(result.proposal.tests) if result.proposal else 0
    words = _TITLES.get(result.outcome) or f"{plural(count, 'test')} for this change"
    if result.outcome is Outcome.ALL_REJECTED and _none_ran(result):
        words = "The new tests could not be run"
    if is_partial(result):
        words += " (partial)"
    if updates := updates_of(result):
        words += f" · {plural(count_tests(updates), 'update')}"
    return with_findings(words, result)


def with_findings(words: str, result: RunResult) -> str:
    findings = count_findings(result)
    return f"{words} · {plural(findings, 'finding')}" if findings else words


def _none_ran(result: RunResult) -> bool:
    return {test.gate for test in result.tests} == {Gate.COULD_NOT_RUN}


def heading(words: str, result: RunResult) -> str:
    return " · ".join(filter(None, [f"### {words}", code(result.head[:7])]))


def explain_outcome(
    result: RunResult, display: Display, *, is_local: bool, will_retry: bool = False
) -> str:
    """Why there are no tests, and what to do about it."""
    step = retry_note(result) if will_retry else ""
    if result.outcome is Outcome.FAILED:
        explain = code(f"testwright explain {result.run_id}")
        extent = (
            "**The change was checked only in part**"
            if _has_evidence(result)
            else "**The change was not checked**"
        )
        step = (
            f"{extent}. {explain} shows the whole run."
            if is_local
            else f"{extent}, and this does not block the merge. {step or TRY_AGAIN} "
            f"The bot's operator can run {explain}."
        )
    return explain_cause(result, display, step, is_local=is_local)


def explain_cause(result: RunResult, display: Display, step: str, *, is_local: bool) -> str:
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
    parts.append(step)
    if failure and failure.output.strip():
        ending = failure.output[-display.characters :]
        parts.append(display.fold("Output of the failing step", display.block(ending)))
    return paragraphs(*parts)


def _has_evidence(result: RunResult) -> bool:
    found = any(warning.kind is not WarningKind.NOTICE for warning in result.warnings)
    return found or result.mutants.planted > result.mutants.not_run


def retry_note(result: RunResult) -> str:
    when = "when the cap lifts" if result.retry_after == "cap" else "later"
    return f"Testwright tries again by itself {when}."


def is_cut_short(result: RunResult) -> bool:
    """What it left unproven may hold all the same."""
    return _is_stopped(result) or is_partial(result)


def _is_stopped(result: RunResult) -> bool:
    return result.outcome in (Outcome.FAILED, Outcome.SKIPPED)


def is_partial(result: RunResult) -> bool:
    """It has something to show, but less than a whole run would have."""
    return bool(result.partial or result.retry_after) and not _is_stopped(result)


def render_partial(result: RunResult, display: Display, *, will_retry: bool = False) -> str:
    """With the notices, since one of them says what was cut."""
    if not is_partial(result):
        return ""
    cause = _CUT_SHORT_BY[result.retry_after]
    retry = f" {retry_note(result)}" if will_retry and result.proposal else ""
    notices = display.listing(notes_of(result), lambda warning: with_place(warning, display))
    return paragraphs(f"**This review is partial:** {cause} cut the run short.{retry}", notices)
