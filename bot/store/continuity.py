"""Noticing that Redis has lost its data, so that sweeps cover the time since it was last seen."""

import time
from contextlib import suppress
from pathlib import Path

from bot.store import Store
from bot.store.keys import key

# Work that was waiting is lost with the data. Looking much further back would repeat finished work.
_MARGIN_SECONDS = 300
_SAVE_EVERY_SECONDS = 30


class Continuity:
    """Remembers in a file too, since the service may have been down along with Redis."""

    def __init__(self, store: Store, data_dir: Path) -> None:
        self._store, self._path = store, data_dir / "redis-last-seen"
        self._began, self._seen, self._saved = time.time(), 0.0, 0.0
        with suppress(OSError, ValueError):
            self._began, self._seen = map(float, self._path.read_text().split())

    def check(self) -> None:
        """Raises RedisError."""
        began = self._store.last_seen.began()
        resumed = max(self._began, self._seen - _MARGIN_SECONDS)
        if self._seen and began > resumed:
            began = resumed
            self._store.redis.set(key("began"), began)
        self._began, self._seen = began, time.time()
        if self._seen > self._saved + _SAVE_EVERY_SECONDS:
            self._saved = self._seen
            with suppress(OSError):
                self._path.write_text(f"{self._began} {self._seen}")
