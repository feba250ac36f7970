"""Jobs that ended badly, kept so that an operator can see them and have them run again."""

import time
from typing import Literal, cast, get_args

from redis import Redis

from bot.store.keys import key
from gates.values import Frozen

# A failure was reported on the pull request. Of an abandoned job, nobody there has been told.
Ending = Literal["failed", "abandoned", "cancelled"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)


class EndedJob(Frozen):
    version: Literal[1] = 1
    task_id: str
    payload: str
    ending: Ending
    cause: str
    at: float


class EndedJobs:
    """Only a task's latest ending is kept."""

    def __init__(self, redis: Redis, seconds: int) -> None:
        self._redis, self._seconds = redis, seconds

    def add(self, task_id: str, payload: bytes, ending: Ending, cause: str) -> None:
        now = time.time()
        job = EndedJob(
            task_id=task_id, payload=payload.decode(), ending=ending, cause=cause, at=now
        )
        with self._redis.pipeline() as pipeline:
            for other in ENDINGS:
                pipeline.zrem(key("endings", other), task_id)
                pipeline.zremrangebyscore(key("endings", other), "-inf", now - self._seconds)
            pipeline.set(key("ended", task_id), job.model_dump_json(), ex=self._seconds)
            pipeline.zadd(key("endings", ending), {task_id: now})
            pipeline.execute()

    def forget(self, task_id: str, *endings: Ending) -> None:
        """Only if it ended in one of these ways."""
        for ending in endings:
            if self._redis.zrem(key("endings", ending), task_id):
                self._redis.delete(key("ended", task_id))

    def count(self, ending: Ending) -> int:
        return self._redis.zcount(key("endings", ending), time.time() - self._seconds, "+inf")

    def all(self) -> list[EndedJob]:
        names = [
            key("ended", task_id.decode())
            for ending in ENDINGS
            for task_id in cast(list[bytes], self._redis.zrange(key("endings", ending), 0, -1))
        ]
        stored = self._redis.mget(names) if names else []
        return [EndedJob.model_validate_json(record) for record in stored if record]
