"""The planted-bug step beside Stryker, on the same changed lines and the same cores.

Both times include a first run of the tests with coverage, and leave out the install.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from benchmarks.corpus import clean_environment
from benchmarks.plain import complete_map, print_row, with_change
from benchmarks.speed.beside_mutmut import Tap
from bot.pipeline.context import Context
from bot.pipeline.preparing import install
from bot.pipeline.reading import ScopedChange
from gates.baseline.measure import measure_baseline
from gates.baseline.memory import Memory
from gates.contract.mutants import Fate

VERSION = "9.1.1"
NO_NETWORK = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]


def ours(context: Context, scoped: ScopedChange) -> tuple[int, float, str, list[str]]:
    """Bugs decided, seconds, the runner, and the changed lines as Stryker names them."""
    package = install(context, scoped).packages[0]
    test_map, tools = complete_map(context, package), package.tools
    tapped = replace(package, tools=replace(tools, toolchain=Tap(tools.toolchain)), memory=Memory())
    started = time.monotonic()
    baseline = measure_baseline(tapped, test_map=test_map)
    seconds = time.monotonic() - started
    ranges = [
        f"{path}:{run[0][1]}-{run[-1][1]}"
        for path, lines in package.watch.items()
        for _, group in groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0])
        for run in [list(group)]
    ]
    runner = "vitest" if "vitest" in package.toolchain.versions else "jest"
    return sum(each.fate is not Fate.NOT_RUN for each in baseline.mutants), seconds, runner, ranges


def stryker(repo: Path, work: Path, runner: str, ranges: Sequence[str]) -> tuple[int, float]:
    copy, env = work / "stryker" / repo.name, clean_environment(work)
    if not (copy / "node_modules/.bin/stryker").exists():
        shutil.copytree(repo, copy, symlinks=True, dirs_exist_ok=True)
        wanted = [f"@stryker-mutator/{name}@{VERSION}" for name in ("core", f"{runner}-runner")]
        options = ["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--silent"]
        subprocess.run(["npm", "install", *options, *wanted], cwd=copy, env=env, check=True)
    config = {"testRunner": runner, "mutate": ranges, "reporters": ["json"]}
    config |= {"coverageAnalysis": "perTest", "concurrency": len(os.sched_getaffinity(0))}
    (copy / "stryker.config.json").write_text(json.dumps(config))
    started = time.monotonic()
    command = [*NO_NETWORK, "node_modules/.bin/stryker", "run"]
    done = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if done.returncode:
        sys.exit(f"Stryker failed on {repo.name}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    files = json.loads((copy / "reports/mutation/mutation.json").read_bytes())["files"]
    return sum(len(file["mutants"]) for file in files.values()), seconds


def compare(repos: Sequence[Path], work: Path) -> None:
    columns = ("Case", "Runner", "Bugs: ours, Stryker's", "Seconds", "Bugs a second", "Ratio")
    print_row(*columns, header=True)
    for repo in repos:
        count, seconds, runner, ranges = with_change(repo.resolve(), work, ours)
        their_count, their_seconds = stryker(repo.resolve(), work, runner, ranges)
        rate, their_rate = count / seconds, their_count / their_seconds
        print_row(
            repo.name,
            runner,
            f"{count}, {their_count}",
            f"{seconds:.1f}, {their_seconds:.1f}",
            f"{rate:.2f}, {their_rate:.2f}",
            f"{rate / their_rate:.1f}",
        )
