import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from bot.operate.examples import example_names
from bot.operate.selftest.unit import CHECKOUT
from handlers.cli.selftest import seconds_until
from tests.bot.operate.selftest.chat import chat_service
from tests.fakes.forges import forge, only_on, wait_for
from tests.fakes.model import FakeModel, Step, answer
from tests.handlers.cli.operating import command, lines_of

pytestmark = pytest.mark.slow

__all__ = ["forge"]

# The base's files are never laid over the head, so that both sides run the same copy.
SAME_COPY_ON_BOTH_SIDES = "\n\ndef _base_overlay(change):\n    return {}\n"


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    places = {name: tmp_path / name for name in ("HOME", "TMPDIR")}
    for name, place in places.items():
        place.mkdir()
        monkeypatch.setenv(name, str(place))
    monkeypatch.setenv("TESTWRIGHT_MIN_FREE_MB", "0")
    yield
    assert [path for place in places.values() for path in place.iterdir()] == []


def test_a_sound_bot_is_green():
    with chat_service() as chat:
        done = command(
            *("selftest", "--tier", "static", "--tier", "local", "--report"),
            TESTWRIGHT_SELFTEST_WEBHOOK_URL=chat.slack,
        )

    assert done.returncode == 0, done.stdout + done.stderr
    report = chat.requests[0].json["text"]
    assert report.startswith("Testwright's self-test passed")
    assert f"local: {len(example_names())} ok, 0 failed" in report


def test_a_fault_put_back_into_the_bot_turns_the_local_tier_red(tmp_path):
    copy = tmp_path / "faulty"
    for package in ("bot", "gates", "handlers"):
        shutil.copytree(CHECKOUT / package, copy / package)
    with (copy / "gates/baseline/scope.py").open("a") as scope:
        scope.write(SAME_COPY_ON_BOTH_SIDES)

    with chat_service() as chat:
        done = command(
            *("selftest", "--tier", "local", "--report", "--out", tmp_path / "kept"),
            cwd=copy,
            TESTWRIGHT_SELFTEST_WEBHOOK_URL=chat.discord,
        )

    assert done.returncode == 1, done.stdout + done.stderr
    [posted] = chat.requests
    assert "self-test FAILED" in json.loads(posted.form["payload_json"])["content"]
    explanation = posted.files["files[0]"].read().decode()
    kept = list((tmp_path / "kept").iterdir())
    assert len(kept) == len(lines_of(done, "FAILED")) > 0
    assert all(f"# Run `{run.name}`" in explanation for run in kept)


def test_going_over_the_budget_is_reported_and_stops_the_rest():
    with FakeModel([Step(answer(), usage={"output_tokens": 1_000_000})]) as model:
        done = command("selftest", "--tier", "local", **model.env)

    assert done.returncode == 1
    assert "over budget: spent $10" in lines_of(done, "FAILED")[-1]
    assert len(lines_of(done, "skipped")) == len(example_names()) - 1


@only_on("gitlab")
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_live_tier_that_is_stopped_leaves_nothing(forge, ending):
    project = forge.create_repo("acme/scratch")
    env = forge.env | {"TESTWRIGHT_SELFTEST_GITLAB_TOKEN": forge.token_for("dev")}
    argv = [sys.executable, "-m", "handlers", "selftest", "--tier", "live"]
    with subprocess.Popen([*argv, "--target", "gitlab:acme/scratch"], env=os.environ | env) as test:
        try:
            wait_for(lambda: project.pulls or test.poll() is not None)
        finally:
            getattr(test, ending)()
    if ending == "kill":
        assert list(Path(os.environ["TMPDIR"]).iterdir())
        assert "was killed" in command("selftest", "--tier", "static", **env).stdout

    assert list(project.branches) == ["main"]
    assert not project.pulls[1].is_open


@only_on("github")
def test_a_service_that_stays_silent_turns_the_live_tier_red(forge):
    project = forge.create_repo("acme/scratch")

    done = command(
        *("selftest", "--tier", "live"),
        **forge.env,
        TESTWRIGHT_SELFTEST_GITHUB_TOKEN=forge.token_for("dev"),
        TESTWRIGHT_SELFTEST_TARGETS="github:acme/scratch",
        TESTWRIGHT_MAX_RUN_SECONDS=1,
        TESTWRIGHT_SWEEP_SECONDS=1,
    )

    assert done.returncode == 1, done.stderr
    assert lines_of(done, "FAILED")[0].startswith("live · github:acme/scratch: No review came")
    assert list(project.branches) == ["main"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--tier", "live"], "TESTWRIGHT_SELFTEST_TARGETS"),
        (["--target", "acme/scratch"], "github:OWNER/REPO"),
        (["--report"], "TESTWRIGHT_SELFTEST_WEBHOOK_URL"),
    ],
)
def test_what_is_missing_is_named_before_any_tier_runs(arguments, told):
    done = command("selftest", *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert told in done.stderr


@pytest.mark.parametrize(("now", "hours"), [("01:00", 2), ("03:30", 23.5)])
def test_the_daily_test_waits_for_the_next_such_time(now, hours):
    at, now = (datetime.fromisoformat(f"2027-01-31T{time}") for time in ("03:00", now))
    assert seconds_until(at, now) == hours * 3600
