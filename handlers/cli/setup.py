"""`testwright setup`."""

import os
import sys
import threading
import webbrowser
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from dotenv import dotenv_values
from pydantic import SecretStr

from bot.forges.values import AccessCheck
from bot.settings import Settings, default_env_file, load_settings
from bot.settings.forges import plain_address
from gates.errors import UsageError
from handlers.cli.options import EnvFile
from handlers.setup import envfile

setup = typer.Typer(help="Connect Testwright to GitHub or GitLab.", no_args_is_help=True)

_URL_HELP = "Where the forge reaches `testwright serve`, such as https://bot.example.com."


@setup.command(help="Register the GitHub App in a browser, or update the one that is set up.")
def github(
    url: Annotated[str | None, typer.Option(help=_URL_HELP)] = None,
    org: Annotated[
        str | None, typer.Option(help="The organisation that owns the App, if not you.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(help="For GitHub Enterprise Server, https://HOST/api/v3.")
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Register another App, in place of the saved one.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open the page, besides printing its link.")] = True,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port; 0 for any free one.")
    ] = 0,
    env_file: EnvFile = None,
) -> None:
    from handlers.setup.github import NewApp, refresh, register

    path, known = _open_settings(env_file)
    settings = _at_address(known, "github_api_url", "--api-url", api_url)
    if settings.uses_github and not new:
        if settings.github_api_url != known.github_api_url:
            raise UsageError(
                f"The saved App is on {known.github_api_url}. Add --new to replace it."
            )
        typer.echo(f"App {settings.github_app_id} is set up already; --new registers another.")
        _show(refresh(settings, path, url))
        return
    if url is None:
        raise UsageError(f"--url is needed. {_URL_HELP}")

    def show(link: str) -> None:
        typer.echo(f"Open this page to register the App:\n  {link}")
        if browser and _has_display():
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    install_url = register(settings, path, NewApp(url, org, port), show)
    _note_saved(path, "TESTWRIGHT_GITHUB_")
    typer.echo(f"Next, install the App at {install_url}\nand start `testwright serve`.")


@setup.command(help="Check the GitLab token, and create or update each project's webhook.")
def gitlab(
    projects: Annotated[list[str], typer.Argument(help="GROUP/PROJECT, one or more.")],
    url: Annotated[str, typer.Option(help=_URL_HELP)],
    gitlab_url: Annotated[
        str | None, typer.Option(help="A self-managed GitLab, with its sub-path if any.")
    ] = None,
    env_file: EnvFile = None,
) -> None:
    from handlers.setup.gitlab import connect

    path, known = _open_settings(env_file)
    settings = _at_address(known, "gitlab_url", "--gitlab-url", gitlab_url)
    # A saved token belongs to the GitLab that was saved with it, and goes to no other.
    is_moving = settings.gitlab_url != known.gitlab_url
    if not settings.gitlab_token or (is_moving and not os.environ.get("TESTWRIGHT_GITLAB_TOKEN")):
        settings = settings.model_copy(update={"gitlab_token": _ask_token(settings.gitlab_url)})
    _show(connect(settings, path, projects, url))
    _note_saved(path, "TESTWRIGHT_GITLAB_")
    typer.echo("Next, start `testwright serve`, or restart it if it is running.")


def _open_settings(env_file: Path | None) -> tuple[Path, Settings]:
    path = (env_file or default_env_file()).expanduser().absolute()
    envfile.save(path, {})
    return path, load_settings(path)


def _at_address(settings: Settings, field: str, option: str, url: str | None) -> Settings:
    try:
        return settings if url is None else settings.model_copy(update={field: plain_address(url)})
    except ValueError as error:
        raise UsageError(f"{option} {error}.") from None


def _ask_token(gitlab_url: str) -> SecretStr:
    if not sys.stdin.isatty():
        raise UsageError(
            f"Set TESTWRIGHT_GITLAB_TOKEN to a token for {gitlab_url} with the scopes api and "
            "write_repository, or run this in a terminal to be asked for it."
        )
    question = f"Access token for {gitlab_url} (scopes api and write_repository)"
    return SecretStr(typer.prompt(question, hide_input=True).strip())


def _has_display() -> bool:
    # Without one, Python would start a text browser over this very terminal.
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform == "darwin" or any(os.environ.get(name) for name in names)


def _show(checks: Iterable[AccessCheck]) -> None:
    for check in checks:
        typer.echo(f"{'ok' if check.ok else 'to do':<7}{check.name}: {check.detail}")
        if not check.ok:
            typer.echo(f"{'':<7}{check.fix}")


def _note_saved(path: Path, prefix: str) -> None:
    typer.echo(f"Saved in {path}, which only you can read.")
    for name, saved in dotenv_values(path).items():
        if name.startswith(prefix) and os.environ.get(name) not in (None, "", saved):
            typer.echo(f"Unset {name}: it overrides the saved value.", err=True)
