"""Things that are written once and read by name until they expire."""

import zlib
from typing import cast

from redis import Redis

from bot.store.keys import key


class Documents:
    def __init__(self, redis: Redis, kind: str, seconds: int) -> None:
        self._redis, self._kind, self._seconds = redis, kind, seconds

    def save(self, name: str, document: bytes) -> None:
        self._redis.set(key(self._kind, name), zlib.compress(document), ex=self._seconds)

    def load(self, name: str) -> bytes | None:
        stored = cast(bytes | None, self._redis.get(key(self._kind, name)))
        return None if stored is None else zlib.decompress(stored)


class StoredReplies:
    """One repository's model replies. No other repository can read or plant them."""

    def __init__(self, documents: Documents, repository: str) -> None:
        self._documents, self._repository = documents, repository

    def get(self, key: str) -> str | None:
        reply = self._documents.load(f"{self._repository}:{key}")
        return None if reply is None else reply.decode(errors="surrogatepass")

    def put(self, key: str, reply: str) -> None:
        self._documents.save(f"{self._repository}:{key}", reply.encode(errors="surrogatepass"))
