from bot.operate.selftest.unit import run_suite
from tests.repos import write

KEEPS_TO_ITSELF = """
    import os, pathlib

    def test_writes_home():
        assert "TESTWRIGHT_GITLAB_TOKEN" not in os.environ
        (pathlib.Path.home() / "note").touch()
"""


def run(tmp_path, test, seconds=600):
    write(tmp_path / "checkout", {"test_it.py": test})
    return run_suite(tmp_path / "unit", seconds, tmp_path / "checkout")


def test_the_suite_gets_no_secret_and_writes_only_to_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_GITLAB_TOKEN", "dummy-token")

    finding = run(tmp_path, KEEPS_TO_ITSELF)

    assert not finding.failed
    assert "1 passed" in finding.detail
    assert (tmp_path / "unit/home/note").exists()
    assert [path.name for path in (tmp_path / "checkout").iterdir()] == ["test_it.py"]


def test_a_red_suite_fails_the_tier_and_names_the_test(tmp_path):
    finding = run(tmp_path, "def test_sum(): assert 1 + 1 == 3")

    assert finding.failed
    assert "test_it.py::test_sum" in finding.output


def test_the_suite_is_stopped_when_the_budget_runs_out(tmp_path):
    finding = run(tmp_path, "def test_slow(): __import__('time').sleep(800)", seconds=0.1)

    assert finding.failed
    assert "budget" in finding.detail
