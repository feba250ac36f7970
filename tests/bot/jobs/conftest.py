from tests.fakes.forges import forge  # noqa: F401
from tests.stores import redis_server, settings, store  # noqa: F401
