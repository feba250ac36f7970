from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.generate.registry import resolve
from bot.operate.examples import BASE_BRANCH, REPOSITORY_NAME, build_example
from bot.pipeline import review
from bot.report.summary import render_summary
from bot.settings import load_settings
from bot.values.results import Outcome
from gates.errors import ExplainedError, UsageError
from gates.repo.git import GitError, git
from gates.sandbox.output import temporary_folder
from handlers.cli import local
from handlers.cli.options import EnvFile, NoSandbox


def run(
    repo: local.Repo = None,
    base: local.Base = None,
    generator: local.Generator = None,
    guidance: Annotated[str, typer.Option(help="What the tests should concentrate on.")] = "",
    out: local.Out = None,
    as_json: local.Json = False,
    apply: Annotated[bool, typer.Option("--apply", help="Add the tests to the checkout.")] = False,
    apply_updates: Annotated[
        bool, typer.Option("--apply-updates", help="Update the checkout's stale tests.")
    ] = False,
    example: Annotated[
        bool, typer.Option("--example", help="Review a small bundled change.")
    ] = False,
    max_seconds: local.MaxSeconds = None,
    use_environment: local.UseEnvironment = None,
    no_sandbox: NoSandbox = False,
    keep_state: local.KeepState = False,
    env_file: EnvFile = None,
) -> None:
    """Review a local change: write tests for it, prove them, and show those that survive."""
    if example and (repo or base or apply or apply_updates):
        raise UsageError(
            "--example brings its own repository. "
            "Leave out REPO, --base, --apply and --apply-updates."
        )
    settings = load_settings(env_file)
    generator = generator or settings.generator
    resolve(generator, settings)
    with ExitStack() as stack:
        facts = {"generator": generator, "guidance": guidance}
        if example:
            repo = build_example(stack.enter_context(temporary_folder()) / "example")
            base, facts["repository"] = BASE_BRANCH, REPOSITORY_NAME
        request = local.local_request(repo or Path.cwd(), base, use_environment)
        local.check_out_folder(out)
        resources = local.local_resources(
            settings, no_sandbox=no_sandbox, keep_state=keep_state, max_seconds=max_seconds
        )
        result = review(request.model_copy(update=facts), resources)
    additions = result.proposal.patch if apply and result.proposal else b""
    updates = result.update_proposal.patch if apply_updates and result.update_proposal else b""
    applied = False
    try:
        if additions or updates:
            _apply(request.repo, updates + additions)
            applied = True
    finally:
        render = partial(
            render_summary,
            applied=applied and bool(additions),
            updates_applied=applied and bool(updates),
            example=example,
        )
        local.deliver(result, resources, render, out=out, as_json=as_json)
    raise typer.Exit(3 if result.outcome is Outcome.FAILED else 0)


def _apply(repo: Path, patch: bytes) -> None:
    try:
        git(repo, "apply", "--whitespace=nowarn", stdin=patch)
    except GitError as error:
        raise ExplainedError(
            f"The tests could not be written: {error.output}. The checkout is as it was. "
            "If a file changed during the run, run again."
        ) from None
