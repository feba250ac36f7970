"""All work that is owed, from the webhook until a worker reports it done.

RQ carries each try to a worker. This ledger is what outlives a try: it folds repeated events into
one entry, holds an entry back until it is due, and takes it back from a worker that falls silent.
Every time is the Redis server's, so the machines' clocks need not agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from redis import Redis

from bot.store.keys import PREFIX, key
from bot.values.request import Cancelled

_PRELUDE = f"""
local due, leases, holders = '{PREFIX}due', '{PREFIX}leases', '{PREFIX}holders'
local id = ARGV[1]
local entry = '{PREFIX}task:' .. id
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local function holds() return redis.call('HGET', holders, id) == ARGV[2] end
local function release()
    redis.call('HDEL', holders, id)
    redis.call('ZREM', leases, id)
    redis.call('HDEL', entry, 'started', 'displaced')
end
"""

_SCRIPTS = {
    "submit": """
        local payload, delay, once, once_seconds, by_person, replace = unpack(ARGV, 2)
        if replace == '0' and redis.call('EXISTS', entry) == 1 then return 0 end
        if once ~= '' and not redis.call('SET', once, 1, 'NX', 'EX', once_seconds) then return 0 end
        redis.call('HSET', entry, 'payload', payload, 'deaths', 0, 'failures', 0)
        redis.call('HDEL', entry, 'cause')
        redis.call('HINCRBY', entry, 'revision', 1)
        redis.call('HINCRBY', entry, 'by_person', by_person)
        redis.call('ZADD', due, now + delay, id)
        return 1
    """,
    "due": "return redis.call('ZRANGEBYSCORE', due, '-inf', now - ARGV[2])",
    "expired": "return redis.call('ZRANGEBYSCORE', leases, '-inf', now)",
    "lease": """
        if not redis.call('ZSCORE', due, id) then return 0 end
        if redis.call('HSETNX', holders, id, ARGV[2]) == 0 then return 0 end
        redis.call('ZADD', leases, now + ARGV[3], id)
        return 1
    """,
    "start": """
        if not holds() then return nil end
        local at = redis.call('ZSCORE', due, id)
        if (at and tonumber(at) > now) or redis.call('EXISTS', entry) == 0 then
            release()
            return nil
        end
        redis.call('ZREM', due, id)
        redis.call('ZADD', leases, now + ARGV[3], id)
        redis.call('HSET', entry, 'started', now)
        local fields = {'payload', 'revision', 'deaths', 'failures', 'by_person'}
        local found = redis.call('HMGET', entry, unpack(fields))
        table.insert(found, redis.call('HDEL', entry, 'shown'))
        return found
    """,
    "renew": """
        if not holds() then return nil end
        redis.call('ZADD', leases, now + ARGV[3], id)
        return redis.call('HGET', entry, 'revision')
    """,
    "finish": """
        if not holds() then return 0 end
        release()
        if not redis.call('ZSCORE', due, id) then redis.call('DEL', entry) end
        return 1
    """,
    "postpone": """
        if not holds() then return 0 end
        release()
        redis.call('HINCRBY', entry, 'failures', ARGV[4])
        redis.call('HSET', entry, 'cause', ARGV[5])
        redis.call('ZADD', due, 'GT', now + ARGV[3], id)
        return 1
    """,
    "reclaim": """
        local expiry = redis.call('ZSCORE', leases, id)
        if not expiry or tonumber(expiry) > now then return 0 end
        release()
        if redis.call('ZADD', due, 'NX', now, id) == 1 then
            redis.call('HINCRBY', entry, 'deaths', 1)
        end
        return 1
    """,
    "show": """
        local payload, revision, shown, started =
            unpack(redis.call('HMGET', entry, 'payload', 'revision', 'shown', 'started'))
        if not payload or started or shown == revision then return nil end
        redis.call('HSET', entry, 'shown', revision)
        return payload
    """,
    "displace": "return holds() and redis.call('HSET', entry, 'displaced', 1)",
    "hurry": "return redis.call('ZADD', due, 'XX', 'LT', 'CH', now, id)",
    "cancel": """
        release()
        redis.call('ZREM', due, id)
        return redis.call('DEL', entry)
    """,
}


class LeaseLost(Cancelled):
    """The work has been given to another worker."""


@dataclass(frozen=True)
class Lease:
    task_id: str
    token: str


@dataclass(frozen=True)
class LedgerEntry:
    payload: bytes
    revision: int  # grows with every event folded into it
    deaths: int  # tries whose worker fell silent
    failures: int  # tries that met an error and were put off
    by_person: bool  # a person, not a bot, caused one of its events
    was_shown: bool  # as queued, on the forge


@dataclass(frozen=True)
class Owed:
    """An entry as an onlooker sees it."""

    task_id: str
    payload: bytes
    due: float | None
    started: float | None
    is_displaced: bool
    cause: str  # of the last failed try


class Ledger:
    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis, self._lease_seconds = redis, lease_seconds
        self._scripts = {
            name: redis.register_script(_PRELUDE + body) for name, body in _SCRIPTS.items()
        }

    def submit(
        self,
        task_id: str,
        payload: str,
        *,
        delay: float = 0,
        once: tuple[str, int] | None = None,
        by_person: bool = False,
        replace: bool = True,
    ) -> bool:
        """`once` names the event and how many seconds to remember it. False for a repeat."""
        seen = (key("seen", once[0]), once[1]) if once else ("", 0)
        args: list[str | float] = [task_id, payload, delay, *seen, int(by_person), int(replace)]
        return bool(self._scripts["submit"](args=args))

    def owes(self, task_id: str) -> bool:
        return bool(self._redis.exists(key("task", task_id)))

    def waiting(self) -> list[str]:
        """Every entry that no worker has started, due or not."""
        return _texts(self._redis.zrange(key("due"), 0, -1))

    def due(self, for_seconds: float = 0) -> list[str]:
        """Oldest first."""
        return _texts(self._scripts["due"](args=["", for_seconds]))

    def now(self) -> float:
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6

    def seconds_waited(self) -> dict[str, float]:
        """By each entry that is due."""
        now = self.now()
        found = self._redis.zrangebyscore(key("due"), "-inf", now, withscores=True)
        return {task.decode(): now - at for task, at in cast(list[tuple[bytes, float]], found)}

    def look_up(self, task_ids: Sequence[str]) -> list[Owed]:
        """Those that are still owed."""
        with self._redis.pipeline() as pipeline:
            for task_id in task_ids:
                pipeline.hmget(key("task", task_id), ["payload", "started", "displaced", "cause"])
                pipeline.zscore(key("due"), task_id)
            answers = pipeline.execute()
        found = []
        for task_id, fields, due in zip(task_ids, answers[::2], answers[1::2], strict=True):
            payload, started, displaced, cause = fields
            if payload:
                at, text = float(started) if started else None, (cause or b"").decode()
                found.append(Owed(task_id, payload, due, at, bool(displaced), text))
        return found

    def expired(self) -> list[str]:
        return _texts(self._scripts["expired"](args=[""]))

    def leases(self) -> dict[str, Lease]:
        held = cast(dict[bytes, bytes], self._redis.hgetall(key("holders")))
        return {task.decode(): Lease(task.decode(), token.decode()) for task, token in held.items()}

    def lease(self, lease: Lease) -> bool:
        return bool(self._as_holder("lease", lease, self._lease_seconds))

    def start(self, lease: Lease) -> LedgerEntry | None:
        """None if the lease has ended, or a later event has put the work off again."""
        found = self._as_holder("start", lease, self._lease_seconds)
        if found is None:
            return None
        payload, *counts = cast(list[bytes], found)
        revision, deaths, failures, by_person, was_shown = map(int, counts)
        return LedgerEntry(payload, revision, deaths, failures, by_person > 0, was_shown > 0)

    def renew(self, lease: Lease) -> int | None:
        """The entry's revision now, or None if the lease has ended."""
        revision = self._as_holder("renew", lease, self._lease_seconds)
        return None if revision is None else int(cast(bytes, revision))

    def finish(self, lease: Lease) -> None:
        """An event that came meanwhile keeps the entry, which then runs again."""
        self._as_holder("finish", lease)

    def postpone(self, lease: Lease, seconds: float, *, failed: bool, cause: str = "") -> None:
        self._as_holder("postpone", lease, seconds, int(failed), cause)

    def displace(self, lease: Lease) -> None:
        """Asks the holder to hand the work back, where it safely can."""
        self._as_holder("displace", lease)

    def is_displaced(self, lease: Lease) -> bool:
        return bool(self._redis.hexists(key("task", lease.task_id), "displaced"))

    def show(self, task_id: str) -> bytes | None:
        """The payload of a waiting entry, once for each revision."""
        return cast(bytes | None, self._scripts["show"](args=[task_id]))

    def hurry(self, task_id: str) -> bool:
        """Makes an entry that was put off due now."""
        return bool(self._scripts["hurry"](args=[task_id]))

    def cancel(self, task_id: str) -> bool:
        """A worker that has it loses its lease."""
        return bool(self._scripts["cancel"](args=[task_id]))

    def reclaim(self, task_id: str) -> bool:
        return bool(self._scripts["reclaim"](args=[task_id]))

    def _as_holder(self, script: str, lease: Lease, *args: float | str) -> object:
        return self._scripts[script](args=[lease.task_id, lease.token, *args])


def _texts(stored: object) -> list[str]:
    return [each.decode() for each in cast(list[bytes], stored)]
