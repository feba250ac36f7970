"""Counts that every process adds to, for `testwright usage` and `/metrics`."""

import math
from collections.abc import Mapping
from typing import Literal, cast, get_args

from redis import Redis

from bot.store.keys import DAY, key
from bot.values.results import Outcome, RunResult
from gates.values import Frozen

STEP_BUCKETS = (0.5, 2.0, 10.0, 30.0, 120.0, 600.0, math.inf)

# Adds to a hash once for each name, however often the job that counts it is repeated.
_ADD_ONCE = """
if not redis.call('SET', KEYS[1], 1, 'NX', 'EX', ARGV[1]) then return 0 end
for i = 2, #ARGV, 2 do redis.call('HINCRBYFLOAT', KEYS[2], ARGV[i], ARGV[i + 1]) end
return 1
"""

TestFate = Literal["offered", "approved", "rejected", "updated"]
FindingFate = Literal["found", "intended", "bug", "fixed"]


class RepositoryUsage(Frozen):
    key: str
    name: str
    runs: dict[Outcome, int]
    offered: int
    approved: int
    rejected: int
    updated: int
    findings: dict[FindingFate, int]
    dollars: float
    unpriced_runs: int


class StepTimes(Frozen):
    counts: tuple[int, ...]  # of the runs that took no longer than each of STEP_BUCKETS
    seconds: float


class Usage:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._add_once = redis.register_script(_ADD_ONCE)

    def name(self, repository: str, name: str) -> None:
        self._redis.hset(key("repository-names"), repository, name)

    def count_run(self, repository: str, result: RunResult) -> None:
        """Dollars are counted as they are spent, since a run that is stopped has no result."""
        amounts = {result.outcome.value: 1, "unpriced": result.cost.dollars is None}
        if not self._add(result.run_id, key("usage", repository), amounts):
            return
        with self._redis.pipeline() as pipeline:
            for step, seconds in result.seconds.items():
                bucket = next(limit for limit in STEP_BUCKETS if seconds <= limit)
                pipeline.hincrbyfloat(key("steps"), f"{step}|{bucket}", 1)
                pipeline.hincrbyfloat(key("steps"), f"{step}|sum", seconds)
            pipeline.execute()

    def count_tests(self, repository: str, fate: TestFate, count: int, occasion: str) -> None:
        self._add(f"{fate}:{occasion}", key("usage", repository), {fate: count})

    def count_finding(self, repository: str, fate: FindingFate, finding: str) -> None:
        self._add(f"{fate}:{finding}", key("usage", repository), {f"findings:{fate}": 1})

    def repositories(self) -> list[RepositoryUsage]:
        names = cast(dict[bytes, bytes], self._redis.hgetall(key("repository-names")))
        found = [self._repository(each.decode(), name.decode()) for each, name in names.items()]
        return sorted(found, key=lambda usage: (usage.name, usage.key))

    def steps(self) -> dict[str, StepTimes]:
        fields = self._numbers(key("steps"))
        return {
            step: StepTimes(
                counts=tuple(
                    int(sum(fields.get(f"{step}|{b}", 0) for b in STEP_BUCKETS if b <= limit))
                    for limit in STEP_BUCKETS
                ),
                seconds=fields[f"{step}|sum"],
            )
            for step in sorted({field.rpartition("|")[0] for field in fields})
        }

    def _repository(self, repository: str, name: str) -> RepositoryUsage:
        fields = self._numbers(key("usage", repository))
        return RepositoryUsage(
            key=repository,
            name=name,
            runs={outcome: int(fields[outcome]) for outcome in Outcome if outcome in fields},
            offered=int(fields.get("offered", 0)),
            approved=int(fields.get("approved", 0)),
            rejected=int(fields.get("rejected", 0)),
            updated=int(fields.get("updated", 0)),
            findings={
                fate: int(fields.get(f"findings:{fate}", 0)) for fate in get_args(FindingFate)
            },
            dollars=fields.get("dollars", 0),
            unpriced_runs=int(fields.get("unpriced", 0)),
        )

    def _add(self, occasion: str, name: str, amounts: Mapping[str, float]) -> bool:
        pairs = [part for field, amount in amounts.items() for part in (field, f"{amount:f}")]
        return bool(self._add_once(keys=[key("counted", occasion), name], args=[DAY, *pairs]))

    def _numbers(self, name: str) -> dict[str, float]:
        stored = cast(dict[bytes, bytes], self._redis.hgetall(name))
        return {field.decode(): float(value) for field, value in stored.items()}
