"""A run's record as a folder: what `--out` writes, and what the data folder keeps of local runs."""

import json
import shutil
from pathlib import Path

from bot.report.summary import render_summary
from bot.runs.record import RUN_ID, RunRecord, damaged, require_known_version
from bot.settings import Settings
from bot.values.results import RunResult
from gates.errors import UsageError

LOCAL_RUNS_KEPT = 100
_META, _RESULTS, _EVENTS, _ARTIFACTS = "run.meta.json", "results.json", "events.jsonl", "artifacts"


def write_folder(record: RunRecord, folder: Path) -> None:
    """Replaces an earlier run's files there, and touches nothing else."""
    result = record.result
    meta = {**record.meta, _ARTIFACTS: sorted(record.artifacts)}
    files = {
        "summary.md": render_summary(result).encode(),
        "tests.patch": result.proposal.patch if result.proposal else b"",
        "updates.patch": result.update_proposal.patch if result.update_proposal else b"",
        _RESULTS: result.model_dump_json(indent=2).encode() + b"\n",
        _EVENTS: "".join(f"{json.dumps(event)}\n" for event in record.events).encode(),
        **{f"{_ARTIFACTS}/{name}": content for name, content in record.artifacts.items()},
        _META: json.dumps(meta, indent=2).encode() + b"\n",
    }
    try:
        for stale in _listed_artifacts(folder):
            stale.unlink()
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            # The folder may lie in the checkout under test, which could have put a link here.
            if path.parent != folder and path.parent.is_symlink():
                raise OSError(0, f"{path.parent.name} is a symbolic link")
            path.unlink(missing_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UsageError(
            f"Cannot write the run to {folder}: {error.strerror}. Choose another folder."
        ) from None


def read_folder(folder: Path) -> RunRecord:
    what = f"The run in {folder}"
    try:
        meta = json.loads((folder / _META).read_bytes())
        require_known_version(meta.get("schema"), what)
        meta.pop(_ARTIFACTS, None)
        return RunRecord(
            result=RunResult.model_validate_json((folder / _RESULTS).read_bytes()),
            meta=meta,
            events=tuple(map(json.loads, (folder / _EVENTS).read_bytes().splitlines())),
            artifacts={path.name: path.read_bytes() for path in _listed_artifacts(folder)},
        )
    except OSError as error:
        raise UsageError(
            f"{folder} holds no readable run ({Path(error.filename).name}: {error.strerror}). "
            "Give a folder that --out wrote, or a run's id."
        ) from None
    except (ValueError, AttributeError) as error:
        raise damaged(what, error) from None


def local_folder(run_id: str, settings: Settings) -> Path:
    return settings.data_dir / "runs" / run_id


def save_local(record: RunRecord, settings: Settings) -> None:
    """So that `explain` finds a local run by its id. Only the newest are kept."""
    folder = local_folder(record.run_id, settings)
    write_folder(record, folder)
    runs = sorted(path for path in folder.parent.iterdir() if RUN_ID.fullmatch(path.name))
    for old in runs[:-LOCAL_RUNS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)


def _listed_artifacts(folder: Path) -> list[Path]:
    holder = folder / _ARTIFACTS
    try:
        names = json.loads((folder / _META).read_bytes())[_ARTIFACTS]
        found = [path for path in holder.iterdir() if path.name in names and not path.is_symlink()]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [] if holder.is_symlink() else sorted(found)
