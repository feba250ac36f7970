"""A self-test's report: short enough for a chat, with the failures first."""

from itertools import groupby

from bot.operate.doctor.report import render_finding, render_tally
from bot.operate.doctor.results import CheckResult
from bot.operate.explain import render_explain
from bot.operate.selftest.outcome import Report, TierResult
from bot.report.markdown import block, clip

_DETAIL_CHARACTERS = 300


def render_observation(seen: TierResult) -> str:
    return render_finding(_with_tier(seen))


def render_verdict(report: Report) -> str:
    spent = "cost unknown" if report.dollars is None else f"${report.dollars:.2f}"
    verdict = "FAILED" if report.failures else "passed"
    return f"Testwright's self-test {verdict}: {report.seconds:.0f} s, {spent} ({report.prefix})"


def render_report(report: Report) -> str:
    lines = [render_verdict(report)]
    for failure in map(_with_tier, report.failures):
        short = failure.model_copy(update={"detail": clip(failure.detail, _DETAIL_CHARACTERS)})
        lines.append(render_finding(short, with_output=False))
    for tier, seen in groupby(report.observations, lambda seen: seen.tier):
        lines.append(f"{tier}: {render_tally([each.finding for each in seen])}")
    return "\n".join(lines)


def render_failures(report: Report) -> str:
    """The `explain` document of each run behind a failure, or else the failure in full."""
    return "\n\n".join(
        render_explain(seen.record) if seen.record else block(render_observation(seen))
        for seen in report.failures
    )


def _with_tier(seen: TierResult) -> CheckResult:
    names = dict.fromkeys((seen.tier, seen.finding.name))
    return seen.finding.model_copy(update={"name": " · ".join(names)})
