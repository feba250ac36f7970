import multiprocessing
import os

import pytest

from bot.jobs.disk import claim, keep, require_room
from bot.queue.job_try import LaterError
from bot.settings import Settings
from gates.sandbox.output import disk_use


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
