"""Findings as plain text, for a terminal or a chat."""

import re
from collections.abc import Sequence
from textwrap import indent

from bot.operate.doctor.results import CheckResult, CheckStatus
from bot.report.markdown import plural

_LABELS = {
    CheckStatus.OK: "ok",
    CheckStatus.WARNING: "warning",
    CheckStatus.SKIPPED: "skipped",
    CheckStatus.FAILED: "FAILED",
}
_MARGIN = " " * 9
_OUTPUT_LINES = 20
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render_finding(finding: CheckResult, *, with_output: bool = True) -> str:
    first, *more = f"{finding.name}: {finding.detail}".splitlines()
    if with_output:
        more += [f"| {line}" for line in finding.output.strip().splitlines()[-_OUTPUT_LINES:]]
    if finding.fix:
        more.append(f"Fix: {finding.fix}")
    lines = [f"{_LABELS[finding.status]:<9}{first}", *(indent(line, _MARGIN) for line in more)]
    # A repository's output could otherwise rewrite what the terminal shows.
    return _CONTROLS.sub("", "\n".join(lines))


def render_tally(findings: Sequence[CheckResult]) -> str:
    count = {status: sum(found.status is status for found in findings) for status in CheckStatus}
    parts = [f"{count[CheckStatus.OK]} ok", f"{count[CheckStatus.FAILED]} failed"]
    if count[CheckStatus.WARNING]:
        parts.append(plural(count[CheckStatus.WARNING], "warning"))
    if count[CheckStatus.SKIPPED]:
        parts.append(f"{count[CheckStatus.SKIPPED]} skipped")
    return ", ".join(parts)
