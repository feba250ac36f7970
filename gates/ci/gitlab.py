"""The jobs of `.gitlab-ci.yml`, and of the repository's files that it includes."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from gates.ci.documents import mapping, read_yaml, sequence, text, variables_in
from gates.ci.job import Job, Server, Step, server_in, substituted
from gates.repo.workspace import Workspace
from gates.sandbox.command import TREE

_PATH = ".gitlab-ci.yml"
_INHERITED = ("image", "services", "before_script")
_DEEPEST = 4
_MOST_LINES = 200

Table = dict[str, Any]


def gitlab_jobs(workspace: Workspace) -> Iterator[Job]:
    document = read_yaml(workspace, _PATH)
    for entry in sequence(document.get("include")):
        local = text(entry) or text(mapping(entry).get("local"))
        document = read_yaml(workspace, local.lstrip("/")) | document
    defaults = {key: document.get(key) for key in _INHERITED} | mapping(document, "default")
    defaults["variables"] = document.get("variables")
    for name in document:
        job = _merged(defaults, _extended(document, name, _DEEPEST))
        if "script" in job and not str(name).startswith("."):
            yield _job(document, str(name), job)


def _extended(document: Table, name: str, depth: int) -> Table:
    job: Table = {}
    for parent in sequence(mapping(document, name).get("extends"))[:5] if depth else ():
        job = _merged(job, _extended(document, text(parent), depth - 1))
    return _merged(job, mapping(document, name))


def _merged(general: Table, special: Table) -> Table:
    variables = mapping(general, "variables") | mapping(special, "variables")
    return general | special | {"variables": variables}


def _job(document: Table, name: str, job: Table) -> Job:
    variables = {"CI_PROJECT_DIR": TREE}
    for row in sequence(mapping(job, "parallel").get("matrix"))[:1]:
        variables |= {
            key: text(v) for key, each in mapping(row).items() for v in sequence(each)[:1]
        }
    for key, value in variables_in(job["variables"]).items():
        variables.setdefault(key, value)
    variables = {key: substituted(value, variables) for key, value in variables.items()}
    variables = {key: value for key, value in variables.items() if "$" not in value}
    image = substituted(_image(job.get("image")), variables)
    versions = dict(re.findall(r"\b(python|node):?(\d[\d.]*)", image))
    servers = (_server(service, variables) for service in sequence(job.get("services")))
    # All the lines run in one shell, so that a `cd` or an `export` lasts.
    lines = _lines(document, [job.get("before_script"), job["script"]], 2 * _DEEPEST)
    step = Step("\n".join(islice(lines, _MOST_LINES)), ".", variables)
    return Job(_PATH, name, (step,), tuple(filter(None, servers)), versions)


def _image(value: object) -> str:
    return text(value) or text(mapping(value).get("name"))


def _server(service: object, variables: dict[str, str]) -> Server | None:
    image = substituted(_image(service), variables)
    alias = text(mapping(service).get("alias")).partition(",")[0]
    own = variables_in(mapping(service).get("variables"))
    host = alias or image.partition(":")[0].replace("/", "-")
    return server_in(image, host=host, variables=variables | own)


def _lines(document: Table, value: object, depth: int) -> Iterator[str]:
    if isinstance(value, tuple) and value:
        *tables, key = map(text, value)
        value = [mapping(document, *tables).get(key)]
    if isinstance(value, list) and depth:
        for item in value:
            yield from _lines(document, item, depth - 1)
    else:
        yield text(value)
