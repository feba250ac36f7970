"""A store on a real Redis, for tests that need no running service."""

import pytest

from bot.settings import Settings
from bot.store import connect
from tests.scenarios.service import RedisServer


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def settings(redis_server, tmp_path):
    forge = {"gitlab_token": "dummy-token", "gitlab_webhook_secret": "dummy-secret"}
    return Settings(_env_file=None, redis_url=redis_server.url, data_dir=tmp_path, **forge)


@pytest.fixture
def store(settings):
    return connect(settings)
