"""`testwright usage`."""

import json
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.settings import load_settings
from handlers.cli.options import EnvFile


def usage(
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    env_file: EnvFile = None,
) -> None:
    """Show runs, tests, findings and spending for each repository."""
    from bot.store import connect

    store = connect(load_settings(env_file))
    spending, repositories = store.spending, store.usage.repositories()
    caps, total = spending.limits(), spending.spent(spending.daily_cap())
    today = {each.key: spending.spent(spending.repository_cap(each.key)) for each in repositories}
    if as_json:
        rows = [each.model_dump() | {"dollars_today": today[each.key]} for each in repositories]
        figures = {"schema": 1, "caps": caps, "dollars_today": total, "repositories": rows}
        print(json.dumps(figures, indent=2))
        return
    table = Table(box=None, pad_edge=False)
    tests = ("Offered", "Approved", "Rejected", "Updated")
    for name in ("Repository", "Runs", *tests, "Findings", "Today", "In all"):
        table.add_column(name, overflow="fold")
    for each in repositories:
        unpriced = f"\n+{each.unpriced_runs} unpriced" if each.unpriced_runs else ""
        table.add_row(
            Text(f"{each.name}\n{each.key}"),
            "\n".join(f"{count} {outcome}" for outcome, count in each.runs.items()),
            *map(str, (each.offered, each.approved, each.rejected, each.updated)),
            "\n".join(f"{count} {fate}" for fate, count in each.findings.items() if count),
            f"${today[each.key]:.2f} of ${caps['repository']:.2f}",
            f"${each.dollars:.2f}{unpriced}",
        )
    console = Console(highlight=False, width=max(Console().width, 120))
    console.print(table if repositories else "No runs yet.")
    console.print(
        f"\nToday (UTC): ${total:.2f} of ${caps['day']:.2f}. "
        f"Caps: ${caps['run']:.2f} a run, ${caps['pull_request']:.2f} a pull request."
    )
