"""What the benchmarks share: a plain run of a suite, and `testwright gate` itself."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.corpus import TESTWRIGHT, clean_environment, config_of
from bot.pipeline.context import Context
from bot.pipeline.mapping import current_map
from bot.pipeline.preparing import install
from bot.pipeline.reading import ScopedChange, read_change
from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from gates.baseline.calibration import own_session
from gates.baseline.code_map import TestMap
from gates.baseline.package import InstalledPackage
from gates.languages.javascript.toolchain import JavaScriptToolchain
from gates.sandbox.output import remove_folder

Found = TypeVar("Found")
# A suite quicker than this is run twice, and the faster run counts.
_SECONDS_WORTH_REPEATING = 15


def with_change(repo: Path, work: Path, measure: Callable[[Context, ScopedChange], Found]) -> Found:
    """Calls `measure` with the change read, and the same cache that `run_gate` uses."""
    with read_case(repo, settings_in(work)) as (context, scoped):
        return measure(context, scoped)


def settings_in(work: Path, **fields: object) -> Settings:
    return Settings(data_dir=Path(clean_environment(work)["TESTWRIGHT_DATA_DIR"]), **fields)


def forget_earlier_runs(work: Path) -> None:
    for folder in cache_folder(settings_in(work)).glob("*/earlier-runs-*"):
        remove_folder(folder)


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


def suite_seconds(context: Context, scoped: ScopedChange) -> float:
    """Every test of the changed packages under their own command. Also fills the caches."""
    total = 0.0
    for package in install(context, scoped).packages:
        complete_map(context, package)
        first = _whole_suite(package)
        total += min(first, _whole_suite(package)) if first < _SECONDS_WORTH_REPEATING else first
    return total


def complete_map(context: Context, package: InstalledPackage) -> TestMap:
    """One review measures only part of a long suite."""
    known = TestMap()
    while len((found := current_map(context, package)).files) > len(known.files):
        known = found
    return known


def _whole_suite(package: InstalledPackage) -> float:
    toolchain, started = package.toolchain, time.monotonic()
    files = toolchain.test_files()
    if isinstance(toolchain, JavaScriptToolchain):
        return toolchain._launcher.run_plainly(files, {}, 3600).seconds
    toolchain.run([own_session(files, 1200)])
    return time.monotonic() - started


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
