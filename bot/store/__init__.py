"""Everything that the service remembers. It is all in Redis; a worker keeps only caches."""

from redis import Redis, RedisError

from bot.settings import Settings
from bot.store.connection import open_redis, private_socket
from bot.store.documents import Documents, StoredReplies
from bot.store.ended import EndedJobs
from bot.store.keys import DAY, key
from bot.store.last_seen import LastSeen
from bot.store.ledger import Ledger
from bot.store.pulls import Pulls
from bot.store.signing import Signer
from bot.store.spending import Spending
from bot.store.usage import Usage
from gates.errors import ExplainedError


class StoreError(ExplainedError):
    """Redis cannot be reached."""


class Store:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self.redis = redis
        self.ledger = Ledger(redis, settings.lease_seconds)
        self.pulls = Pulls(redis, Signer(settings), settings.retention_days * DAY)
        self.last_seen = LastSeen(redis, settings.retention_days * DAY)
        self.ended = EndedJobs(redis, settings.retention_days * DAY)
        self.spending = Spending(redis, settings)
        self.usage = Usage(redis)
        self.runs = Documents(redis, "run", settings.run_retention_days * DAY)
        self._replies = Documents(redis, "reply", settings.run_retention_days * DAY)

    def check_writable(self) -> None:
        """A server that is full, or only a replica, still answers a ping. Raises RedisError."""
        self.redis.set(key("probe"), 1, ex=1)

    def replies(self, repository: str) -> StoredReplies:
        return StoredReplies(self._replies, repository)


def connect(settings: Settings, *, patience: float = 0) -> Store:
    """To `REDIS_URL`, or else to the Redis of a `serve` on this machine. Raises StoreError."""
    redis = open_redis(settings, patience)
    try:
        redis.ping()
    except RedisError as error:
        if settings.redis_url:
            cause = str(error).rstrip(".")
            raise StoreError(
                f"Cannot use Redis: {cause}. Check REDIS_URL, and that the server is running."
            ) from None
        raise StoreError(
            f"No Redis answers at {private_socket(settings)}. "
            "Start `testwright serve` with the same data folder, or set REDIS_URL."
        ) from None
    return Store(redis, settings)
