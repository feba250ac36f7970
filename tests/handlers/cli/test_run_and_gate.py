import json
import os
import subprocess
import sys

import pytest

from tests.repos import git, make_change, source, write
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP

RUN_FILES = {"summary.md", "tests.patch", "results.json", "run.meta.json", "events.jsonl"}


@pytest.fixture
def testwright(data_dir):
    def call(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "handlers", *map(str, arguments)],
            env=os.environ | {"TESTWRIGHT_DATA_DIR": str(data_dir)},
            capture_output=True,
            text=True,
        )

    return call


@pytest.mark.slow
def test_run_reviews_uncommitted_work_and_changes_nothing_until_told(testwright, tmp_path):
    repo, out = make_change(tmp_path / "repo", SHOP, {}), tmp_path / "out"
    write(repo, INCLUSIVE)

    done = testwright("run", repo, "--out", out, "--json")

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((out / "results.json").read_text())
    assert json.loads(done.stdout)["outcome"] == "proposed"
    assert {path.name for path in out.iterdir()} >= RUN_FILES
    assert "planted bugs" in done.stderr
    assert git(repo, "status", "--porcelain") == "M shop/shipping.py"

    assert testwright("run", repo, "--apply").returncode == 0
    assert "cost(50) == 0" in (repo / "tests/test_shipping.py").read_text()
    git(repo, "apply", "--reverse", "--check", str(out / "tests.patch"))


@pytest.mark.slow
def test_gate_exits_with_1_only_when_a_test_is_rejected(testwright, tmp_path):
    repo = make_change(tmp_path, SHOP, INCLUSIVE | {"tests/test_new.py": BOUNDARY})
    assert testwright("gate", repo, "tests/test_new.py", "--base", "main").returncode == 0

    write(repo, {"tests/test_new.py": source(BOUNDARY) + "def test_empty(): pass\n"})
    done = testwright("gate", repo, repo / "tests/test_new.py", "--no-sandbox")

    assert done.returncode == 1
    assert "Its body is empty" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "{repo}", "--base", "nowhere"], "no commit `nowhere`"),
        (["run", "{repo}/.."], "not a git checkout"),
        (["run", "{repo}", "--generator", "oracle"], "no generator named"),
        (["run", "{repo}", "--example"], "brings its own repository"),
        (["gate", "{repo}", "absent.py"], "Cannot read"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(testwright, tmp_path, arguments, said):
    repo = make_change(tmp_path / "repo", SHOP, INCLUSIVE)

    done = testwright(*(argument.format(repo=repo) for argument in arguments))

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.slow
def test_gate_with_no_files_judges_only_the_tests_that_the_change_adds(testwright, tmp_path):
    renamed = source(SHOP["tests/test_shipping.py"]).replace("small_order", "cheap_order")
    added = "\n\ndef test_at_50():\n    assert cost(50) == 0\n"
    head = {"tests/test_shipping.py": renamed + added, "tests/test_new.py": BOUNDARY}

    done = testwright("gate", make_change(tmp_path, SHOP, INCLUSIVE | head), "--json")

    tests = {test["name"]: test["accepted"] for test in json.loads(done.stdout)["tests"]}
    assert (done.returncode, tests) == (0, {"test_at_50": True, "test_free_at_threshold": True})


def test_gate_with_no_files_passes_a_change_that_adds_no_test(testwright, tmp_path):
    repo = make_change(tmp_path, SHOP, INCLUSIVE)

    done = testwright("gate", repo)

    assert (done.returncode, "adds no test" in done.stdout) == (0, True)
    assert testwright("gate", repo, "--base", "gone").returncode == 2
