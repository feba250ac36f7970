import hashlib
import json

import pytest

from bot.runs import folder
from bot.runs.folder import read_folder, save_local, write_folder
from bot.runs.record import dump_record, load_record
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.results import Outcome, RunWarning, StepFailure
from gates.errors import UsageError
from tests.bot.runs.records import SECRET, proposal_of, record_of

FIVE = {"summary.md", "tests.patch", "results.json", "run.meta.json", "events.jsonl"}


def keeping(**artifacts):
    recorder = Recorder()
    for name, content in artifacts.items():
        recorder.keep(name, content)
    return recorder


def test_no_file_of_a_run_holds_a_secret(tmp_path):
    recorder = keeping(report=SECRET.encode())
    recorder.event("progress", text=SECRET, nested=[{SECRET: SECRET}])
    recorder.note(tools={"git": SECRET})
    record = record_of(
        recorder,
        outcome=Outcome.FAILED,
        reason=SECRET,
        failure=StepFailure(step="environment", output=SECRET),
        warnings=(RunWarning(kind="notice", text=SECRET),),
    )

    write_folder(record, tmp_path)

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.name for path in files} == {*FIVE, "updates.patch", "report"}
    assert not [path.name for path in files if SECRET.encode() in path.read_bytes()]


def test_proven_tests_keep_a_literal_that_only_looks_like_a_token():
    proposal = proposal_of(f"assert is_token('ghp_{'x' * 36}')")
    assert record_of(proposal=proposal).result.proposal == proposal


def test_tests_that_hold_a_real_secret_are_discarded():
    result = record_of(proposal=proposal_of(f"assert token() == {SECRET!r}")).result
    assert (result.outcome, result.proposal) == (Outcome.FAILED, None)


def test_meta_joins_what_was_noted_to_the_hashes_of_prompts_and_tests():
    recorder = keeping(prompt=b"asked")
    recorder.note(sha256={"source": {"a.py": "00"}}, tools={"pytest": "9"}, seeds=[1, 2])

    meta = record_of(recorder, proposal=proposal_of("tested")).meta

    assert meta["sha256"] == {
        "source": {"a.py": "00"},
        "prompts": {"prompt": hashlib.sha256(b"asked").hexdigest()},
        "tests": {"test_a.py": hashlib.sha256(b"tested").hexdigest()},
    }
    assert {"pytest", "testwright"} <= meta["tools"].keys()
    assert meta["seeds"] == [1, 2]


def test_a_record_comes_back_whole_from_a_folder_and_from_the_store(tmp_path):
    recorder = keeping(**{"../raw bytes": b"\xff\x00"})
    recorder.event("progress", text="Skipped \udcff.py")
    record = record_of(recorder, proposal=proposal_of("größe"), reason="Skipped \udcff.py")

    write_folder(record, tmp_path / "out")

    assert read_folder(tmp_path / "out") == record == load_record(dump_record(record))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_store_drops_large_reports_before_a_replays_inputs():
    sizes = {"candidates.json": 60, "report-1.json": 50, "report-2.json": 30}
    record = record_of(keeping(**{name: b"x" * size for name, size in sizes.items()}))

    stored = load_record(dump_record(record, max_artifact_bytes=100))

    assert stored.artifacts.keys() == {"candidates.json", "report-2.json"}
    assert stored.meta["artifacts_dropped"] == ["report-1.json"]


def test_a_second_run_replaces_the_first_and_spares_other_files(tmp_path):
    write_folder(record_of(keeping(first=b""), proposal=proposal_of("a")), tmp_path)
    (tmp_path / "artifacts/mine").touch()

    write_folder(record_of(keeping(second=b"")), tmp_path)

    assert {path.name for path in (tmp_path / "artifacts").iterdir()} == {"mine", "second"}
    assert (tmp_path / "tests.patch").read_bytes() == b""


def test_a_link_in_the_folder_is_not_written_through(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "summary.md").symlink_to("precious")

    write_folder(record_of(), tmp_path)

    assert (tmp_path / "precious").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("run.meta.json", json.dumps({"schema": 2}), "later Testwright"),
        ("run.meta.json", "[]", "damaged"),
        ("results.json", "{}", r"damaged \(run_id"),
        ("events.jsonl", "{cut", "damaged"),
        ("results.json", None, "no readable run .results.json"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, name, content, told):
    write_folder(record_of(), tmp_path)
    (tmp_path / name).unlink() if content is None else (tmp_path / name).write_text(content)

    with pytest.raises(UsageError, match=told):
        read_folder(tmp_path)


def test_only_the_newest_local_runs_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LOCAL_RUNS_KEPT", 2)
    ids = [f"2027010{day}-000000-abcdef" for day in "123"]
    (tmp_path / "runs/0-mine").mkdir(parents=True)
    for run_id in ids:
        recorder = Recorder()
        recorder.run_id = run_id
        save_local(record_of(recorder), Settings(data_dir=tmp_path))

    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["0-mine", *ids[1:]]
