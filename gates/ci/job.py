"""One job of a CI, in the same terms for GitHub and GitLab."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Database(StrEnum):
    POSTGRES = "PostgreSQL"
    REDIS = "Redis"


PORTS = {Database.POSTGRES: 5432, Database.REDIS: 6379}
_NAMES = {
    Database.POSTGRES: r"postgres|postgis|pgvector|timescale",
    Database.REDIS: r"redis|valkey",
}
_OTHER_SERVERS = r"mysql|mariadb|mongo|elasticsearch|opensearch|rabbitmq|kafka|mssql|oracle"


@dataclass(frozen=True)
class Server:
    name: str  # a `Database` if we can start it
    port: int = 0
    host: str = "localhost"
    # As its image takes them, such as POSTGRES_USER.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    script: str
    folder: str = "."
    variables: Mapping[str, str] = field(default_factory=dict)  # the job's too


@dataclass(frozen=True)
class Job:
    path: str  # of the file that defines it
    name: str
    steps: tuple[Step, ...]
    servers: tuple[Server, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # "python" and "node"


def server_in(
    text: str, *, host: str = "localhost", ports: object = (), variables: Mapping[str, str] = {}
) -> Server | None:
    """The server that an image, an action or a system service is named for."""
    for database, pattern in _NAMES.items():
        if re.search(pattern, text, re.IGNORECASE):
            published = re.search(rf"\b(\d{{1,5}}):{PORTS[database]}\b", str(ports))
            # The sandbox has one address, where a port below 1024 cannot be opened.
            port = int(published[1]) if published else 0
            port = port if 1024 <= port < 65536 else PORTS[database]
            host = host if re.fullmatch(r"[\w.-]+", host, re.ASCII) else "localhost"
            return Server(database, port, host, variables)
    other = re.search(_OTHER_SERVERS, text, re.IGNORECASE)
    return Server(other[0]) if other else None


def substituted(text: str, variables: Mapping[str, str]) -> str:
    """With `$NAME`, `${NAME}` and `${NAME:-default}` filled in, where the value is known."""

    def value(found: re.Match[str]) -> str:
        default = found["default"] if found["default"] is not None else found[0]
        return variables.get(found["braced"] or found["plain"], default)

    pattern = r"\$\{(?P<braced>\w+)(?::?-(?P<default>[^}]*)|:?\?[^}]*)?\}|\$(?P<plain>\w+)"
    return re.sub(pattern, value, text)
