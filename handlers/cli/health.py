"""`testwright health`."""

import socket

import typer

from bot.settings import load_settings
from handlers.cli.options import EnvFile


def health(env_file: EnvFile = None) -> None:
    """Exit 0 if a review worker on this machine is alive and reaches Redis, and else 1."""
    from redis import RedisError

    from bot.queue.dispatch import review_workers
    from bot.store import StoreError, connect

    settings, host = load_settings(env_file), socket.gethostname()
    try:
        count = sum(worker.host == host for worker in review_workers(connect(settings)))
    except (StoreError, RedisError) as error:
        print(error)
        raise typer.Exit(1) from None
    if not count:
        print(f"No review worker on {host} has reported lately. See `testwright worker`'s log.")
        raise typer.Exit(1)
    print(f"Review workers on {host}: {count}.")
