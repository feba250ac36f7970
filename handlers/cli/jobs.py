"""`testwright jobs`."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.settings import load_settings
from gates.errors import UsageError
from handlers.cli.options import EnvFile

if TYPE_CHECKING:
    from bot.operate.jobs import Job, Jobs

Ids = Annotated[list[str] | None, typer.Argument(help="As `testwright jobs` lists them.")]
States = Annotated[
    list[str] | None,
    typer.Option(
        "--state", help="running, waiting, delayed, failed, abandoned or cancelled. Repeatable."
    ),
]
Since = Annotated[str, typer.Option(help="Such as 14:00, 2027-01-31T14:00, 30m, 2h or 3d.")]
InRepository = Annotated[str, typer.Option(help="Such as acme/shop or 'acme/*'.")]

jobs = typer.Typer()


@jobs.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    states: States = None,
    since: Since = "",
    repository: InRepository = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the jobs as JSON.")] = False,
    env_file: EnvFile = None,
) -> None:
    """List the service's work, and cancel or retry it."""
    if action := context.invoked_subcommand:
        # Left unread, a filter would widen what is cancelled or retried.
        if states or since or repository or as_json or env_file:
            raise UsageError(f"Put the options after `{action}`.")
        return
    _, found = _find(env_file, None, states, since, repository)
    if as_json:
        print(json.dumps({"schema": 1, "jobs": [job.describe() for job in found]}, indent=2))
        return
    table = Table(box=None, pad_edge=False)
    for name in ("Id", "State", "Job", "Where", "Time", "Cause"):
        table.add_column(name, overflow="fold", no_wrap=name not in ("Where", "Cause"))
    for job in found:
        facts = job.describe()
        where = facts["repository"] + (f"#{facts['number']}" if facts["number"] else "")
        # A cause may quote a repository's output, escape codes and all.
        cause = "".join(letter if letter.isprintable() else " " for letter in job.cause[:300])
        cells = (
            job.id,
            job.state,
            facts["kind"],
            where,
            f"{job.at.astimezone():%b %d %H:%M}",
            cause,
        )
        table.add_row(*map(Text, cells))
    Console(highlight=False, width=max(Console().width, 120)).print(table if found else "No jobs.")


@jobs.command()
def cancel(
    ids: Ids = None,
    states: States = None,
    since: Since = "",
    repository: InRepository = "",
    env_file: EnvFile = None,
) -> None:
    """Stop jobs. Unless named otherwise, those that are running, waiting or delayed."""
    _require_choice(ids, states, since, repository)
    usual = None if ids else ["running", "waiting", "delayed"]
    work, found = _find(env_file, ids, states or usual, since, repository)
    _apply(work.cancel, found, "Cancelled", is_named=bool(ids))


@jobs.command()
def retry(
    ids: Ids = None,
    states: States = None,
    since: Since = "",
    repository: InRepository = "",
    env_file: EnvFile = None,
) -> None:
    """Run jobs again. Unless named otherwise, those that failed or were abandoned."""
    _require_choice(ids, states, since, repository)
    usual = None if ids else ["failed", "abandoned"]
    work, found = _find(env_file, ids, states or usual, since, repository)
    _apply(work.retry, found, "Queued", is_named=bool(ids))


def _require_choice(*choices: object) -> None:
    if not any(choices):
        raise UsageError("Name the jobs by their ids, or with --state, --since or --repository.")


def _find(
    env_file: Path | None,
    ids: list[str] | None,
    states: list[str] | None,
    since: str,
    repository: str,
) -> tuple["Jobs", list["Job"]]:
    from bot.operate.jobs import Jobs, Selection, read_time
    from bot.store import connect

    start = read_time(since, datetime.now().astimezone()) if since else None
    settings = load_settings(env_file)
    work = Jobs(settings, connect(settings))
    return work, work.find(Selection(ids or (), states or (), start, repository))


def _apply(
    action: Callable[["Job"], str | None], found: list["Job"], verb: str, *, is_named: bool
) -> None:
    left = {job.id: reason for job in found if (reason := action(job))}
    for job_id, reason in left.items():
        print(f"Left {job_id}: {reason}.")
    count = len(found) - len(left)
    print(f"{verb} {count} {'job' if count == 1 else 'jobs'}.")
    if left and is_named:
        raise typer.Exit(1)
