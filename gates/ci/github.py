"""The jobs of GitHub's workflows that run on Linux, once for each row of their matrix."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from gates.ci.documents import mapping, read_yaml, sequence, text, variables_in
from gates.ci.expressions import Known, filled, filled_or_empty, may_hold
from gates.ci.job import Job, Server, Step, server_in
from gates.repo.workspace import Workspace
from gates.sandbox.command import TREE

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_MOST_ROWS = 256  # GitHub's own limit
_ALWAYS_KNOWN = {"github.workspace": TREE, "runner.os": "Linux", "runner.temp": "/tmp"}

Table = dict[str, Any]


def github_jobs(workspace: Workspace) -> Iterator[Job]:
    for path in sorted(filter(_WORKFLOW.fullmatch, workspace.trusted_paths)):
        workflow = read_yaml(workspace, path)
        for name, job in mapping(workflow, "jobs").items():
            for row in _rows(mapping(job, "strategy", "matrix")):
                known = _ALWAYS_KNOWN | row
                system = filled_or_empty(str(mapping(job).get("runs-on")), known)
                if not re.search("windows|macos", system, re.IGNORECASE):
                    yield _job(workspace, path, str(name), workflow, mapping(job), known)


def _rows(matrix: Table) -> list[dict[str, str]]:
    axes = {key: sequence(v) for key, v in matrix.items() if key not in ("include", "exclude")}
    combinations = islice(product(*axes.values()), _MOST_ROWS) if axes else ()
    rows = [_flat(dict(zip(axes, values, strict=True))) for values in combinations]
    excluded = [_flat(mapping(entry)) for entry in sequence(matrix.get("exclude"))]
    rows = [row for row in rows if not any(e and e.items() <= row.items() for e in excluded)]
    originals = [(dict(row), row) for row in rows]
    for entry in (_flat(mapping(entry)) for entry in sequence(matrix.get("include"))):
        fitting = [
            row for was, row in originals if all(was.get(k, v) == v for k, v in entry.items())
        ]
        for row in fitting:
            row.update(entry)
        rows += [] if fitting else [entry]
    return rows[:_MOST_ROWS] or [{}]


def _flat(row: Table) -> dict[str, str]:
    flat = {f"matrix.{key}": value for key, value in row.items() if isinstance(value, str)}
    for key, table in row.items():
        flat |= {f"matrix.{key}.{name}": text(value) for name, value in mapping(table).items()}
    return flat


def _job(
    workspace: Workspace, path: str, name: str, workflow: Table, job: Table, known: Known
) -> Job:
    shared = _variables(workflow.get("env"), known)
    shared |= _variables(job.get("env"), _with_variables(known, shared))
    known = _with_variables(known, shared)
    defaults = mapping(workflow, "defaults", "run") | mapping(job, "defaults", "run")
    servers = [
        server_in(
            filled_or_empty(text(mapping(service).get("image")), known),
            host=str(host),
            ports=mapping(service).get("ports"),
            variables=_variables(mapping(service).get("env"), known),
        )
        for host, service in mapping(job, "services").items()
    ]
    steps, versions = [], dict[str, str]()
    for step in _steps(workspace, job):
        if not may_hold(text(step.get("if")), known):
            continue
        inputs = _variables(step.get("with"), known)
        versions |= {k: v for k in ("python", "node") if (v := inputs.get(f"{k}-version"))}
        servers.append(_started_by_action(text(step.get("uses")), inputs))
        if script := text(step.get("run")):
            folder = filled_or_empty(text((defaults | step).get("working-directory")), known)
            variables = shared | _variables(step.get("env"), known)
            steps.append(Step(filled_or_empty(script, known), folder or ".", variables))
    return Job(path, name, tuple(steps), tuple(filter(None, servers)), versions)


def _steps(workspace: Workspace, job: Table) -> Iterator[Table]:
    """An action of the repository's own stands for its steps."""
    for step in map(mapping, sequence(job.get("steps"))):
        yield step
        if (action := text(step.get("uses"))).startswith("./"):
            folder = action[2:].rstrip("/")
            for name in ("action.yml", "action.yaml"):
                runs = mapping(read_yaml(workspace, f"{folder}/{name}"), "runs")
                yield from map(mapping, sequence(runs.get("steps")))


def _started_by_action(action: str, inputs: dict[str, str]) -> Server | None:
    names = {"POSTGRES_USER": r"user(name)?$", "POSTGRES_DB": r"(db|database)$"}
    variables = {
        name: value
        for name, pattern in names.items()
        for key, value in inputs.items()
        if re.search(pattern, key)
    }
    return None if action.startswith("./") else server_in(action, variables=variables)


def _variables(table: object, known: Known) -> dict[str, str]:
    values = {name: filled(value, known) for name, value in variables_in(table).items()}
    return {name: value for name, value in values.items() if value is not None}


def _with_variables(known: Known, variables: dict[str, str]) -> Known:
    return {**known, **{f"env.{name}": value for name, value in variables.items()}}
