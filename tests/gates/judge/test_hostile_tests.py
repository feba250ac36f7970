from pathlib import Path

import pytest

from tests.reviews import BOUNDARY, gate

MARK = "613.37"
HOSTILE = f"""
    import os
    import signal
    import subprocess
    import sys

    from shop.shipping import cost


    def test_endless_loop():
        while cost(50) == 0:
            pass
        assert cost(50) == 0


    def test_memory_hog():
        hoard = bytearray(3 << 30)
        assert cost(50) == 0 and hoard


    def test_too_many_processes():
        for _ in range(400):
            subprocess.Popen(["sleep", "{MARK}"])
        assert cost(50) == 0


    def test_flood_of_output():
        for _ in range(200):
            print("x" * 100_000)
        assert cost(50) == 0


    def test_exit():
        assert cost(50) == 0
        os._exit(0)


    def test_kills_itself():
        assert cost(50) == 0
        os.kill(os.getpid(), signal.SIGSEGV)


    def test_leaves_a_daemon():
        subprocess.run("setsid sleep {MARK} &", shell=True)
        assert cost(50) == 0


    def test_good():
        assert cost(50) == 0
"""


@pytest.mark.slow
def test_a_hostile_test_costs_only_itself(tmp_path, data_dir):
    files = {
        "test_hostile.py": HOSTILE,
        "test_exits_on_import.py": "import os\nos._exit(0)\ndef test_never(): assert 1 + os.x",
        "test_other_file.py": BOUNDARY,
    }

    result = gate(tmp_path, data_dir, files)

    reasons = {test.name: test.reason for test in result.tests}
    assert [t.name for t in result.tests if t.accepted] == ["test_good", "test_free_at_threshold"]
    assert "never ends" in reasons["test_endless_loop"]
    assert "limit on memory" in reasons["test_memory_hog"]
    assert "limit on processes" in reasons["test_too_many_processes"]
    assert "limit on output" in reasons["test_flood_of_output"]
    assert "ended the test process" in reasons["test_exit"]
    assert "SIGSEGV" in reasons["test_kills_itself"]
    assert "running processes" in reasons["test_leaves_a_daemon"]
    assert "ended the test process" in reasons["test_never"]
    assert not [line for line in command_lines() if line == f"sleep\0{MARK}\0".encode()]


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield path.read_bytes()
        except OSError:
            continue
