"""The planted-bug step beside mutmut, on the same changes and the same cores."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.corpus import CASES, clean_environment
from benchmarks.plain import print_row, suite_seconds, with_change
from bot.pipeline.context import Context
from bot.pipeline.preparing import install
from bot.pipeline.reading import ScopedChange
from gates.baseline.measure import measure_baseline
from gates.baseline.memory import Memory
from gates.baseline.package import InstalledPackage
from gates.contract.trials import Session, Trial

MUTMUT = "mutmut==3.10.0"


class Tap:
    """Leaves out the base and the own command, and keeps the sessions that plant bugs."""

    def __init__(self, toolchain):
        self.toolchain, self.planting = toolchain, []

    def __getattr__(self, name):
        return getattr(self.toolchain, name)

    def run(self, sessions):
        self.planting += [s for s in sessions if any(trial.mutant for trial in s.trials)]
        return self.toolchain.run(
            [replace(s, test_files=()) if s.on_base or s.as_configured else s for s in sessions]
        )


def ours(context: Context, scoped: ScopedChange) -> tuple[int, float, float, list[str]]:
    """Bugs planted, seconds from a cached environment on, bugs a second, and the functions."""
    started = time.monotonic()
    package = replace(install(context, scoped).packages[0], memory=Memory())
    tap = Tap(package.toolchain)
    baseline = measure_baseline(replace(package, tools=replace(package.tools, toolchain=tap)))
    whole = time.monotonic() - started
    # As for mutmut: only bugs in functions, only those that a test reaches, and without loading.
    (session,) = tap.planting
    trials = tuple(trial for trial in session.trials if not trial.mutant.at_import)
    loading, running = (
        seconds_for(package, replace(session, trials=each))
        for each in ((Trial(()),) * len(trials), trials)
    )
    return len(baseline.mutants), whole, len(trials) / (running - loading), mutmut_patterns(package)


def seconds_for(package: InstalledPackage, session: Session) -> float:
    started = time.monotonic()
    package.toolchain.run([session])
    return time.monotonic() - started


def mutmut_patterns(package: InstalledPackage) -> list[str]:
    patterns = set()
    for mutant in (mutant for mutant in package.all_mutants if mutant.function):
        module = mutant.path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
        owner, _, name = mutant.function.rpartition(".")
        mangled = f"xǁ{owner}ǁ{name}" if owner else f"x_{name}"
        patterns.add(f"{module.replace('/', '.')}.{mangled}__mutmut_*")
    return sorted(patterns)


def mutmut(name: str, repo: Path, work: Path, patterns: list[str]) -> tuple[int, float, float]:
    case, env = CASES[name], clean_environment(work)
    copy, venv = work / "mutmut" / name, work / "mutmut" / f"{name}-venv"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(repo, copy)
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, venv], check=True, env=env)
    wanted = ["--compile-bytecode", MUTMUT, *case["test_deps"], "-e", copy]
    subprocess.run([*uv, "pip", "install", "-p", venv, *wanted], check=True, env=env)
    changed = [path for path in case["source"] if path.endswith(".py")]
    everything = [path.name for path in copy.iterdir() if not path.name.startswith(".")]
    roots = sorted({path.partition("/")[0] for path in changed})
    with (copy / "pyproject.toml").open("a") as config:
        config.write(f"\n[tool.mutmut]\nsource_paths = {roots}\nonly_mutate = {changed}\n")
        config.write(f"also_copy = {[entry for entry in everything if entry not in roots]}\n")
        config.write(
            f"pytest_add_cli_args = {['--no-cov'] * ('pytest-cov' in case['test_deps'])}\n"
        )
    started = time.monotonic()
    command = [venv / "bin/mutmut", "run", *patterns]
    done = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    rate = re.search(r"([\d.]+) mutations/second", done.stdout)
    if not rate:
        sys.exit(f"mutmut failed on {name}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return len(set(re.findall(r"\S+__mutmut_\d+", done.stdout))), seconds, float(rate[1])


def compare(repos: Sequence[Path], work: Path) -> None:
    columns = ("Case", "Bugs: ours, mutmut's", "Seconds", "Times faster", "Bugs a second", "Ratio")
    print_row(*columns, header=True)
    for repo in repos:
        with_change(repo, work, suite_seconds)  # This installs the environment.
        planted, seconds, rate, patterns = with_change(repo, work, ours)
        their_count, their_seconds, their_rate = mutmut(repo.name, repo, work, patterns)
        print_row(
            repo.name,
            f"{planted}, {their_count}",
            f"{seconds:.1f}, {their_seconds:.1f}",
            f"{their_seconds / seconds:.1f}",
            f"{rate:.1f}, {their_rate:.1f}",
            f"{rate / their_rate:.1f}",
        )
