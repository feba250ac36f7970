"""Small notes on what we have seen of the forges, and when."""

import time
from typing import cast

from redis import Redis

from bot.store.keys import key

# Returns the member's place, from 0. The whole set ends a fixed time after its first member came.
_LINE_UP = """
local count = redis.call('ZCARD', KEYS[1])
if count < tonumber(ARGV[3]) then redis.call('ZADD', KEYS[1], 'NX', count, ARGV[1]) end
if count == 0 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
return redis.call('ZRANK', KEYS[1], ARGV[1]) or count
"""


class LastSeen:
    def __init__(self, redis: Redis, seconds: int) -> None:
        self._redis, self._seconds = redis, seconds
        self._line_up = redis.register_script(_LINE_UP)

    def began(self) -> float:
        """When this installation first ran. What happened before is not ours to catch up on."""
        self._redis.set(key("began"), time.time(), nx=True)
        return float(self._read("began") or 0)

    def note_head(self, pull: str, head: str) -> None:
        self._write(f"head:{pull}", f"{head} {time.time()}")

    def head(self, pull: str) -> tuple[str, float] | None:
        """The last head that we heard of, and when."""
        head, _, when = (self._read(f"head:{pull}") or "").partition(" ")
        return (head, float(when)) if when else None

    def note_settled(self, pull: str, inputs: str) -> None:
        self._write(f"settled:{pull}", inputs)

    def is_settled(self, pull: str, inputs: str) -> bool:
        return self._read(f"settled:{pull}") == inputs

    def note_swept(self, repository: str, when: float) -> None:
        self._write(f"swept:{repository}", str(when))

    def swept(self, repository: str) -> float:
        return float(self._read(f"swept:{repository}") or 0)

    def admit(self, name: str, comment: str, *, most: int, seconds: int) -> bool:
        """Whether it is among the first `most` in the period. A repeat keeps its place."""
        place = self._line_up(keys=[key("admitted", name)], args=[comment, seconds, most])
        return cast(int, place) < most

    def admitted(self, name: str) -> int:
        return self._redis.zcard(key("admitted", name))

    def _read(self, name: str) -> str | None:
        stored = cast(bytes | None, self._redis.get(key(name)))
        return None if stored is None else stored.decode()

    def _write(self, name: str, text: str) -> None:
        self._redis.set(key(name), text, ex=self._seconds)
