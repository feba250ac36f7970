import json
import multiprocessing
import os
import shutil
import time
from types import SimpleNamespace

import pytest

from bot.jobs import disk
from bot.jobs.disk import claim, keep, require_room
from bot.queue.job_try import LaterError
from bot.settings import Settings
from bot.values.results import Outcome, RunResult
from gates.sandbox.output import disk_use
from tests.fakes.forges import wait_for


def run_job(settings, name, is_interrupted):
    require_room(settings)
    with claim(settings, name) as checkout:
        for folder in (checkout, settings.data_dir / "work" / name):
            folder.mkdir(parents=True)
            (folder / "data").write_bytes(os.urandom(100_000))
        if is_interrupted:
            os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_disk_use_levels_off_over_interrupted_jobs_and_spares_what_is_in_use(tmp_path):
    settings = Settings(_env_file=None, data_dir=tmp_path, min_free_mb=0)
    (tmp_path / "work" / "unrelated").mkdir(parents=True)
    used = []

    with claim(settings, "running") as running:
        running.mkdir()
        for number in range(50):
            arguments = (settings, f"run-{number}", number % 3 == 0)
            job = multiprocessing.get_context("fork").Process(target=run_job, args=arguments)
            job.start()
            job.join()
            used.append(disk_use(tmp_path))
        assert running.exists()

    assert 200_000 < max(used) < 300_000
    assert [path.name for path in (tmp_path / "work").iterdir()] == ["unrelated"]


def test_a_worker_short_of_space_leaves_the_run_for_later(tmp_path):
    with pytest.raises(LaterError, match="free disk space"):
        require_room(Settings(_env_file=None, data_dir=tmp_path, min_free_mb=10**12))


def test_only_the_last_five_kept_runs_stay(tmp_path):
    settings = Settings(_env_file=None, data_dir=tmp_path, min_free_mb=0)
    for name in "1234567":
        with claim(settings, name):
            (tmp_path / "work" / name).mkdir(parents=True)
            keep(settings, name)
    require_room(settings)

    assert sorted(path.name for path in (tmp_path / "work").iterdir()) == list("34567")


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """One of 5 MB, with four idle cache entries of 1 MB, the first of which is the oldest."""
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=5_000_000 - disk_use(tmp_path))
    )
    for number in range(4):
        slot = tmp_path / "cache" / "v1" / f"entry-{number}"
        (slot / "content").mkdir(parents=True)
        (slot / "content" / "data").write_bytes(os.urandom(1_000_000))
        (slot / "record.json").write_text(json.dumps({"bytes": 1_000_000, "built": time.time()}))
        os.utime(slot, (number, number))
    return Settings(_env_file=None, data_dir=tmp_path, min_free_mb=2)


def cached(settings):
    return sorted(path.name for path in (settings.data_dir / "cache" / "v1").iterdir())


def test_the_cache_gives_way_to_a_full_disk_as_far_as_needed(small_disk):
    require_room(small_disk)

    assert cached(small_disk) == ["entry-2", "entry-3"]


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.PROPOSED])
def test_a_run_that_the_disk_filled_under_is_repeated_unless_it_proved_tests(small_disk, outcome):
    def run():
        (small_disk.data_dir / "big").write_bytes(os.urandom(5_000_000))
        wait_for(lambda: not cached(small_disk))
        (small_disk.data_dir / "big").unlink()
        return RunResult(run_id="1", outcome=outcome, reason="Traceback: /worker/paths")

    if outcome is Outcome.PROPOSED:
        assert disk.watching_room(small_disk, run).outcome is outcome
    else:
        with pytest.raises(LaterError) as later:
            disk.watching_room(small_disk, run)
        assert later.value.for_author == "The worker's disk filled up."


def test_a_failure_that_only_speaks_of_a_full_disk_stands(tmp_path):
    failed = RunResult(run_id="1", outcome=Outcome.FAILED, reason="No space left on device")
    settings = Settings(_env_file=None, data_dir=tmp_path, min_free_mb=0)

    assert disk.watching_room(settings, lambda: failed) is failed
