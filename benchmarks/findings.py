"""Findings and fixes beside one plain prompt, on real regressions and on ordinary changes.

    python -m benchmarks.findings generate WORK [CASE...]   run Testwright, and write the prompts
    python -m benchmarks.findings pending WORK              list the prompts that lack a reply
    python -m benchmarks.findings score WORK [CASE...]      run every reproduction
    python -m benchmarks.findings report WORK [CASE...]     print the table

WORK is laid out as for `benchmarks.quality`, which scores the same runs' tests. Every step takes up
where it stopped. See docs/findings.md.
"""

import argparse
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from benchmarks import quality
from benchmarks.corpus import CASES, PYTHON_CASES, build_case
from benchmarks.findings_scores import Claim, FindingScore, score
from benchmarks.model_relay import unanswered
from benchmarks.quality_runs import generate
from bot.settings import Settings
from gates.repo.git import git_text

REGRESSIONS = [name for name, case in CASES.items() if case["kind"] == "regression"]
ORDINARY = [name for name in PYTHON_CASES if name not in REGRESSIONS]
# The relay bills four characters a token, and text has about two and a half.
_DEARER = 4 / 2.5
_PLAIN_PROMPT = """\
Review this pull request. Did it break anything by accident? Report at most three regressions that \
the maintainer would want to know about, or none if you see none. For each, write one minimal test \
that passes before the change and fails after it.

Put each test in a fenced `{language}` block of its own, as a whole file for {runner}{place}.

Title: {title}

{diff}
"""

Scores = Mapping[str, FindingScore]


def plain_reply(work: Path, name: str) -> Path:
    """In a folder of its own, since `generate` clears a case's unanswered prompts."""
    return work / "replies" / f"{name}-plain" / "review.reply.txt"


def write_plain_prompt(work: Path, name: str, repo: Path) -> None:
    case, folder = CASES[name], plain_reply(work, name).parent
    folder.mkdir(parents=True, exist_ok=True)
    text = _PLAIN_PROMPT.format(
        language="python" if case["ecosystem"] == "pypi" else "javascript",
        runner=case["runner"],
        place=f" at {case['plain_path']}" if "plain_path" in case else "",
        title=case["title"],
        diff=git_text(repo, "diff", "main", "change"),
    )
    (folder / "review.prompt.md").write_text(text)


def inputs_of(work: Path, name: str) -> str:
    """Empty until the case has both a finished run and a plain reply."""
    result, reply = quality.result_of(work, name), plain_reply(work, name)
    if not result or not reply.exists():
        return ""
    return f"{result.run_id} {hashlib.sha256(reply.read_bytes()).hexdigest()}"


def score_of(work: Path, name: str) -> FindingScore | None:
    path = work / "finding-scores" / f"{name}.json"
    found = FindingScore.model_validate_json(path.read_bytes()) if path.exists() else None
    return found if found and found.inputs == inputs_of(work, name) else None


def score_all(repos: Mapping[str, Path], work: Path) -> None:
    settings = Settings(data_dir=Path(os.environ.get("TESTWRIGHT_DATA_DIR", work / "data")))
    (work / "finding-scores").mkdir(parents=True, exist_ok=True)
    for name, repo in repos.items():
        result, inputs = quality.result_of(work, name), inputs_of(work, name)
        if result and inputs and not score_of(work, name):
            scored = score(
                name, repo, settings, result, plain_reply(work, name).read_text(), inputs
            )
            (work / "finding-scores" / f"{name}.json").write_text(scored.model_dump_json(indent=1))
        print(f"{name}: {'scored' if inputs else 'lacks a run or a reply'}", file=sys.stderr)


def claims_in(scores: Scores, who: str) -> dict[str, Claim]:
    """By the key that labels.json gives each."""
    return {
        f"{name} {who} {hashlib.sha256(claim.said.encode()).hexdigest()[:6]}": claim
        for name, each in scores.items()
        for claim in getattr(each, who)
    }


def rows(work: Path, scores: Scores, labels: Mapping[str, str]) -> Iterator[list[object]]:
    regressed = {name: each for name, each in scores.items() if name in REGRESSIONS}
    ordinary = {name: each for name, each in scores.items() if name in ORDINARY}
    sides = ("ours", "plain")
    yield ["Measure", "Testwright", "Plain prompt"]
    for title, is_held_out in (("Regressions", False), ("Held-out regressions", True)):
        own = [s for n, s in regressed.items() if CASES[n].get("held_out", False) is is_held_out]
        found = (sum(any(c.confirmed for c in getattr(s, who)) for s in own) for who in sides)
        yield [f"{title} with a confirmed finding, of {len(own)}", *found]
    everything = [list(claims_in(scores, who).values()) for who in sides]
    shown = (f"{sum(claim.shown for claim in claims)} of {len(claims)}" for claims in everything)
    yield ["Findings whose reproduction runs and shows what is claimed", *shown]
    confirmed = [own for s in regressed.values() if (own := [c for c in s.ours if c.confirmed])]
    with_fix = sum(any(claim.has_fix for claim in own) for own in confirmed)
    yield ["Confirmed regressions with a proven fix", f"{with_fix} of {len(confirmed)}", ""]
    alarms = []
    for keys in (claims_in(ordinary, who) for who in sides):
        false = sum(labels.get(key) == "false_alarm" for key in keys)
        unlabelled = sum(key not in labels for key in keys)
        alarms.append(f"{false} of {len(keys)}" + f", {unlabelled} unlabelled" * bool(unlabelled))
    yield [f"False alarms among the findings on {len(ordinary)} fixes and features", *alarms]
    yield [
        "Regressions pinned by an offered test",
        sum(bool(s.pinned) for s in regressed.values()),
        "",
    ]
    costs = [result.cost.dollars or 0 for n in scores if (result := quality.result_of(work, n))]
    yield ["Median cost, at 2.5 characters a token", f"${_DEARER * median(costs):.3f}", ""]


def listing(scores: Scores, labels: Mapping[str, str]) -> Iterator[str]:
    for key, claim in sorted((claims_in(scores, "ours") | claims_in(scores, "plain")).items()):
        notes = ["confirmed" * claim.confirmed, "fixed" * claim.has_fix, labels.get(key, "")]
        notes.append("DOES NOT REPRODUCE" * (not claim.shown))
        yield f"- `{key}` ({', '.join(filter(None, notes)) or 'reproduces'}): {claim.said}"
    for name, each in scores.items():
        yield from (f"- {name}: {test} fails on the mended release" for test in each.pinned)


def report(work: Path, names: Sequence[str]) -> str:
    scores = {name: each for name in names if (each := score_of(work, name))}
    path = work / "labels.json"
    labels = json.loads(path.read_bytes()) if path.exists() else {}
    parts = (
        [quality.table(rows(work, scores, labels)), "\n".join(listing(scores, labels))]
        if scores
        else []
    )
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
    known = sorted([*REGRESSIONS, *ORDINARY])
    if unknown := set(args.cases) - set(known):
        parser.error(f"no case is named {min(unknown)}; choose from {', '.join(known)}")
    work, names = args.work.resolve(), args.cases or known
    if args.step == "pending":
        print(*unanswered(work / "replies"), sep="\n")
    elif args.step == "report":
        print(report(work, names))
    else:
        corpus = (args.corpus or work / "cases").resolve()
        repos = {name: build_case(name, corpus / name) for name in names}
        if args.step == "score":
            score_all(repos, work)
            return
        for name, repo in repos.items():
            write_plain_prompt(work, name, repo)
        generate(repos, work, at_once=args.at_once, patience=args.wait)


if __name__ == "__main__":
    main()
