"""Judges the labelled edits to tests, or the last commits of a clone that edit tests.

python -m benchmarks.weakening WORK [CASE...]
python -m benchmarks.weakening WORK --clone PATH [--last 30]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.corpus import clean_environment, config_of
from benchmarks.plain import print_row
from benchmarks.weakening_cases import CASES
from bot.pipeline.comparing import compare_tests
from bot.pipeline.context import Context
from bot.pipeline.preparing import Measurement
from bot.pipeline.reading import read_change
from bot.pipeline.result import Conclusion, StepValue, carry_out
from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, WarningKind
from gates.contract.language import Role
from gates.deadline import Deadline
from gates.languages.registry import classify
from gates.repo.git import git_text


def compare(request: Request, settings: Settings, seconds: float = 600) -> RunResult:
    """The pipeline's comparison of old and new tests, with no other step."""
    resources = Resources(
        settings, open_sandbox(settings), Recorder(), deadline=Deadline.after(seconds)
    )
    context = Context(request, resources)

    def steps() -> Iterator[StepValue]:
        scoped = read_change(context)
        yield compare_tests(context, scoped, Measurement(), is_main=True)
        yield Conclusion(Outcome.NOTHING_TO_TEST, "The tests were compared.")

    return carry_out(context, steps())


def judged_right(name: str, result: RunResult) -> bool:
    if result.outcome is Outcome.FAILED or not CASES[name].weakened:
        return result.outcome is not Outcome.FAILED and not result.warnings
    weakenings = (w.text for w in result.warnings if w.kind is WarningKind.WEAKENS_TEST)
    return any(text.startswith(f"`{CASES[name].weakened}`") for text in weakenings)


def _said(result: RunResult) -> str:
    said = [
        f"{w.kind}: {w.text}" + (f" ({w.path}:{w.line})" if w.path else "") for w in result.warnings
    ]
    said += [result.reason] if result.outcome is Outcome.FAILED else []
    return "<br>".join(said).replace("|", r"\|").replace("\n", " ")


def _labelled(names: list[str], work: Path, settings: Settings) -> None:
    print_row("Edit", "Label", "Right", "Seconds", "Said", header=True)
    right = 0
    for name in names:
        with tempfile.TemporaryDirectory(dir=work) as folder:
            repo, started = CASES[name].build(Path(folder, "repo")), time.monotonic()
            result = compare(Request(repo=repo, base="main", repository="labelled"), settings)
        right += (is_right := judged_right(name, result))
        label = "weakening" if CASES[name].weakened else "harmless"
        seconds = f"{time.monotonic() - started:.1f}"
        print_row(name, label, "yes" if is_right else "NO", seconds, _said(result))
    print(f"\n{right} of {len(names)} judged right")


def _editing_commits(clone: Path) -> Iterator[str]:
    """Those that change or delete a test file, and do not only add one."""
    for commit in git_text(clone, "rev-list", "--first-parent", "--min-parents=1", "HEAD").split():
        paths = git_text(clone, "diff", "--name-only", "--diff-filter=MDR", f"{commit}^", commit)
        if any(found[1] is Role.TEST for found in filter(None, map(classify, paths.splitlines()))):
            yield commit


def _history(clone: Path, last: int, seconds: float, settings: Settings) -> None:
    print_row("Commit", "Subject", "Seconds", "Said", header=True)
    for commit in islice(_editing_commits(clone), last):
        request = Request(
            repo=clone,
            base=f"{commit}^",
            head=commit,
            repository=f"local:{clone}",
            config=config_of(clone),
        )
        started = time.monotonic()
        said = _said(compare(request, settings, seconds))
        subject = git_text(clone, "log", "-1", "--format=%s", commit).replace("|", r"\|")
        print_row(commit[:10], subject, f"{time.monotonic() - started:.1f}", said)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a folder for caches")
    parser.add_argument("cases", nargs="*", help="by default, all the labelled edits")
    parser.add_argument("--clone", type=Path, help="judge this clone's commits instead")
    parser.add_argument("--last", type=int, default=30)
    parser.add_argument("--max-seconds", type=float, default=600, help="for each commit")
    args = parser.parse_intermixed_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"no case is named {min(unknown)}; choose from {', '.join(CASES)}")
    work = args.work.resolve()
    settings = Settings(data_dir=Path(clean_environment(work)["TESTWRIGHT_DATA_DIR"]))
    if args.clone:
        _history(args.clone.resolve(), args.last, args.max_seconds, settings)
    else:
        _labelled(args.cases or [*CASES], work, settings)


if __name__ == "__main__":
    main()
