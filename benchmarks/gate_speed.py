"""All the gates on a model-written test file, in plain runs of the repository's suite.

python -m benchmarks.gate_speed WORK [CASE...]
"""

import argparse
from pathlib import Path
from statistics import median

from benchmarks.corpus import PYTHON_CASES, build_case, plain_prompt
from benchmarks.plain import plain_seconds, print_row, run_gate, with_change


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=PYTHON_CASES)
    options = parser.parse_args()
    work = options.work.resolve()
    ratios = []
    print_row("Case", "Tests", "Plain run", "Gate", "Ratio", "By step", header=True)
    for name in options.cases:
        repo = build_case(name, work / "cases" / name)
        file = work / "test_plain_prompt.py"
        file.write_text(plain_prompt(name)[1])
        plain = with_change(repo, work, plain_seconds)
        result, seconds = run_gate(repo, [file], work)
        ratios.append(seconds / plain)
        steps = ", ".join(f"{step} {took:.1f}" for step, took in result["seconds"].items())
        print_row(
            name, len(result["tests"]), f"{plain:.1f}", f"{seconds:.1f}", f"{ratios[-1]:.1f}", steps
        )
    print(f"\nMedian: {median(ratios):.1f} plain runs")


if __name__ == "__main__":
    main()
