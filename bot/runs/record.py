"""All that is kept of a run, with secrets removed."""

import hashlib
import json
import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal

from pydantic import JsonValue, ValidationError

from bot.runs.redact import Redactor
from bot.settings import Settings
from bot.values.recorder import Event, Recorder
from bot.values.request import Request
from bot.values.results import RunResult
from gates.errors import UsageError
from gates.values import Frozen

VERSION = 1
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_REPLAY_INPUTS = ("request", "candidates", "baseline", "reply")


class RunRecord(Frozen):
    version: Literal[1] = 1
    result: RunResult
    meta: dict[str, JsonValue]
    events: tuple[Event, ...]
    artifacts: dict[str, bytes]  # by plain file name

    @property
    def run_id(self) -> str:
        return self.result.run_id

    @property
    def request(self) -> Request | None:
        """None if the run ended before the pipeline was asked anything."""
        try:
            return Request.model_validate_json(self.artifacts["request.json"])
        except (KeyError, ValidationError):
            return None

    def table(self, name: str) -> dict[str, JsonValue]:
        """One of the tables in `meta`, such as `commits`."""
        found = self.meta.get(name)
        return found if isinstance(found, dict) else {}


def make_record(result: RunResult, recorder: Recorder, settings: Settings) -> RunRecord:
    """Show and post `record.result`, never the result that was passed in."""
    redactor = Redactor(settings.secrets())
    result = redactor.result(result)
    artifacts = {_plain_name(name): content for name, content in recorder.artifacts.items()}
    return RunRecord(
        result=result,
        meta=redactor.value(_meta(result, recorder, settings)),
        events=redactor.value(tuple(recorder.events)),
        artifacts=redactor.value(artifacts),
    )


def dump_record(record: RunRecord, max_artifact_bytes: int = 2_000_000) -> bytes:
    """For the store. Past the limit the largest artifacts go, and a replay's inputs go last."""
    kept, room = {}, max_artifact_bytes
    by_worth = sorted(
        record.artifacts.items(),
        key=lambda item: (not item[0].startswith(_REPLAY_INPUTS), len(item[1])),
    )
    for name, content in by_worth:
        if len(content) <= room:
            kept[name], room = content, room - len(content)
    if dropped := sorted(record.artifacts.keys() - kept.keys()):
        meta = {**record.meta, "artifacts_dropped": dropped}
        record = record.model_copy(update={"artifacts": kept, "meta": meta})
    return record.model_dump_json().encode()


def load_record(text: bytes) -> RunRecord:
    try:
        require_known_version(json.loads(text).get("version"), "The stored run")
        return RunRecord.model_validate_json(text)
    except (ValueError, AttributeError) as error:
        raise damaged("The stored run", error) from None


def require_known_version(found: object, what: str) -> None:
    if isinstance(found, int) and found > VERSION:
        raise UsageError(f"{what} was written by a later Testwright. Upgrade this one to read it.")


def damaged(what: str, error: Exception) -> UsageError:
    detail = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        detail = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
    return UsageError(f"{what} is damaged ({detail}). Run the review again to get a new record.")


def _meta(result: RunResult, recorder: Recorder, settings: Settings) -> dict[str, JsonValue]:
    """What the pipeline noted, laid over what every run has. Tables are merged by key."""
    prompts = {name: data for name, data in recorder.artifacts.items() if "prompt" in name}
    tests = {file.path: file.content for file in result.proposal.files} if result.proposal else {}
    meta: dict[str, JsonValue] = {
        "schema": VERSION,
        "run_id": result.run_id,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "commits": {"base": result.base, "head": result.head},
        "tools": {"testwright": version("testwright"), "host_python": platform.python_version()},
        "platform": f"{platform.system()} {platform.machine()}",
        "generator": result.generator,
        "model": None,
        "model_effort": settings.model_effort,
        "seeds": [],
        "sha256": {"source": {}, "prompts": _digests(prompts), "tests": _digests(tests)},
    }
    if (kept := settings.data_dir.absolute() / "work" / result.run_id).is_dir():
        meta["kept_state"] = f"{platform.node()}:{kept}"
    for key, noted in recorder.meta.items():
        usual = meta.get(key)
        if isinstance(usual, dict) and isinstance(noted, dict):
            usual.update(noted)
        else:
            meta[key] = noted
    return meta


def _digests(files: Mapping[str, bytes]) -> dict[str, JsonValue]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}


def _plain_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "-", name, flags=re.ASCII).lstrip(".")
