"""Finding a run's record, wherever it is kept."""

from pathlib import Path

from bot.runs.folder import local_folder, read_folder
from bot.runs.record import RUN_ID, RunRecord, load_record
from bot.settings import Settings
from gates.errors import UsageError


def find_run(reference: str, settings: Settings) -> RunRecord:
    """By an `--out` folder, or by an id: first among this machine's local runs, then in Redis."""
    run_id = reference.strip().strip("`")
    if not RUN_ID.fullmatch(run_id):
        if reference and Path(reference).is_dir():
            return read_folder(Path(reference))
        raise UsageError(
            f"{reference!r} is neither a folder nor a run's id. "
            "An id looks like 20270131-093000-a1b2c3, and stands at the foot of its review."
        )
    for folder in (local_folder(run_id, settings), Path(run_id)):
        if folder.is_dir():
            return read_folder(folder)
    return _from_redis(run_id, settings)


def _from_redis(run_id: str, settings: Settings) -> RunRecord:
    # Imported here, so that explaining a local run loads none of the service's libraries.
    from bot.store import StoreError, connect

    not_local = f"Run {run_id} is not among the local runs in {settings.data_dir / 'runs'}"
    try:
        stored = connect(settings).runs.load(run_id)
    except StoreError as error:
        raise UsageError(f"{not_local}. {error}") from None
    if stored is None:
        raise UsageError(
            f"{not_local}, nor in Redis, which keeps a run for {settings.run_retention_days} days. "
            "Check the id, and that REDIS_URL is the one that the service uses."
        )
    return load_record(stored)
