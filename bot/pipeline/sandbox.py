"""The sandbox that the operator's settings describe."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from bot.settings import Settings
from gates.sandbox.addresses import PUBLIC_INDEXES, Rules
from gates.sandbox.bubblewrap import Bubblewrap
from gates.sandbox.cache import evict
from gates.sandbox.command import Sandbox
from gates.sandbox.detect import working_sandbox
from gates.sandbox.indexes import read_index_settings
from gates.sandbox.unconfined import Unconfined


def open_sandbox(settings: Settings, *, isolate: bool = True) -> Sandbox:
    """Raises SandboxError, with the fix, unless a self-test shows that it isolates."""
    indexes = read_index_settings()
    if not isolate:
        return Unconfined(indexes)
    rules = Rules(
        indexes=PUBLIC_INDEXES | indexes.hosts,
        allowed=settings.install_allow_hosts,
        only=settings.install_only_hosts,
        redis=_redis_endpoint(settings),
    )
    private = (settings.data_dir, Path.home() / ".config")
    return working_sandbox(
        lambda bwrap, overlays: Bubblewrap(
            bwrap, indexes, rules, overlays=overlays, private=private
        )
    )


def _redis_endpoint(settings: Settings) -> tuple[str, int] | None:
    url = urlsplit(settings.redis_url.get_secret_value() if settings.redis_url else "")
    with suppress(ValueError):
        return (url.hostname, url.port or 6379) if url.hostname else None
    return None


def cache_folder(settings: Settings) -> Path:
    return settings.data_dir / "cache"


def trim_cache(settings: Settings) -> int:
    """Safe while other workers run. Returns the bytes left."""
    # Removing a large entry can take minutes, and the review is waiting to be delivered.
    return evict(cache_folder(settings), settings.max_cache_mb * 1_000_000, wait=False)
