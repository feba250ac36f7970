import json

import pytest

from tests.handlers.cli.operating import command
from tests.repos import commit, git, make_change
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_merged_changes_are_reviewed_without_their_tests_once(tmp_path, data_dir):
    head = INCLUSIVE | {"tests/test_theirs.py": BOUNDARY}
    repo = make_change(tmp_path, SHOP, head, "Make shipping free from 50")
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "--no-ff", "-m", "Merge", "change")
    commit(repo, {"README.md": "A shop"})
    before = files_in(repo)

    done = command("backtest", repo, "--json", TESTWRIGHT_DATA_DIR=data_dir)

    assert done.returncode == 0, done.stderr
    docs, fix = json.loads(done.stdout)["changes"]
    assert (docs["outcome"], fix["outcome"]) == ("nothing_to_test", "proposed")
    assert (fix["commit"], fix["title"]) == (
        git(repo, "rev-parse", "HEAD^"),
        "Make shipping free from 50",
    )
    assert fix["caught_by_ours"] == fix["caught_by_authors"] == fix["missed_before"] > 0
    assert files_in(repo) == before
    assert command("backtest", repo, "--json", TESTWRIGHT_DATA_DIR=data_dir).stdout == done.stdout
    shown = command("backtest", repo, "--commit", "HEAD^", TESTWRIGHT_DATA_DIR=data_dir)
    assert "1 change: 1 proposed" in shown.stdout


@pytest.mark.parametrize(("named", "said"), [("main", "has no parent"), ("gone", "no commit")])
def test_a_commit_that_is_no_change_is_refused(tmp_path, named, said):
    done = command("backtest", make_change(tmp_path, SHOP, {}), "--commit", named)

    assert (done.returncode, said in done.stderr) == (2, True)
