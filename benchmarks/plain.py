"""What the gate benchmarks share: a plain run of a suite, and `testwright gate` itself."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.corpus import TESTWRIGHT, clean_environment, config_of
from bot.pipeline.context import Context
from bot.pipeline.reading import ScopedChange, read_change
from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from gates.contract.language import Project
from gates.languages.python.install import build_environment
from gates.sandbox.output import remove_folder

Found = TypeVar("Found")


def with_change(repo: Path, work: Path, measure: Callable[[Context, ScopedChange], Found]) -> Found:
    """Calls `measure` with the change read, and the same cache that `run_gate` uses."""
    settings = Settings(data_dir=Path(clean_environment(work)["TESTWRIGHT_DATA_DIR"]))
    with read_case(repo, settings) as (context, scoped):
        return measure(context, scoped)


@contextmanager
def read_case(
    repo: Path, settings: Settings, head: str | None = None
) -> Iterator[tuple[Context, ScopedChange]]:
    repository = f"local:{repo.resolve()}"
    request = Request(
        repo=repo, base="main", head=head, repository=repository, config=config_of(repo)
    )
    context = Context(request, Resources(settings, open_sandbox(settings), Recorder()))
    try:
        yield context, read_change(context)
    finally:
        remove_folder(context.folder)


def plain_seconds(context: Context, scoped: ScopedChange) -> float:
    """`python -m pytest` as the project has it, with its bytecode cached: the faster of two."""
    sources, options = scoped.scope.packages[0].sources, context.config.project_options(None)
    project = Project(
        scoped.workspace, sources, options, context.sandbox, cache_folder(context.settings)
    )
    environment = build_environment(project)
    command = [str(environment.python), "-m", "pytest", "-q"]
    environment.run([*command, "--collect-only"], keep_writes=True)
    return min(environment.run(command).seconds for _ in range(2))


def run_gate(repo: Path, files: list[Path], work: Path) -> tuple[dict[str, Any], float]:
    command = [*TESTWRIGHT, "gate", repo, *files, "--base", "main", "--json"]
    started = time.monotonic()
    done = subprocess.run(command, env=clean_environment(work), capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(f"{repo}: {done.stdout[-2000:]}{done.stderr}")
    return json.loads(done.stdout), time.monotonic() - started


def print_row(*cells: object, header: bool = False) -> None:
    print(
        f"| {' | '.join(map(str, cells))} |" + ("\n" + "|---" * len(cells) + "|") * header,
        flush=True,
    )
