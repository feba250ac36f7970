from tests.stores import redis_server, settings, store  # noqa: F401
