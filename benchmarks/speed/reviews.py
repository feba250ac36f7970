"""Whole reviews: beside the suite, after a further push, and against a deadline."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.corpus import CASES, TESTWRIGHT, clean_environment, config_of
from benchmarks.plain import forget_earlier_runs, print_row, settings_in, suite_seconds, with_change
from benchmarks.speed.replies import RecordedModel
from bot import pipeline
from bot.values.results import RunResult
from gates.languages.python.project.modules import module_name
from gates.sandbox.output import temporary_folder
from handlers.cli.local import local_request, local_resources
from tests.fakes.model import KEY, FakeModel, answer
from tests.repos import commit, make_change
from tests.reviews import SHOP

CLAMP = "\n\ndef clamp(value, most):\n    return most if value > most else value\n"
CLAMP_TEST = """
from {} import clamp


def test_clamp_lowers_only_what_is_above_the_limit():
    assert [clamp(n, 5) for n in (4, 5, 6)] == [4, 5, 5]
"""
FEE = "def fee_{n}(total):\n    if total {op} {n}:\n        return 0\n    return total + 4\n\n\n"
SMOKE = """
def test_smoke_{n}():
    time.sleep(3)
    for number in range(14):
        getattr(fees, f"fee_{{number}}")({n})

"""
FEE_TEST = "from shop import fees\n\n\ndef test_free_at_three():\n    assert fees.fee_3(3) == 0\n"
DEADLINE = 150


def timed_run(
    repo: Path, work: Path, model: FakeModel, *options: str, **variables: str
) -> tuple[dict, float]:
    """`testwright run`, knowing nothing of earlier runs but their environment and map."""
    forget_earlier_runs(work)
    command = [*TESTWRIGHT, "run", repo, "--base", "main", "--generator", "claude", "--json"]
    with model:
        env, started = clean_environment(work) | model.env | variables, time.monotonic()
        done = subprocess.run([*command, *options], env=env, capture_output=True, text=True)
        seconds = time.monotonic() - started
    if not done.stdout:
        raise SystemExit(f"{repo}: {done.stderr}")
    return json.loads(done.stdout), seconds


def outcome(result: dict) -> str:
    offered = sum(test["offered"] for test in result["tests"])
    return f"{result['outcome']}, {offered} offered{', partial' * result['partial']}"


def by_step(result: dict) -> str:
    return ", ".join(f"{step} {took:.1f}" for step, took in result["seconds"].items())


def from_cold(repos: Sequence[Path], work: Path) -> None:
    print_row("Case", "First review", "Outcome", "By step", header=True)
    for repo in repos:
        with temporary_folder(work) as empty:
            model = RecordedModel(work / "replies" / repo.name)
            result, seconds = timed_run(repo, work, model, TESTWRIGHT_DATA_DIR=str(empty))
        print_row(repo.name, f"{seconds:.0f}", outcome(result), by_step(result))


def in_suite_runs(repos: Sequence[Path], work: Path) -> None:
    print_row("Case", "Suite", "Review", "Ratio", "Outcome", "By step", header=True)
    ratios = []
    for repo in repos:
        suite = with_change(repo, work, suite_seconds)
        result, seconds = timed_run(repo, work, RecordedModel(work / "replies" / repo.name))
        ratios.append(seconds / suite)
        figures = (f"{figure:.1f}" for figure in (suite, seconds, ratios[-1]))
        print_row(repo.name, *figures, outcome(result), by_step(result))
    if ratios:
        print(f"\nMedian: {median(ratios):.1f} runs of the suite")


def after_a_push(repos: Sequence[Path], work: Path) -> None:
    """The push adds a small function. Its review is given the first one's, as in the service."""
    print_row("Case", "First", "Second", "Ratio", "Second's outcome", header=True)
    for original in repos:
        repo, path = work / "pushed" / original.name, CASES[original.name]["source"][0]
        shutil.rmtree(repo, ignore_errors=True)
        shutil.copytree(original, repo, symlinks=True)
        with_change(repo, work, suite_seconds)
        forget_earlier_runs(work)
        first, before = _review(repo, work, RecordedModel(work / "replies" / repo.name))
        commit(repo, {path: (repo / path).read_text() + CLAMP})
        reply = answer(CLAMP_TEST.format(module_name(path, ["src", "."])), target=path)
        second, after = _review(repo, work, FakeModel([reply]), first)
        figures = (f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}")
        print_row(repo.name, *figures, outcome(second.model_dump()))


def _review(
    repo: Path, work: Path, model: FakeModel, earlier: RunResult | None = None
) -> tuple[RunResult, float]:
    known = {"generator": "claude", "config": config_of(repo), "earlier_result": earlier}
    if earlier and earlier.proposal:
        known |= {"earlier": earlier.proposal.tests, "earlier_change": earlier.change_digest}
    request = local_request(repo, "main").model_copy(update=known)
    with model:
        settings = settings_in(work, anthropic_api_key=KEY, anthropic_base_url=model.url)
        resources = local_resources(settings, no_sandbox=False, keep_state=False)
        started = time.monotonic()
        return pipeline.review(request, resources), time.monotonic() - started


def with_a_slow_suite(work: Path) -> None:
    """Twenty tests of three seconds run fourteen changed functions, and assert nothing."""
    old, new = ("".join(FEE.format(n=n, op=op) for n in range(14)) for op in (">", ">="))
    smoke = "".join(SMOKE.format(n=n) for n in range(20))
    base = {
        "shop/fees.py": old,
        "tests/test_fees.py": f"import time\n\nfrom shop import fees\n\n{smoke}",
    }
    with tempfile.TemporaryDirectory() as folder:
        repo = make_change(Path(folder), SHOP | base, {"shop/fees.py": new})
        model = FakeModel([answer(FEE_TEST)])
        result, seconds = timed_run(repo, work, model, "--max-seconds", str(DEADLINE))
    print_row("Deadline", "Review", "Outcome", header=True)
    print_row(DEADLINE, f"{seconds:.0f}", outcome(result))
