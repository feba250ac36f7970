"""The servers that a step starts by a command."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from gates.ci.commands import SimpleCommand
from gates.ci.documents import mapping, read_text, read_yaml, sequence, text, variables_in
from gates.ci.job import Server, server_in, substituted
from gates.repo.workspace import Workspace

_COMPOSE_FILES = ("compose.yml", "compose.yaml", "docker-compose.yml", "docker-compose.yaml")


def servers_started(workspace: Workspace, command: SimpleCommand) -> list[Server]:
    words, line = command.words, " ".join(command.words)
    if re.match(r"docker[ -]compose\b", line) and "up" in words:
        return list(filter(None, _composed(workspace, command)))
    if re.match(r"docker run\b|(systemctl|service)\b.*\b(re)?start\b|redis-server\b", line):
        variables = variables_in(list(words))
        names = " ".join(word for word in words if "=" not in word)
        return list(filter(None, [server_in(names, ports=line, variables=variables)]))
    return []


def _composed(workspace: Workspace, command: SimpleCommand) -> Iterator[Server | None]:
    words = command.words
    named = [word for flag, word in pairwise(words) if flag in ("-f", "--file")]
    wanted = {word for word in words[words.index("up") + 1 :] if not word.startswith("-")}
    for name in named or _COMPOSE_FILES:
        path = posixpath.normpath(f"{command.folder}/{name}")
        dotenv = read_text(workspace, posixpath.join(posixpath.dirname(path), ".env"))
        known = dict(re.findall(r"""(?m)^(\w+)=["']?([^"'\r\n]*)""", dotenv))
        known |= command.variables
        for host, service in mapping(read_yaml(workspace, path), "services").items():
            if host in wanted or not wanted:
                service = mapping(service)
                own = variables_in(service.get("environment"))
                shared = known if sequence(service.get("env_file")) else {}
                yield server_in(
                    substituted(text(service.get("image")), known),
                    host=str(host),
                    ports=substituted(str(service.get("ports")), known),
                    variables=shared | {k: substituted(v, known) for k, v in own.items()},
                )
