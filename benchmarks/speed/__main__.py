"""How long a review takes, each figure beside its yardstick in the same run.

    python -m benchmarks.speed WORK [--app CLONE]... [--vitest CLONE] [--only PART]...

A clone has its base as the branch `main`, and the change checked out. Replies are those that
`python -m benchmarks.quality generate WORK` recorded. Use a machine that is doing nothing else.
"""

import argparse
from pathlib import Path

from benchmarks.corpus import PYTHON_CASES, build_case
from benchmarks.speed import beside_mutmut, beside_stryker, reviews, scaling

# The cases for the parts that do not take the whole corpus.
FEW = ("sqlparse-keep-hints", "cachetools-ttl-expire", "slugify-truncate-delimiters")
JEST = "chrono-weekend"


def main() -> None:
    parts = {
        "apps": lambda: reviews.in_suite_runs([app.resolve() for app in args.app], work),
        "cold": lambda: reviews.from_cold([app.resolve() for app in args.app], work),
        "corpus": lambda: reviews.in_suite_runs(cases(*PYTHON_CASES), work),
        "push": lambda: reviews.after_a_push(cases(*FEW), work),
        "mutmut": lambda: beside_mutmut.compare(cases(*FEW), work),
        "stryker": lambda: beside_stryker.compare([*cases(JEST), *args.vitest], work),
        "deadline": lambda: reviews.with_a_slow_suite(work),
        "scaling": lambda: scaling.tenfold(work),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--app", type=Path, action="append", default=[])
    parser.add_argument("--vitest", type=Path, action="append", default=[])
    parser.add_argument("--only", choices=parts, action="append")
    args = parser.parse_args()
    work = args.work.resolve()

    def cases(*names: str) -> list[Path]:
        return [build_case(name, work / "cases" / name) for name in names]

    for name in args.only or parts:
        print(f"\n## {name}\n", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
