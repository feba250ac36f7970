"""Putting the saved data back. Nothing here uses the product, so it cannot change along with it."""

import base64
import json
import subprocess
import zlib
from datetime import datetime
from pathlib import Path

from tests.fakes.forges.pulls import Note
from tests.repos import git

VERSION_1 = Path(__file__).parent / "version_1"
PREFIX = "testwright:1:"
SIGNING_KEY = "dummy-signing-key"
KEYS = json.loads((VERSION_1 / "redis.json").read_bytes())

_SIGNATURE_BYTES = 32
# These fields are sets, which are written in no fixed order.
_UNORDERED = {"declined", "lines", "reached_by", "shown", "unreached"}


def stored(kind):
    """The values of one kind of key, by the rest of their names."""
    start = f"{PREFIX}{kind}:"
    found = {
        name.removeprefix(start): next(iter(typed.values()))
        for name, typed in KEYS.items()
        if name.startswith(start)
    }
    assert found, f"No key starts with {start}"
    return found


def pull_record(pull):
    return json.loads(zlib.decompress(_raw(stored("pull")[pull])[_SIGNATURE_BYTES:]))


def queued_jobs():
    """The id of the task that each waiting job is for, by the job's id."""
    queues = [typed["list"] for name, typed in KEYS.items() if name.startswith("rq:queue:")]
    return {job: KEYS[f"rq:job:{job}"]["hash"]["description"] for jobs in queues for job in jobs}


def restore_redis(redis):
    for name, typed in KEYS.items():
        match typed:
            case {"string": value}:
                redis.set(name, _raw(value))
            case {"hash": fields}:
                redis.hset(name, mapping={field: _raw(value) for field, value in fields.items()})
            case {"list": items}:
                redis.rpush(name, *items)
            case {"set": members}:
                redis.sadd(name, *members)
            case _:
                redis.zadd(name, typed["zset"])


def restore_repository(folder):
    folder.mkdir()
    git(folder, "init", "-qb", "change")
    commits = (VERSION_1 / "repository.fast-import").read_bytes()
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input=commits, check=True)
    git(folder, "reset", "-q", "--hard")
    return folder


def restore_forge(forge, source):
    """Returns the repository, with its pull requests as they stood when Redis was saved."""
    saved = json.loads((VERSION_1 / "forges.json").read_bytes())[forge.name]
    repo = forge.create_repo("acme/sizes", source=source)
    assert repo.id == saved["repository"]
    forge._user_ids.update(saved["users"])
    # A new comment must not get an id that Redis remembers as already handled.
    while forge.next_id() < 2000:
        pass
    for each in saved["pulls"]:
        branch = f"change-{each['number']}"
        repo.move(branch, each["head"])
        pull = repo.open_pull(branch=branch)
        for note in each["notes"]:
            times = {at: datetime.fromisoformat(note[at]) for at in ("created_at", "updated_at")}
            pull.notes.append(Note(**note | times))
    return repo


def assert_whole(then, now, path=()):
    """Everything in the JSON value `then` is still in `now`, which may have further fields."""
    where = ".".join(map(str, path))
    if isinstance(then, dict):
        assert isinstance(now, dict), where
        for name, value in then.items():
            assert name in now, f"{where}: `{name}` was lost"
            assert_whole(value, now[name], (*path, name))
    elif isinstance(then, list):
        assert isinstance(now, list), where
        assert len(now) == len(then), where
        if _UNORDERED.intersection(path[-2:]) and not isinstance(path[-1], int):
            then, now = sorted(then), sorted(now)
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_whole(*pair, (*path, index))
    else:
        assert now == then, where


def dumped(model):
    return json.loads(model.model_dump_json())


def _raw(value):
    match value:
        case {"base64": text}:
            return base64.b64decode(text)
        case {"zlib": text}:
            return zlib.compress(text.encode())
    return value.encode()
