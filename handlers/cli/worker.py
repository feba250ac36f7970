"""`testwright worker`."""

from typing import Annotated

import typer

from bot.settings import load_settings
from handlers.cli.local import KeepState
from handlers.cli.options import EnvFile


def worker(
    workers: Annotated[int, typer.Option(min=1, help="How many reviews run at once.")] = 1,
    keep_state: KeepState = False,
    env_file: EnvFile = None,
) -> None:
    """Run jobs from the Redis of a `serve`, on this machine or another."""
    settings = load_settings(env_file)
    from handlers import service

    service.run_workers(settings, service.Workers(workers, keep_state))
