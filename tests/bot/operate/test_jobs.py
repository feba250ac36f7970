import time
from datetime import datetime, timedelta

import pytest
from typer.testing import CliRunner

from bot.forges.values import Repository
from bot.operate.jobs import Jobs, Selection, read_time
from bot.queue.intake import Intake
from bot.queue.tasks import ReviewTask
from bot.store.ledger import Lease
from gates.errors import UsageError
from handlers.cli.app import build_app
from tests.stores import redis_server, settings, store  # noqa: F401

NOW = datetime(2027, 1, 31, 15, 30).astimezone()


def review(number, path="acme/shop"):
    return ReviewTask(repository=Repository(forge="gitlab", id=1, path=path), number=number)


@pytest.fixture
def jobs(settings, store):  # noqa: F811
    """Reviews 1 to 4: running, waiting, delayed and failed."""
    for number, delay in ((1, 0), (2, 0), (3, 600)):
        Intake(settings, store).submit(review(number), delay=delay)
    lease = Lease(str(review(1).place), "token")
    assert store.ledger.lease(lease) and store.ledger.start(lease)
    failed = review(4, "tools/cli")
    store.ended.add(str(failed.place), failed.model_dump_json().encode(), "failed", "[b]\x1b[2J")
    return Jobs(settings, store)


@pytest.fixture
def run(redis_server, jobs):  # noqa: F811
    app = build_app(("jobs", "health"))
    return lambda *words: CliRunner().invoke(app, words, env={"REDIS_URL": redis_server.url})


def states(jobs, **choice):
    found = [job.describe() for job in jobs.find(Selection(**choice))]
    return {job["number"]: job["state"] for job in found if job["kind"] == "review"}


def test_jobs_are_chosen_by_state_time_and_repository(jobs):
    later = datetime.fromtimestamp(time.time() + 60).astimezone()

    assert states(jobs) == {1: "running", 2: "waiting", 3: "delayed", 4: "failed"}
    assert states(jobs, states=["waiting", "failed"]).keys() == {2, 4}
    assert states(jobs, repository="Tools/*").keys() == {4}
    assert states(jobs, since=later).keys() == {3}


def test_the_list_shows_a_cause_as_plain_text(run):
    (line,) = [line for line in run("jobs").output.splitlines() if "tools/cli#4" in line]

    assert line.split()[1:3] == ["failed", "review"]
    assert "[b] [2J" in line


def test_a_filter_cancels_only_owed_work_and_a_retry_hurries_what_was_put_off(jobs, run):
    assert run("jobs", "retry", "--state", "delayed").output == "Queued 1 job.\n"
    assert states(jobs)[3] == "waiting"

    assert run("jobs", "cancel", "--since", "1d").output == "Cancelled 3 jobs.\n"
    assert states(jobs) == {1: "cancelled", 2: "cancelled", 3: "cancelled", 4: "failed"}


@pytest.mark.parametrize(
    "words",
    [
        "cancel",
        "cancel nothing",
        "--state lost",
        "--since 25:00",
        "--state failed cancel --since 1d",
    ],
)
def test_an_unclear_choice_is_refused_and_changes_nothing(jobs, run, words):
    before = states(jobs)

    assert isinstance(run("jobs", *words.split()).exception, UsageError)
    assert states(jobs) == before


def test_health_fails_where_no_worker_runs(run):
    done = run("health")

    assert (done.exit_code, "No review worker" in done.output) == (1, True)


@pytest.mark.parametrize(
    ("text", "minutes_ago"),
    [("14:00", 90), ("16:00", 1410), ("45m", 45), ("2h", 120), ("2027-01-31T15:00", 30)],
)
def test_a_time_is_in_the_past_and_on_the_local_clock(text, minutes_ago):
    assert NOW - read_time(text, NOW) == timedelta(minutes=minutes_ago)
