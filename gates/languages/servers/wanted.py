"""Which servers a package's tests need: those that its CI starts, and those that errors name."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from gates.ci.choosing import TestJob, find_job
from gates.ci.commands import SimpleCommand
from gates.ci.job import PORTS, Database, Server
from gates.contract.language import Project
from gates.languages.servers.programs import program_of

UNREACHABLE = re.compile(
    r"connection refused|ECONNREFUSED|(could not|can't) connect|error -?\d+ connecting"
    r"|connection to server|(translate|resolve) host",
    re.IGNORECASE,
)
SIGNS = {
    Database.POSTGRES: r"\b5432\b|postgres|psycopg|asyncpg|connection to server|translate host",
    Database.REDIS: r"\b6379\b|redis",
}
_HOST = r"""(?:host name|resolve host) ["']([\w.-]+)|connecting to ([\w.-]+):"""
_PORT = r"(?:port |(?:localhost|127\.0\.0\.1|connecting to [\w.-]+):|\.s\.PGSQL\.)(\d{4,5})\b"


def usable_job(
    project: Project, package: str, runs_tests: Callable[[SimpleCommand], bool]
) -> TestJob | None:
    """The CI's test job, less what cannot or must not be copied here."""
    job = find_job(project.workspace, package, runs_tests)
    if job is None:
        return None
    options, isolated = project.options, project.sandbox.isolates
    startable = isolated and all(program_of(server.name) for server in job.servers)
    if options.services or (job.servers and not startable):
        # Its variables would lead to servers that are not there, or to the developer's own.
        job = replace(job, command=replace(job.command, variables={}), servers=(), preparation=())
    # A CI's steps never run outside a sandbox, and a repository's own `setup` replaces them.
    return job if isolated and not options.setup else replace(job, preparation=())


def mended(servers: Mapping[str, Server], errors: str) -> dict[str, Server]:
    """With the servers, host names, roles and databases that the errors say are missing."""
    found = dict(servers)
    for line in filter(UNREACHABLE.search, errors.splitlines()):
        for name in (n for n, sign in SIGNS.items() if re.search(sign, line, re.IGNORECASE)):
            server = found.get(name) or Server(name, PORTS[name])
            if host := re.search(_HOST, line, re.ASCII):
                server = replace(server, host=host[1] or host[2])
            if (port := re.search(_PORT, line)) and 1024 <= int(port[1]) < 65536:
                server = replace(server, port=int(port[1]))
            found |= {name: server} if program_of(name) else {}
    for kind, variable in (("role", "POSTGRES_USER"), ("database", "POSTGRES_DB")):
        missing = re.search(rf'{kind} "([\w.-]+)" does not exist', errors)
        if missing and (postgres := found.get(Database.POSTGRES)):
            variables = {**postgres.variables, variable: missing[1]}
            found[Database.POSTGRES] = replace(postgres, variables=variables)
    return found
