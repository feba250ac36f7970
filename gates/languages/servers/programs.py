"""Finding the servers' programs on this machine."""

from pathlib import Path

from gates.ci.job import Database

PACKAGES = {Database.POSTGRES: "postgresql", Database.REDIS: "redis-server"}
_PATTERNS = {
    Database.POSTGRES: ("lib/postgresql/*/bin/initdb", "pgsql-*/bin/initdb", "bin/initdb"),
    Database.REDIS: ("bin/redis-server", "local/bin/redis-server", "bin/valkey-server"),
}


def program_of(name: str) -> Path | None:
    """The newest that a sandbox can see. For PostgreSQL it is `initdb`, beside the others."""
    patterns = next((each for database, each in _PATTERNS.items() if database == name), ())
    found = [path for pattern in patterns for path in Path("/usr").glob(pattern)]
    return max(found, key=lambda path: (len(str(path)), path), default=None)


def why_absent(name: str) -> str:
    package = next((each for database, each in PACKAGES.items() if database == name), None)
    if package and not program_of(name):
        return f"It is not installed where Testwright runs: install the package `{package}`"
    if package:
        return "Testwright starts it only in a sandbox, and only if `services` is not set"
    return "Testwright starts only PostgreSQL and Redis by itself"
