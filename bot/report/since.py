"""What has become of a review since it was written: decisions, later runs, and its expiry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.report.commit import Delivery
from bot.report.display import Display
from bot.report.findings import Numbers, findings_of, render_findings
from bot.report.markdown import code, paragraphs, plural
from bot.report.outcomes import TRY_AGAIN, explain_cause, retry_note
from bot.report.questions import HOW_TO_ANSWER
from bot.report.updates import HOW_TO_APPROVE, render_updates, updates_fit
from bot.values.results import RunResult

_EVER_SHORTER = (Display(), Display(items=3, characters=300), Display(items=1, characters=80))
_OFFERING = re.compile(r"### [1-9]\d* tests? for this change")
_EXPIRED = "**This offer has expired.** Comment `/generate-tests` to propose tests again."


@dataclass(frozen=True)
class Since:
    approved: tuple[int, ...] = ()
    rejected: tuple[int, ...] = ()
    setback: RunResult | None = None  # a later run, which did not finish
    will_retry: bool = False  # the latest run is to be repeated
    is_updated: bool = False  # its updates are committed, or applied to the checkout
    numbers: Numbers = field(default_factory=dict)
    intended: tuple[int, ...] = ()  # the findings that were answered so


def decisions(since: Since) -> str:
    fates = ((since.approved, "committed"), (since.rejected, "rejected"))
    return " ".join(f"{these_are('Test', numbers)} {fate}." for numbers, fate in fates if numbers)


def render_intended(since: Since) -> str:
    return f"{these_are('Finding', since.intended)} intended." if since.intended else ""


def these_are(noun: str, numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers))
    return f"{noun} {listed} is" if len(numbers) == 1 else f"{noun}s {listed} are"


def render_setback(result: RunResult, since: Since) -> str:
    """Brief, so that it takes no room from the tests."""
    later, display = since.setback, Display(items=3, characters=500)
    if not later:
        return ""
    step = retry_note(later) if since.will_retry else TRY_AGAIN
    told = {warning.text for warning in result.warnings}
    untold = tuple(warning for warning in findings_of(later) if warning.text not in told)
    cause = explain_cause(later, display, step, is_local=False)
    return paragraphs(
        f"⚠️ **The run on {code(later.head[:7])} did not finish.** {cause}",
        render_findings(later.model_copy(update={"warnings": untold}), display, since.numbers),
        f"The rest is from an earlier run, on {code(result.head[:7])}.",
    )


def render_decided(
    result: RunResult, since: Since, *, max_bytes: int, delivery: Delivery = Delivery.PUSH
) -> str:
    """A review with no new test left on offer: a line, the findings and the updates."""
    if since.approved and since.rejected:
        fate = f"{len(since.approved)} committed and {len(since.rejected)} rejected."
    elif since.approved:
        fate = "Approved and committed."
    else:
        fate = "Rejected, and not to be offered again."
    tests = plural(len(since.approved) + len(since.rejected), "test")
    line = f"{tests} for {code(result.head[:7])}. {fate}"
    fits = updates_fit(result, max_bytes)
    updates = render_updates(result, delivery, is_done=since.is_updated, fits=fits)
    for display in _EVER_SHORTER:
        findings = render_findings(
            without_cautions(result), display, since.numbers, can_answer=True
        )
        body = paragraphs(line, render_setback(result, since), findings, updates)
        if len(body.encode()) <= max_bytes:
            return body
    return paragraphs(line, updates)


def without_cautions(result: RunResult) -> RunResult:
    """A caution is about tests that are yet to be approved."""
    return result.model_copy(update={"warnings": tuple(findings_of(result))})


def without_offer(body: str) -> str | None:
    """A posted review whose record is gone, with all but its offer. None if it makes no offer."""
    body, offers_updates = HOW_TO_APPROVE.subn(_EXPIRED, HOW_TO_ANSWER.sub("", body))
    heading, _, rest = body.partition("\n\n")
    if not _OFFERING.match(heading):
        return body if offers_updates else None
    return paragraphs(heading, _EXPIRED, rest.partition("\n\n")[2])
