"""A run in a line or two: the check on a commit, and what an old review shrinks to."""

from typing import Literal

from bot.forges.values import CommitStatus
from bot.report.display import Display
from bot.report.findings import render_findings
from bot.report.markdown import code, paragraphs, plural, text
from bot.report.outcomes import explain_outcome, title
from bot.report.tests_table import render_details, render_footer, what_they_show
from bot.values.results import Outcome, RunResult

_GREEN = (Outcome.PROPOSED, Outcome.ALREADY_TESTED, Outcome.NOTHING_TO_TEST)
_ENDINGS = {
    "superseded": "Superseded by a newer run.",
    "approved": "Approved and committed.",
    "rejected": "Rejected, and not to be offered again.",
}


def render_check(result: RunResult) -> CommitStatus:
    display = Display(items=10, characters=300)
    if result.proposal:
        evidence = what_they_show(result, result.proposal.tests)
        opening = f"{evidence} The review on the pull request has the suggested commit.".strip()
    else:
        opening = explain_outcome(result, Display(characters=1500), is_local=False)
    parts = render_findings(result, display), render_details(result, display)
    summary = paragraphs(opening, *parts, render_footer(result, display))
    state = "success" if result.outcome in _GREEN else "neutral"
    return CommitStatus(state=state, title=title(result), summary=summary)


def render_progress(step: str, run_id: str) -> CommitStatus:
    name = step.replace("_", " ")
    summary = f"Run {code(run_id)} has reached the step: {text(name)}."
    return CommitStatus(state="running", title=f"Running: {name}", summary=summary)


def render_superseded(
    result: RunResult | None, why: Literal["superseded", "approved", "rejected"] = "superseded"
) -> str:
    if result is None or result.proposal is None:
        return f"An earlier review. {_ENDINGS[why]}"
    tests = plural(len(result.proposal.tests), "test")
    return f"{tests} for {code(result.head[:7])}. {_ENDINGS[why]}"
