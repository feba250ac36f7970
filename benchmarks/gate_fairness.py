"""Whether the gates accept the tests that maintainers wrote for their own changes.

python -m benchmarks.gate_fairness WORK [CASE...]

The tests are those that fail before a change and pass after it. Each case's files are taken from
the next release and gated on the branch `change`.
"""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks.corpus import CASES, PYTHON_CASES, build_case
from benchmarks.plain import print_row, run_gate
from gates.repo.git import git


def verdicts(name: str, work: Path) -> dict[str, dict]:
    saved = work / "fairness" / f"{name}.json"
    wanted = dict.fromkeys(test.partition("[")[0] for test in CASES[name]["fail_to_pass"])
    if not saved.exists():
        repo = saved.with_suffix("")
        shutil.rmtree(repo, ignore_errors=True)
        shutil.copytree(build_case(name, work / "cases" / name), repo)
        files = sorted({test.partition("::")[0] for test in wanted})
        shared = [path for path in CASES[name]["tests"] if not Path(path).name.startswith("test")]
        git(repo, "restore", "--source=maintainers", "--", *files, *shared)
        saved.write_text(json.dumps(run_gate(repo, [repo / path for path in files], work)[0]))
    found = {f"{t['file']}::{t['name']}": t for t in json.loads(saved.read_text())["tests"]}
    return {test: found.get(test, {"gate": "none", "reason": "no verdict"}) for test in wanted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=PYTHON_CASES)
    options = parser.parse_args()
    everything = {}
    print_row("Case", "Tests", "Run no changed line", "Accepted", header=True)
    for name in (name for name in options.cases if CASES[name]["fail_to_pass"]):
        found = verdicts(name, options.work.resolve())
        untouched = [t for t, v in found.items() if "executes no changed line" in v["reason"]]
        print_row(name, len(found), len(untouched), sum(not v["gate"] for v in found.values()))
        everything |= {f"{name} {t}": v for t, v in found.items() if t not in untouched}
    rejected = {test: verdict for test, verdict in everything.items() if verdict["gate"]}
    print(f"\nAccepted {len(everything) - len(rejected)} of {len(everything)}")
    for test, verdict in rejected.items():
        print(f"- {test}: {verdict['gate']}: {verdict['reason'][:200]}")


if __name__ == "__main__":
    main()
