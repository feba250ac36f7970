"""What the keyless generator offers on the real Python changes.

    python -m benchmarks.keyless [CASE ...] [--work DIR] [--cases DIR] [--show]

It counts tests that fail on the base. Whether one is sensible takes a reader: `--show` prints them.
"""

import argparse
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import CASES, PYTHON_CASES, TESTWRIGHT, build_case, clean_environment
from bot.values.results import RunResult, WarningKind
from gates.judge.verdicts import OnBase


@dataclass(frozen=True)
class Row:
    name: str
    result: RunResult

    @property
    def failing_on_base(self) -> int:
        return sum(test.offered and test.on_base is OnBase.FAILS for test in self.result.tests)

    @property
    def lines(self) -> int:
        return self.result.proposal.added_lines if self.result.proposal else 0

    @property
    def changes(self) -> list[str]:
        return [
            f"{warning.reproduction}\n    {warning.before} → {warning.after}"
            for warning in self.result.warnings
            if warning.kind is WarningKind.BEHAVIOR_CHANGE
        ]

    def __str__(self) -> str:
        result = self.result
        cells = (
            self.name,
            result.outcome.value,
            sum(test.offered for test in result.tests),
            self.failing_on_base,
            f"{result.mutants.caught} of {result.mutants.missed_by_suite}",
            self.lines,
            len(self.changes),
            f"{result.seconds.get('generate', 0):.0f}",
        )
        return f"| {' | '.join(map(str, cells))} |"


def review(name: str, cases: Path, work: Path) -> Row:
    repo, out = build_case(name, cases / name), work / "out" / name
    command = [*TESTWRIGHT, "run", str(repo), "--base", "main", "--generator", "keyless"]
    done = subprocess.run(
        [*command, "--out", str(out), "--json"],
        env=clean_environment(work),
        capture_output=True,
        text=True,
        check=False,
    )
    if not done.stdout:
        raise SystemExit(f"{name}: testwright gave no result.\n{done.stderr}")
    return Row(name, RunResult.model_validate_json(done.stdout))


def show(row: Row) -> None:
    for file in row.result.proposal.files if row.result.proposal else ():
        print(f"# {file.path}", *(part.text.strip("\n") for part in file.insertions), sep="\n")
    for change in row.changes:
        print(f"# Behaviour change\n{change}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", default=PYTHON_CASES)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "keyless-bench"))
    parser.add_argument("--cases", type=Path, help="where the repositories are built, or kept")
    parser.add_argument("--show", action="store_true", help="print the tests and the warnings")
    args = parser.parse_args()
    if unknown := sorted(set(args.names) - set(PYTHON_CASES)):
        parser.error(f"no such case: {', '.join(unknown)}. Choose from {', '.join(PYTHON_CASES)}")
    print("| Case | Outcome | Tests | Fail on base | Bugs caught | Lines | Warnings | Search, s |")
    print("|---" * 8 + "|")
    rows = []
    for name in args.names:
        rows.append(review(name, args.cases or args.work / "cases", args.work))
        print(rows[-1], flush=True)
        if args.show:
            show(rows[-1])
    intended = [row for row in rows if CASES[row.name]["kind"] != "regression"]
    print(
        f"\nFixes and features with a test that fails on the base: "
        f"{sum(row.failing_on_base > 0 for row in intended)} of {len(intended)}\n"
        f"Planted bugs caught, of those that the suites miss: "
        f"{sum(row.result.mutants.caught for row in intended)} of "
        f"{sum(row.result.mutants.missed_by_suite for row in intended)}\n"
        f"Lines added, median: {statistics.median([row.lines for row in intended] or [0]):g}"
    )


if __name__ == "__main__":
    main()
