"""How the gates' time and our own memory grow with the candidates and with the changed lines.

python -m benchmarks.gate_scaling WORK
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.plain import print_row
from tests.reviews import SHOP, gate

FUNCTION = (
    "def fee_{n}(total):\n    if total {op} {n}:\n        return 0\n    return total + 4\n\n\n"
)
TEST = """def test_fee_{number}():
    assert fees.fee_{n}({n}) == 0
    assert fees.fee_{n}(-{number}) == 4 - {number}


"""


def seconds(data_dir: Path, *, functions: int, tests: int) -> float:
    code = "".join(FUNCTION.format(n=n, op=">=") for n in range(1, functions + 1))
    written = (TEST.format(number=number, n=number % 5 + 1) for number in range(tests))
    files = {"test_fees.py": "from shop import fees\n\n\n" + "".join(written)}
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        result = gate(Path(folder), data_dir, files, base=SHOP, head={"shop/fees.py": code})
        assert sum(test.accepted for test in result.tests) == tests, result.reason
        return time.monotonic() - started


def main() -> None:
    data_dir = Path(sys.argv[1]).resolve() / "data"
    seconds(data_dir, functions=5, tests=1)
    small = seconds(data_dir, functions=5, tests=10)
    print_row("Changed lines", "Tests", "Seconds", "Ratio", header=True)
    print_row(20, 10, f"{small:.1f}", 1)
    for functions, tests in ((5, 100), (50, 10)):
        took = seconds(data_dir, functions=functions, tests=tests)
        print_row(functions * 4, tests, f"{took:.1f}", f"{took / small:.1f}")
    print(f"\nOur own peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
