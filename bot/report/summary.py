"""What `testwright run` and `testwright gate` print, and keep as `summary.md`."""

from itertools import groupby

from bot.report.commit import Delivery
from bot.report.display import Display
from bot.report.findings import render_findings
from bot.report.markdown import bullets, code, paragraphs, plural, table
from bot.report.outcomes import explain_outcome, heading, render_partial, title
from bot.report.review import ReviewDraft
from bot.report.since import Since
from bot.report.tests_table import ON_BASE, catches, rejection, render_details, render_footer
from bot.values.results import RunResult, TestEntry

_ITEMS_IN_A_TERMINAL = 8


def render_summary(
    result: RunResult,
    *,
    applied: bool = False,
    updates_applied: bool = False,
    example: bool = False,
    terminal: bool = False,
) -> str:
    since = Since(is_updated=updates_applied)
    draft = ReviewDraft(
        result, Delivery.LOCAL, _display(terminal), since, applied=applied, example=example
    )
    return draft.render().body


def render_gate(result: RunResult, *, terminal: bool = False) -> str:
    display = _display(terminal)
    accepted = [test for test in result.tests if test.accepted]
    is_judged = bool(result.tests) and result.failure is None
    words = f"{len(accepted)} of {plural(len(result.tests), 'test')} accepted"
    parts = [
        heading(words if is_judged else title(result), result),
        "" if is_judged else explain_outcome(result, display, is_local=True),
        render_partial(result, display),
        render_findings(result, display),
    ]
    by_file = sorted(result.tests, key=lambda test: test.file)
    for path, tests in groupby(by_file, key=lambda test: test.file):
        parts += [f"#### {code(path)}", _verdicts(list(tests), display)]
    parts += [render_details(result, display, rejected=False), render_footer(result, display)]
    return paragraphs(*parts) + "\n"


def _display(terminal: bool) -> Display:
    return Display(terminal=True, items=_ITEMS_IN_A_TERMINAL) if terminal else Display(items=1000)


def _verdicts(tests: list[TestEntry], display: Display) -> str:
    rows = [
        [f"✓ {display.code(test.name)}", ON_BASE[test.on_base], catches(test.catches, display)]
        for test in tests
        if test.accepted
    ]
    return paragraphs(
        bullets(f"✗ {rejection([test], display)}" for test in tests if not test.accepted),
        table(["Accepted", "Without this change", "Catches"], rows) if rows else "",
    )
