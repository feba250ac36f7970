"""A run in a line or two: the check on a commit."""

from bot.forges.values import CommitStatus
from bot.report.display import Display
from bot.report.findings import Numbers, render_findings
from bot.report.markdown import code, paragraphs, text
from bot.report.outcomes import explain_outcome, render_partial, title, with_findings
from bot.report.since import Since, render_setback, without_cautions
from bot.report.tests_table import render_details, render_footer, what_they_show
from bot.report.updates import updates_of
from bot.values.results import Outcome, RunResult

_GREEN = (Outcome.PROPOSED, Outcome.ALREADY_TESTED, Outcome.NOTHING_TO_TEST)
_OWN_COMMIT = "The approved tests are committed"
_BRIEF = Display(items=10, characters=300)


def render_check(
    result: RunResult, *, will_retry: bool = False, numbers: Numbers | None = None
) -> CommitStatus:
    if result.proposal:
        evidence = what_they_show(result, result.proposal.tests)
        opening = f"{evidence} The review on the pull request has the tests.".strip()
    else:
        roomy = Display(characters=1500)
        opening = explain_outcome(result, roomy, is_local=False, will_retry=will_retry)
    summary = paragraphs(
        opening,
        render_partial(result, _BRIEF, will_retry=will_retry),
        render_findings(result, _BRIEF, numbers),
        "The review offers updates of existing tests." if updates_of(result) else "",
        render_details(result, _BRIEF),
        render_footer(result, _BRIEF),
    )
    state = "success" if result.outcome in _GREEN else "neutral"
    return CommitStatus(state=state, title=title(result), summary=summary)


def render_own_commit(result: RunResult | None, since: Since) -> CommitStatus:
    """What the review found is as true of our commit as of its parent."""
    if result is None:
        return CommitStatus(state="success", title=_OWN_COMMIT)
    summary = paragraphs(
        render_setback(result, since),
        render_findings(without_cautions(result), _BRIEF, since.numbers),
    )
    state = "neutral" if since.setback else "success"
    return CommitStatus(state=state, title=with_findings(_OWN_COMMIT, result), summary=summary)


def render_progress(step: str, run_id: str) -> CommitStatus:
    name = step.replace("_", " ")
    summary = f"Run {code(run_id)} has reached the step: {text(name)}."
    return CommitStatus(state="running", title=f"Running: {name}", summary=summary)
