"""`testwright doctor`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from bot.operate.doctor.report import render_finding, render_tally
from bot.operate.doctor.results import CheckResult, failed, ok
from bot.settings import default_env_file, load_settings
from gates.errors import UsageError
from handlers.cli import local
from handlers.cli.options import EnvFile, NoSandbox


def doctor(
    repo: Annotated[
        Path | None,
        typer.Argument(help="Instead, check that this checkout's tests can run. Spends nothing."),
    ] = None,
    use_environment: local.UseEnvironment = None,
    no_sandbox: NoSandbox = False,
    env_file: EnvFile = None,
) -> None:
    """Check the programs, the sandbox, Redis, the settings, each forge and the model."""
    if repo:
        checks = _examine(repo, use_environment, env_file, no_sandbox=no_sandbox)
    elif use_environment or no_sandbox:
        raise UsageError("--use-environment and --no-sandbox are for `testwright doctor REPO`.")
    else:
        checks = diagnose(env_file)
    findings = []
    for finding in checks:
        findings.append(finding)
        print(render_finding(finding), flush=True)
    print(f"\n{render_tally(findings)}")
    raise typer.Exit(1 if any(finding.failed for finding in findings) else 0)


def diagnose(env_file: Path | None) -> Iterator[CheckResult]:
    from bot.operate.doctor.checks import check_installation, check_secret_files
    from bot.operate.doctor.machine import check_programs
    from handlers.webhooks.registry import open_receivers

    try:
        settings = load_settings(env_file)
    except UsageError as error:
        yield failed("settings", str(error), "Correct that; the other checks depend on it.")
        yield from check_programs()
        return
    path = env_file or default_env_file()
    yield ok("settings", f"from the environment{f' and {path}' if path.exists() else ' alone'}")
    yield from check_secret_files(
        [path, settings.github_private_key_file, settings.gitlab_commit_key_file]
    )
    yield from check_installation(settings, open_receivers)


def _examine(
    repo: Path, use_environment: Path | None, env_file: Path | None, *, no_sandbox: bool
) -> Iterator[CheckResult]:
    from bot.operate.doctor.checks import guarded
    from bot.operate.doctor.repository import check_repository

    settings = load_settings(env_file)

    def check() -> list[CheckResult]:
        request = local.local_request(repo, "HEAD", use_environment)
        resources = local.local_resources(settings, no_sandbox=no_sandbox, keep_state=False)
        return check_repository(request, resources)

    if not repo.is_dir():
        raise UsageError(f"There is no folder {repo}. Name a git checkout.")
    yield from guarded("repository", check, settings)
