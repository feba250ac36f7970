import json
import os
import subprocess
import sys

import pytest

from benchmarks.weakening_cases import CASES, JS, JS_TESTS, NODE, Case
from tests.bot.pipeline.test_updating import ABOUT_STALE_TESTS, TITLE, update
from tests.fakes.model import FakeModel, answer
from tests.repos import git

pytestmark = pytest.mark.slow


def call(data_dir, *arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "handlers", *map(str, arguments)],
        env=os.environ | {"TESTWRIGHT_DATA_DIR": str(data_dir), **variables},
        capture_output=True,
        text=True,
    )


def test_gate_exits_with_1_on_a_weakening_only_when_asked_to(tmp_path, data_dir):
    repo = CASES["js-skip"].build(tmp_path / "repo")

    told, asked = (
        call(data_dir, "gate", repo, "--json", *f) for f in ([], ["--fail-on-weakening"])
    )

    assert (told.returncode, asked.returncode) == (0, 1)
    assert [w["kind"] for w in json.loads(told.stdout)["warnings"]] == ["weakens_test"]


def test_gate_fails_aloud_if_it_is_asked_to_compare_and_cannot(tmp_path, data_dir):
    repo = Case(NODE, {JS_TESTS: [("test('fares', ", "test('fares' ")]}).build(tmp_path / "repo")

    done = call(data_dir, "gate", repo, "--fail-on-weakening")

    assert done.returncode == 3
    assert "does not load" in done.stdout


def test_run_writes_updates_apart_and_applies_them_when_told(tmp_path, data_dir):
    repo = Case(NODE, {JS: [("FEE = 2", "FEE = 1")]}).build(tmp_path / "repo", TITLE)
    out = tmp_path / "out"

    reply = update("(10), 8", "(10), 9")

    with FakeModel(always=lambda asked: reply if ABOUT_STALE_TESTS in asked else answer()) as model:
        done = call(data_dir, "run", repo, "--apply-updates", "--out", out, **model.env)

    assert done.returncode == 0, done.stderr
    assert (repo / JS_TESTS).read_text() == NODE[JS_TESTS].replace("(10), 8", "(10), 9")
    git(repo, "apply", "--reverse", "--check", out / "updates.patch")
    assert (out / "tests.patch").read_bytes() == b""
    (entry,) = json.loads((out / "results.json").read_text())["updates"]
    assert (entry["name"], entry["quoted_from"]) == ("refund keeps a fee", "title")
