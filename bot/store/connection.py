"""Finding Redis and connecting to it."""

import hashlib
import os
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.retry import Retry

from bot.settings import Settings
from gates.errors import UsageError

_LONGEST_SOCKET_PATH = 100
_PAUSE_SECONDS = 0.25


def private_socket(settings: Settings) -> Path:
    path = settings.data_dir.absolute() / "redis" / "redis.sock"
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return path
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    return Path("/tmp", f"testwright-{os.getuid()}-{name}", "redis.sock")


def redis_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return f"unix://{quote(str(private_socket(settings)))}"


def open_redis(settings: Settings, patience: float) -> Redis:
    """A client that waits `patience` seconds for a server that has gone away."""
    retry = Retry(
        ConstantBackoff(_PAUSE_SECONDS if patience else 0),
        retries=1 + int(patience / _PAUSE_SECONDS),
        supported_errors=(RedisConnectionError,),
    )
    try:
        return Redis.from_url(
            redis_url(settings), retry=retry, socket_connect_timeout=2, socket_timeout=4 + patience
        )
    except ValueError:
        # The library's own message may repeat the address, password included.
        raise UsageError(
            "REDIS_URL is not a Redis address. Write it as redis://:PASSWORD@HOST:6379/0, "
            "rediss://… or unix:///PATH."
        ) from None


def check_private(settings: Settings) -> str | None:
    """Refuses a Redis open to the network; returns a warning for one open to this machine."""
    url = urlsplit(redis_url(settings))
    if url.scheme == "unix" or url.password or parse_qs(url.query).keys() & {"password"}:
        return None
    advice = "Set `requirepass` on the server and write REDIS_URL as redis://:PASSWORD@HOST:6379/0."
    if url.hostname in ("localhost", "127.0.0.1", "::1"):
        return f"Redis has no password, so every user of this machine can write to it. {advice}"
    raise UsageError(f"REDIS_URL has no password, and Redis decides what gets pushed. {advice}")
