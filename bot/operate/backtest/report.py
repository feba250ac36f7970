"""A backtest's results, as Markdown."""

from collections import Counter
from collections.abc import Sequence

from bot.operate.backtest.comparing import Comparison
from bot.report.display import Display
from bot.report.findings import with_place
from bot.report.markdown import bullets, code, paragraphs, plural, table
from bot.values.results import Outcome


def render_backtest(changes: Sequence[Comparison]) -> str:
    display = Display(terminal=True)
    heads = ["Commit", "Outcome", "Time", "Cost", "Tests", "Bugs", "Ours", "Authors'"]
    notes = [
        f"{code(change.commit[:7])} {text}"
        for change in changes
        for text in (
            *(with_place(finding, display) for finding in change.findings),
            *([display.prose(change.reason)] if change.outcome is Outcome.FAILED else []),
        )
    ]
    outcomes = Counter(change.outcome.value.replace("_", " ") for change in changes)
    counted = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    return paragraphs(
        f"### {plural(len(changes), 'change')}: {counted}",
        table(heads, [_row(change) for change in changes]),
        "Bugs are the planted ones that the suite missed before the authors' tests. The last two "
        "columns say how many of those our tests catch, and theirs. We aim at these very bugs, "
        "and the authors never saw them.",
        bullets(notes),
        "`testwright explain RUN` shows a whole run, and `--json` gives each run's id.",
    )


def _row(change: Comparison) -> list[str]:
    dollars, theirs = change.cost.dollars, change.caught_by_authors
    counts = [change.missed_before, change.caught_by_ours, "?" if theirs is None else theirs]
    return [
        code(change.commit[:7]),
        change.outcome.value.replace("_", " "),
        f"{change.seconds:.0f} s",
        "?" if dollars is None else f"${dollars:.2f}",
        str(len(change.tests)),
        *(str(count) if change.missed_before else "" for count in counts),
    ]
