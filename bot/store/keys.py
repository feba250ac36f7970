"""Names in Redis. The version in the prefix covers the layout; records carry their own."""

PREFIX = "testwright:1:"
DAY = 24 * 3600


def key(*parts: str) -> str:
    return PREFIX + ":".join(parts)
