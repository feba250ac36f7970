"""`testwright serve`."""

from typing import Annotated

import typer

from bot.settings import load_settings
from handlers.cli.local import KeepState
from handlers.cli.options import EnvFile


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[
        int, typer.Option(min=0, help="How many reviews run at once. 0 only takes webhooks.")
    ] = 2,
    keep_state: KeepState = False,
    env_file: EnvFile = None,
) -> None:
    """Take webhooks and run workers, with a private Redis unless REDIS_URL is set."""
    settings = load_settings(env_file)
    from handlers import service

    service.serve(settings, host, port, service.Workers(workers, keep_state))
