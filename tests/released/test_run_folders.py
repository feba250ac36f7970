"""Folders that the release's `testwright run --out` wrote."""

import json

import pytest

from bot.pipeline.recorded import RecordedBaseline, read_baseline, read_candidates
from bot.runs.folder import read_folder
from tests.handlers.cli.operating import command
from tests.released.saved import VERSION_1, assert_whole, dumped, restore_repository

RUNS = VERSION_1 / "runs"


def saved(run, name):
    return json.loads((RUNS / run / name).read_bytes())


@pytest.mark.parametrize("run", ["proposed", "keyless", "failed"])
def test_a_run_folder_is_whole(run):
    record, meta = read_folder(RUNS / run), saved(run, "run.meta.json")
    artifacts = {name: (RUNS / run / "artifacts" / name).read_bytes() for name in meta["artifacts"]}
    events = (RUNS / run / "events.jsonl").read_bytes().splitlines()

    assert record.artifacts == artifacts
    assert_whole(meta, record.meta | {"artifacts": sorted(record.artifacts)})
    assert_whole(list(map(json.loads, events)), list(record.events))
    assert_whole(saved(run, "results.json"), dumped(record.result))
    assert_whole(saved(run, "artifacts/request.json"), dumped(record.request))


@pytest.mark.parametrize("run", ["proposed", "keyless"])
def test_the_inputs_of_a_replay_are_whole(run):
    artifacts = read_folder(RUNS / run).artifacts
    baseline = dumped(RecordedBaseline(baseline=read_baseline(artifacts, 0)))

    assert_whole(saved(run, "artifacts/baseline-0.json"), baseline)
    assert_whole(saved(run, "artifacts/candidates-0.json"), dumped(read_candidates(artifacts, 0)))


@pytest.mark.parametrize(
    ("run", "told"),
    [
        ("proposed", ["test_one_byte_is_singular", "test_says_nothing", "claude-sonnet-5-6"]),
        ("failed", ["environment", "no compiler"]),
    ],
)
def test_explain_tells_what_the_run_did(run, told):
    done = command("explain", RUNS / run)

    assert done.returncode == 0, done.stderr
    for text in (saved(run, "results.json")["run_id"], *told):
        assert text in done.stdout


@pytest.mark.slow
def test_a_replay_proves_the_recorded_candidates_again(tmp_path, data_dir):
    repo, out = restore_repository(tmp_path / "sizes"), tmp_path / "out"
    options = ["--step", "proof", "--repo", repo, "--out", out]

    done = command("replay", RUNS / "proposed", *options, TESTWRIGHT_DATA_DIR=data_dir)

    assert done.returncode == 0, done.stderr
    assert (out / "tests.patch").read_bytes() == (RUNS / "proposed/tests.patch").read_bytes()
    assert "Running the existing tests" not in done.stdout + done.stderr
