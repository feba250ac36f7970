"""`testwright backtest`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from bot.generate.registry import resolve
from bot.operate.backtest.changes import hide_tests, merged_commits
from bot.operate.backtest.comparing import Comparison, compare
from bot.operate.backtest.report import render_backtest
from bot.operate.backtest.saved import SavedComparisons
from bot.pipeline.sandbox import open_sandbox
from bot.settings import load_settings
from bot.values.recorder import Event, Recorder
from bot.values.request import Resources
from gates.deadline import Deadline
from gates.sandbox.output import temporary_folder
from handlers.cli import local
from handlers.cli.options import EnvFile, NoSandbox


def backtest(
    repo: local.Repo = None,
    last: Annotated[int, typer.Option(min=1, help="How many changes, back from HEAD.")] = 10,
    commit: Annotated[
        list[str] | None, typer.Option(help="Review this change instead. May be repeated.")
    ] = None,
    generator: local.Generator = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    max_seconds: local.MaxSeconds = None,
    no_sandbox: NoSandbox = False,
    env_file: EnvFile = None,
) -> None:
    """Review merged changes with their tests hidden, and compare with those tests."""
    settings = load_settings(env_file)
    chosen = resolve(generator or settings.generator, settings)
    request = local.local_request(repo or Path.cwd(), "HEAD")
    request = request.model_copy(update={"generator": chosen})
    commits = merged_commits(request.repo, last, commit or ())
    sandbox = open_sandbox(settings, isolate=not no_sandbox)
    saved, changes = SavedComparisons(request, settings), list[Comparison]()
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=len(commits))

        def show(event: Event) -> None:
            if event["event"] == "progress":
                progress.update(task, description=escape(str(event["text"])))

        for each in commits:
            if not (found := saved.get(each)):
                with temporary_folder() as folder:
                    hidden = hide_tests(request.repo, each, folder)
                    deadline = Deadline.after(max_seconds or settings.max_run_seconds)
                    resources = Resources(settings, sandbox, Recorder(show), deadline=deadline)
                    found = compare(each, hidden, request, resources)
                saved.put(found)
            changes.append(found)
            progress.console.print(f"{each[:7]} {found.outcome.value}", highlight=False)
            progress.advance(task)
    if as_json:
        listed = [change.model_dump(mode="json") for change in changes]
        print(json.dumps({"schema": 1, "changes": listed}, indent=2))
    else:
        local.show(render_backtest(changes))
