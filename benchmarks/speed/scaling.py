"""How `gate`'s time and our own memory grow with a repository's files, tests and changes."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.plain import forget_earlier_runs, print_row, settings_in
from benchmarks.speed.reviews import FEE, FEE_TEST
from bot import pipeline
from tests.repos import make_change
from tests.reviews import SHOP, request_for, resources_for

USUAL = {"files": 1000, "tests": 200, "functions": 60}
TEST = "def test_dear_{n}():\n    assert fees.fee_{function}(-1) == 3\n\n\n"


def _measure(work: Path, files: int, tests: int, functions: int) -> tuple[float, int]:
    """Seconds, and our process's peak in MB."""
    old, new = ("".join(FEE.format(n=n, op=op) for n in range(functions)) for op in (">", ">="))
    existing = "".join(TEST.format(n=n, function=n % functions) for n in range(tests))
    base = {"shop/fees.py": old, "tests/test_fees.py": f"from shop import fees\n\n\n{existing}"}
    base |= {f"shop/part_{n // 100}/module_{n}.py": f"NUMBER = {n}\n" for n in range(files)}
    with tempfile.TemporaryDirectory() as folder:
        repo = make_change(Path(folder, "repo"), SHOP | base, {"shop/fees.py": new})
        (file := Path(folder, "test_new.py")).write_text(FEE_TEST)
        forget_earlier_runs(work)
        resources, started = resources_for(settings_in(work).data_dir), time.monotonic()
        result = pipeline.gate(request_for(repo), [file], resources)
        seconds = time.monotonic() - started
    assert [test.accepted for test in result.tests] == [True], result.reason
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def tenfold(work: Path) -> None:
    def measure(sizes: dict[str, int]) -> tuple[float, int]:
        # A process for each, since a peak never falls.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_measure, work, **sizes).result()

    measure(USUAL)  # This installs the environment.
    usual, peak = measure(USUAL)
    print_row(*map(str.capitalize, USUAL), "Seconds", "Ratio", "Our MB", header=True)
    print_row(*USUAL.values(), f"{usual:.1f}", 1, peak)
    for sizes in (USUAL | {name: 10 * size} for name, size in USUAL.items()):
        seconds, peak = measure(sizes)
        print_row(*sizes.values(), f"{seconds:.1f}", f"{seconds / usual:.1f}", peak)
