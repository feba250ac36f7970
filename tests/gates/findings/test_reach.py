import pytest

from gates.baseline.measure import measure_baseline
from gates.contract.trials import file_of
from gates.findings.reach import cases_to_try
from gates.judge.evidence import MeasuredPackage
from tests.fakes.toolchain import case
from tests.gates.baseline.test_code_map import CODE, LINES, QUOTE, VIEWS, package_for

HEAD = CODE.replace("5", "7").replace("6", "8") + "\ndef kept():\n    return 9\n"
BASE = {VIEWS: HEAD.replace("7", "5").replace("8", "6")}
BASE |= dict.fromkeys(LINES, "def test_it(): assert get('/')\n")


@pytest.mark.parametrize(
    ("old", "new", "seconds", "on_import", "files"),
    [
        ("return 7", "return 5", 9, {3}, {QUOTE}),
        ("return 7", "return 7\n    return 0", 9, {3}, {QUOTE}),
        ("return 7", "return 5", 1, {3}, LINES),
        ("return 7", "return 5", 9, {3, 4}, LINES),
        ("return 9", "return 0", 9, {3}, LINES),
        ("LIMIT = 1", "LIMIT = 2", 9, {3}, LINES),
        ("def quote", "@cache\ndef quote", 9, {3}, LINES),
    ],
    ids=["edit", "insertion", "quick", "on import", "unchanged", "constant", "decorator"],
)
def test_a_slow_suite_is_cut_to_the_files_that_run_a_fixed_function(
    tmp_path, old, new, seconds, on_import, files
):
    def script(turn):
        return case(lines=LINES[file_of(turn.test)], seconds=seconds)

    package = package_for(tmp_path, {VIEWS: HEAD}, BASE, script, import_lines={VIEWS: on_import})
    measured = MeasuredPackage(package, measure_baseline(package))

    able = cases_to_try(measured, {VIEWS: HEAD.replace(old, new).encode()})

    assert set(map(file_of, able)) == set(files)
