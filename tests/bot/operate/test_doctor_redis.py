import pytest
from redis import Redis

from bot.operate.doctor.service import check_redis
from tests.stores import redis_server, settings  # noqa: F401


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"redis_version": "6.0.16"}, "too old"),
        ({"cluster_enabled": 1}, "cluster"),
        ({"redis_version": "6.2.0"}, None),
        ({"redis_version": "10.0.1"}, None),
    ],
)
def test_a_redis_that_the_queue_cannot_use_fails(settings, monkeypatch, facts, said):  # noqa: F811
    real = Redis.info
    monkeypatch.setattr(Redis, "info", lambda redis: real(redis) | facts)

    failures = [check.detail for check in check_redis(settings, needed=False) if check.failed]

    assert [said in detail for detail in failures] == ([True] if said else [])
