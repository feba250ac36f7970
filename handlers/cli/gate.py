from pathlib import Path
from typing import Annotated

import typer

from bot import pipeline
from bot.report.summary import render_gate
from bot.settings import load_settings
from bot.values.results import Outcome, WarningKind
from handlers.cli import local
from handlers.cli.options import EnvFile, NoSandbox


def gate(
    repo: Annotated[Path, typer.Argument(help="A git checkout.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Test files, inside it or outside. By default, the added tests."),
    ] = None,
    base: local.Base = None,
    fail_on_weakening: Annotated[
        bool,
        typer.Option(
            "--fail-on-weakening", help="Also exit with 1 if an existing test is weakened."
        ),
    ] = False,
    out: local.Out = None,
    as_json: local.Json = False,
    max_seconds: local.MaxSeconds = None,
    use_environment: local.UseEnvironment = None,
    no_sandbox: NoSandbox = False,
    keep_state: local.KeepState = False,
    env_file: EnvFile = None,
) -> None:
    """Put tests that anyone wrote through the gates. Exits with 1 if any is rejected."""
    settings = load_settings(env_file)
    request = local.local_request(repo, base, use_environment)
    local.check_out_folder(out)
    resources = local.local_resources(
        settings, no_sandbox=no_sandbox, keep_state=keep_state, max_seconds=max_seconds
    )
    # A path that is not found from here may be meant from the repository.
    paths = [
        repo / path if not path.exists() and (repo / path).exists() else path
        for path in files or ()
    ]
    result = pipeline.gate(request, paths, resources, must_compare=fail_on_weakening)
    local.deliver(result, resources, render_gate, out=out, as_json=as_json)
    if result.outcome is Outcome.FAILED:
        raise typer.Exit(3)
    if fail_on_weakening and any(w.kind is WarningKind.WEAKENS_TEST for w in result.warnings):
        raise typer.Exit(1)
    # With no files named, a change that adds no test has nothing wrong with it.
    is_judged = bool(result.tests) or (not files and result.outcome is Outcome.NOTHING_TO_TEST)
    raise typer.Exit(0 if is_judged and all(test.accepted for test in result.tests) else 1)
