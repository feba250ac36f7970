"""The `live` tier: a whole conversation with the running service, in a scratch project."""

import re
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bot.forges.errors import ForgeError, RefusedError
from bot.forges.registry import FORGE_NAMES, open_scratch
from bot.forges.remote import clean_repository
from bot.operate.selftest.conversation import Conversation
from bot.runs.redact import Redactor
from bot.settings import Settings
from gates.errors import ExplainedError, UsageError
from gates.values import Frozen

_FAMILY = "testwright-selftest-"
_STAMP = "%Y%m%dT%H%M%S"
_PREFIX = re.compile(rf"{_FAMILY}(\d{{8}}T\d{{6}})-[0-9a-f]{{8}}")
_ABANDONED_AFTER = timedelta(hours=6)
_PATH = r"[\w.-]+(?:/[\w.-]+)+"


class LiveTarget(Frozen):
    forge: str
    path: str
    fork: str | None = None

    @classmethod
    def parse(cls, text: str) -> "LiveTarget":
        found = re.fullmatch(rf"({'|'.join(FORGE_NAMES)}):({_PATH})(?:,fork=({_PATH}))?", text)
        if not found or found[2] == found[3] or ".." in text:
            raise UsageError(
                f"{text!r} names no scratch project. Write github:OWNER/REPO or "
                "gitlab:GROUP/PROJECT, and add ,fork=OTHER/REPO to open the change from a fork."
            )
        return cls(forge=found[1], path=found[2], fork=found[3])


class LiveResult(Frozen):
    ok: bool
    detail: str
    run_id: str | None = None
    dollars: float | None = None


def new_prefix() -> str:
    return f"{_FAMILY}{datetime.now(UTC):{_STAMP}}-{secrets.token_hex(4)}"


def run_live(settings: Settings, target: LiveTarget, prefix: str, *, seconds: float) -> LiveResult:
    """Reports a failure instead of raising it, and always tears down."""
    deadline, conversation = time.monotonic() + seconds, None
    _require_prefix(prefix)
    try:
        scratch = open_scratch(settings, target.forge, target.path)
        conversation = Conversation(settings, scratch, target.fork, prefix, deadline)
        with suppress(RefusedError):  # another run may be clearing the same leftovers
            _remove(settings, target, None)
        ok, detail = True, conversation.hold()
    except ExplainedError as error:
        ok, detail = False, str(error)
    finally:
        left = _try_teardown(settings, target, prefix) if conversation else ""
    return LiveResult(
        ok=ok and not left,
        detail=Redactor(settings.secrets()).text(detail + left),
        run_id=conversation.run_id if conversation else None,
        dollars=conversation.dollars if conversation else None,
    )


def teardown(settings: Settings, target: LiveTarget, prefix: str) -> list[str]:
    """Needs nothing but the prefix, and so works after a crash. Returns what it removed."""
    _require_prefix(prefix)
    return _remove(settings, target, prefix)


def _require_prefix(prefix: str) -> None:
    if not _PREFIX.fullmatch(prefix):
        raise UsageError(f"{prefix!r} is not a self-test's prefix, such as {new_prefix()}.")


def _try_teardown(settings: Settings, target: LiveTarget, prefix: str) -> str:
    try:
        teardown(settings, target, prefix)
    except ForgeError as error:
        return f" Branches named {prefix}-* may be left: {error}"
    return ""


def _remove(settings: Settings, target: LiveTarget, prefix: str | None) -> list[str]:
    """With no prefix, what self-tests on any machine abandoned hours ago."""

    def is_doomed(branch: str) -> bool:
        found = _PREFIX.match(branch)
        if not found or not branch.startswith(f"{found[0]}-"):
            return False
        oldest = f"{datetime.now(UTC) - _ABANDONED_AFTER:{_STAMP}}"
        return found[0] == prefix if prefix else found[1] < oldest

    scratch, removed = open_scratch(settings, target.forge, target.path), []
    for pull in scratch.open_pulls():
        if is_doomed(pull.head_branch):
            scratch.close(pull.number)
            removed.append(pull.url)
    with clean_repository() as repo:
        for path in filter(None, (target.path, target.fork)):
            remote = scratch.remote(path)
            for branch in filter(is_doomed, remote.branches(repo)):
                remote.delete(repo, branch)
                removed.append(f"{path}:{branch}")
    return removed
