"""A run in a line or two: the check on a commit, and what an old review shrinks to."""

from dataclasses import dataclass
from typing import Literal

from bot.report.evidence import render_details, render_footer, what_they_show
from bot.report.findings import render_findings
from bot.report.markdown import code, paragraphs, plural, text
from bot.report.medium import Medium
from bot.report.outcomes import explain_outcome, title
from bot.results import RunResult

_ENDINGS = {
    "superseded": "Superseded by a newer run.",
    "approved": "Approved and committed.",
    "rejected": "Rejected, and not to be offered again.",
}


@dataclass(frozen=True)
class Check:
    title: str
    summary: str


def render_check(result: RunResult) -> Check:
    medium = Medium(items=10, characters=300)
    if result.proposal:
        evidence = what_they_show(result, result.proposal.tests)
        opening = f"{evidence} The review on the pull request has the suggested commit.".strip()
    else:
        opening = explain_outcome(result, Medium(characters=1500), is_local=False)
    parts = render_findings(result, medium), render_details(result, medium)
    return Check(title(result), paragraphs(opening, *parts, render_footer(result, medium)))


def render_progress(step: str, run_id: str) -> Check:
    name = step.replace("_", " ")
    return Check(f"Running: {name}", f"Run {code(run_id)} has reached the step: {text(name)}.")


def render_superseded(
    result: RunResult | None, why: Literal["superseded", "approved", "rejected"] = "superseded"
) -> str:
    if result is None or result.proposal is None:
        return f"An earlier review. {_ENDINGS[why]}"
    tests = plural(len(result.proposal.tests), "test")
    return f"{tests} for {code(result.head[:7])}. {_ENDINGS[why]}"
