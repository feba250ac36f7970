"""Spending caps that hold across workers: money is set aside before a call is made."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import cast

from redis import Redis

from bot.settings import Settings
from bot.store.keys import DAY, key
from bot.values.request import PULL_REQUEST_CAP

# Amounts are whole millionths of a dollar, so that sums are exact.
_UNITS = 1_000_000

# ARGV: the amount, then each key's limit and lifetime. Returns the place of a cap that forbids it.
_RESERVE = """
for i, name in ipairs(KEYS) do
    if tonumber(redis.call('GET', name) or 0) + ARGV[1] > tonumber(ARGV[2 * i]) then return i end
end
for i, name in ipairs(KEYS) do
    redis.call('INCRBY', name, ARGV[1])
    redis.call('EXPIRE', name, ARGV[2 * i + 1])
end
return 0
"""


@dataclass(frozen=True)
class Cap:
    name: str
    key: str
    dollars: float
    seconds: int


class Spending:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._settings = redis, settings

    def limits(self) -> dict[str, float]:
        return {
            "run": self._settings.max_dollars_per_run,
            "pull_request": self._settings.max_dollars_per_pull_request,
            "repository": self._settings.max_dollars_per_repository,
            "day": self._settings.max_dollars_per_day,
        }

    def daily_cap(self) -> Cap:
        dollars = self._settings.max_dollars_per_day
        return Cap("the cap per day", key("spent", _today()), dollars, 2 * DAY)

    def repository_cap(self, repository: str) -> Cap:
        dollars = self._settings.max_dollars_per_repository
        name = "the daily cap per repository"
        return Cap(name, key("spent", repository, _today()), dollars, 2 * DAY)

    def spent(self, cap: Cap) -> float:
        return int(cast(bytes | None, self._redis.get(cap.key)) or 0) / _UNITS

    def allowance(self, repository: str, pull: str) -> "SharedAllowance":
        """For one run, all of which counts towards the day on which it began."""
        own = Cap(
            PULL_REQUEST_CAP,
            key("spent", pull),
            self._settings.max_dollars_per_pull_request,
            self._settings.retention_days * DAY,
        )
        caps = (own, self.repository_cap(repository), self.daily_cap())
        return SharedAllowance(self._redis, caps, repository)


class SharedAllowance:
    """What a worker reserved and never settled stays spent: its call may have been billed."""

    def __init__(self, redis: Redis, caps: tuple[Cap, ...], repository: str) -> None:
        self._redis, self._caps, self._repository = redis, caps, repository
        self._reserve = redis.register_script(_RESERVE)

    def reserve(self, dollars: float) -> str | None:
        limits = [number for cap in self._caps for number in (_units(cap.dollars), cap.seconds)]
        place = self._reserve(keys=[cap.key for cap in self._caps], args=[_units(dollars), *limits])
        return self._caps[place - 1].name if place else None

    def settle(self, reserved: float, spent: float) -> None:
        with self._redis.pipeline() as pipeline:
            for cap in self._caps:
                pipeline.incrby(cap.key, _units(spent) - _units(reserved))
                pipeline.expire(cap.key, cap.seconds)
            pipeline.hincrbyfloat(key("usage", self._repository), "dollars", spent)
            pipeline.execute()


def _units(dollars: float) -> int:
    return round(min(dollars, 1e9) * _UNITS)


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"
