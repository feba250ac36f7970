"""The `claude` generator beside the maintainers' tests and one plain prompt, on real changes.

    python -m benchmarks.quality generate WORK [CASE...]   run Testwright; replies come from files
    python -m benchmarks.quality pending WORK              list the prompts that lack a reply
    python -m benchmarks.quality score WORK [CASE...]      plant held-out bugs, and run all three
    python -m benchmarks.quality report WORK               print the tables

Every step keeps its results under WORK, and takes up where it stopped. The reply to
WORK/replies/CASE/ID.prompt.md is the file ID.reply.txt beside it. See docs/quality.md.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.corpus import PYTHON_CASES, build_case
from benchmarks.model_relay import unanswered
from benchmarks.quality_runs import FINISHED, generate
from benchmarks.quality_scores import REGRESSED, Score, findings_in, score
from bot.settings import Settings
from bot.values.results import RunResult

CONTENDERS = ("testwright", "maintainers", "plain prompt")


def result_of(work: Path, name: str) -> RunResult | None:
    out = work / "runs" / name
    if not (out / FINISHED).exists():
        return None
    return RunResult.model_validate_json((out / "results.json").read_bytes())


def score_of(work: Path, name: str) -> Score | None:
    path = work / "scores" / f"{name}.json"
    return Score.model_validate_json(path.read_bytes()) if path.exists() else None


def score_all(repos: dict[str, Path], work: Path) -> None:
    settings = Settings(data_dir=Path(os.environ.get("TESTWRIGHT_DATA_DIR", work / "data")))
    (work / "scores").mkdir(parents=True, exist_ok=True)
    for name, repo in repos.items():
        result, earlier = result_of(work, name), score_of(work, name)
        if earlier is None or earlier.run_id != (result.run_id if result else ""):
            scored = score(name, repo, settings, result, earlier)
            (work / "scores" / f"{name}.json").write_text(scored.model_dump_json(indent=1))
        print(f"{name}: scored{'' if result else ', but for Testwright'}", file=sys.stderr)


def table(rows: Iterable[Sequence[object]]) -> str:
    header, *body = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([header, "|---" * (header.count(" | ") + 1) + "|", *body])


def by_case(scores: dict[str, Score], results: dict[str, RunResult]) -> Iterator[list[object]]:
    yield ["Case", "Missed by the suite", "Testwright", "Lines", "Maintainers", "Plain prompt",
           "Calls in sequence", "Dollars"]  # fmt: skip
    for name, each in scores.items():
        ours, *rivals = (len(each.entries[who].caught & each.unseen) for who in CONTENDERS)
        lines, cost = each.entries["testwright"].lines, results[name].cost
        dollars = f"{cost.dollars or 0:.3f}"
        yield [name, len(each.unseen), ours, lines, *rivals, cost.calls_in_sequence, dollars]


def side_by_side(scores: Sequence[Score]) -> Iterator[list[object]]:
    entries = [[each.entries[who] for each in scores] for who in CONTENDERS]
    unseen = sum(len(each.unseen) for each in scores)
    missed = sum(len(each.missed) for each in scores)
    measures = {
        f"Changes with a test that fails on the base, of {len(scores)}": lambda found: sum(
            entry.fails_on_base for entry in found
        ),
        f"Unseen bugs caught, of {unseen} that the suite misses": lambda found: sum(
            len(entry.caught & each.unseen) for entry, each in zip(found, scores, strict=True)
        ),
        f"With those that Testwright can plant too, of {missed}": lambda found: sum(
            len(entry.caught) for entry in found
        ),
        "Lines added, median": lambda found: median(entry.lines for entry in found),
        "Changes with a failing, skipped or flaky test": lambda found: sum(
            bool(entry.red or entry.skipped or entry.flaky) for entry in found
        ),
    }
    yield ["", *(who.capitalize() for who in CONTENDERS)]
    for title, measure in measures.items():
        yield [title, *map(measure, entries)]


def findings(scores: dict[str, Score], results: dict[str, RunResult]) -> Iterator[str]:
    for name, each in scores.items():
        found = findings_in(results[name])
        for finding, reproduced in zip(found, each.reproduced, strict=True):
            note = "reproduces" if reproduced else "DOES NOT REPRODUCE"
            place = f"{finding.path}:{finding.line}"
            yield f"- {name}, {finding.kind} at {place} ({note}): {finding.text}"
        if name in REGRESSED:
            reported = any(finding.path == REGRESSED[name] for finding in found)
            yield (
                f"- **{name}**: {'a' if reported else 'NO'} finding in {REGRESSED[name]}; tests "
                f"that fail once it is put right: {', '.join(each.pinned) or 'none'}"
            )


def report(work: Path, names: Sequence[str]) -> str:
    results = {name: result for name in names if (result := result_of(work, name))}
    scores = {
        name: each
        for name, result in results.items()
        if (each := score_of(work, name)) and each.run_id == result.run_id
    }
    changes = {name: each for name, each in scores.items() if name not in REGRESSED}
    parts = []
    if changes:
        costs = [results[name].cost for name in changes]
        by_result = sum(
            any(test.offered and test.on_base == "fails" for test in results[name].tests)
            for name in changes
        )
        parts += [
            table(by_case(changes, results)),
            table(side_by_side(list(changes.values()))),
            f"In {by_result} changes a test of ours fails on the base by more than a missing name. "
            f"Of {sum(each.planted for each in changes.values())} held-out bugs, "
            f"{sum(len(each.also_ours) for each in changes.values())} are ones that Testwright can "
            f"plant too. Median calls in sequence: {median(c.calls_in_sequence for c in costs)}. "
            f"Median cost: ${median(cost.dollars or 0 for cost in costs):.3f}.",
        ]
    parts.append("\n".join(findings(scores, results)) or "No findings.")
    if lacking := [name for name in names if name not in scores]:
        parts.append(f"Not yet generated and scored: {', '.join(lacking)}.")
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("generate", "pending", "score", "report"))
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--corpus", type=Path, help="where cases are built (default: WORK/cases)")
    parser.add_argument("--at-once", type=int, default=1, help="runs under way at one time")
    parser.add_argument("--wait", type=float, default=0, help="seconds to wait for each reply")
    args = parser.parse_intermixed_args()
    if unknown := set(args.cases) - set(PYTHON_CASES):
        parser.error(
            f"no Python case is named {min(unknown)}; choose from {', '.join(PYTHON_CASES)}"
        )
    work, names = args.work.resolve(), args.cases or PYTHON_CASES
    if args.step == "pending":
        for prompt in unanswered(work / "replies"):
            print(prompt)
    elif args.step == "report":
        print(report(work, names))
    else:
        corpus = (args.corpus or work / "cases").resolve()
        repos = {name: build_case(name, corpus / name) for name in names}
        if args.step == "generate":
            generate(repos, work, at_once=args.at_once, patience=args.wait)
        else:
            score_all(repos, work)


if __name__ == "__main__":
    main()
