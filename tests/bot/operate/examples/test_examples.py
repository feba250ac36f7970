import subprocess
import sys

import pytest

from bot.operate.examples import build_example, example_names
from tests.repos import git


@pytest.mark.parametrize("name", example_names())
def test_an_examples_own_tests_miss_its_bug(name, tmp_path):
    repo = build_example(tmp_path / name, name)

    assert git(repo, "branch", "--show-current") == "change"
    assert git(repo, "diff", "--name-only", "main") == f"{name}.py"
    for branch in ("change", "main"):
        git(repo, "switch", "-q", branch)
        done = subprocess.run([sys.executable, "-B", "-m", "pytest"], cwd=repo, capture_output=True)
        assert done.returncode == 0, done.stdout


def test_an_example_has_the_same_commits_every_time(tmp_path):
    first, second = (build_example(tmp_path / name) for name in "ab")
    assert git(first, "rev-parse", "HEAD") == git(second, "rev-parse", "HEAD")
