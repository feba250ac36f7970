"""What the gate benchmarks share: a plain run of a suite, and `testwright gate` itself."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.corpus import TESTWRIGHT, clean_environment, config_of
from bot.pipeline.run import Conclusion, Run
from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome
from gates.contract.language import Project
from gates.languages.python.install import build_environment

Found = TypeVar("Found")


def with_run(repo: Path, work: Path, measure: Callable[[Run], Found]) -> Found:
    """Calls `measure` with the change read, and the same cache that `run_gate` uses."""
    settings = Settings(data_dir=Path(clean_environment(work)["TESTWRIGHT_DATA_DIR"]))
    request = Request(
        repo=repo, base="main", repository=f"local:{repo.resolve()}", config=config_of(repo)
    )
    found = []

    def steps(run: Run) -> Conclusion:
        found.append(measure(run))
        return Outcome.SKIPPED, "Measured."

    result = Run(request, Resources(settings, open_sandbox(settings), Recorder())).carry_out(steps)
    if not found:
        raise SystemExit(f"{repo}: {result.reason}")
    return found[0]


def plain_seconds(run: Run) -> float:
    """`python -m pytest` as the project has it, with its bytecode cached: the faster of two."""
    sources, options = run.scope.shares[0].sources, run.config.project_options(None)
    project = Project(
        run.workspace, sources, options, run.resources.sandbox, cache_folder(run.settings)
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
