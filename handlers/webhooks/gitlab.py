import base64
import hmac
import json
import re
import time
from typing import Any

from pydantic import SecretStr

from bot.forges.events import Commented, Event, PullAction, PullChanged
from bot.forges.gitlab.shapes import to_repository, to_time, to_user
from bot.forges.values import Comment
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError
from handlers.webhooks.receiver import (
    BadSignatureError,
    Headers,
    delivery_id,
    reading_payload,
    same_secret,
)

_MAX_AGE_SECONDS = 300
_DRAFT_TITLE = re.compile(r"\s*(\[draft\]|\(draft\)|draft:|\[wip\]|wip:)", re.IGNORECASE)
_PULL_ACTIONS: dict[str, PullAction] = {
    "open": "opened",
    "reopen": "opened",
    "close": "closed",
    "merge": "closed",
}


class GitLabReceiver:
    def __init__(self, settings: ForgeSettings) -> None:
        token, secret = settings.gitlab_signing_token, settings.gitlab_webhook_secret
        if not token and not secret:
            raise UsageError(
                "TESTWRIGHT_GITLAB_WEBHOOK_SECRET is not set, so no webhook could be trusted. "
                "Set it or TESTWRIGHT_GITLAB_SIGNING_TOKEN, or run `testwright setup gitlab`."
            )
        self._key = _signing_key(token) if token else None
        self._secret = secret.get_secret_value() if secret else ""

    def verify(self, headers: Headers, body: bytes) -> None:
        if self._key:
            _verify_signature(self._key, headers, body)
        elif not same_secret(headers.get("X-Gitlab-Token", ""), self._secret):
            raise BadSignatureError("X-Gitlab-Token is missing or wrong.")

    def parse(self, headers: Headers, body: bytes) -> Event | None:
        delivery = delivery_id(headers.get("Idempotency-Key") or headers.get("webhook-id"), body)
        with reading_payload():
            payload = json.loads(body)
            if payload.get("object_kind") == "merge_request":
                return _pull_changed(delivery, payload)
            if payload.get("object_kind") == "note":
                return _commented(delivery, payload)
        return None


def _signing_key(token: SecretStr) -> bytes:
    prefix, _, encoded = token.get_secret_value().partition("_")
    try:
        key = base64.b64decode(encoded, validate=True)
    except ValueError:
        key = b""
    if prefix != "whsec" or not key:
        raise UsageError(
            "TESTWRIGHT_GITLAB_SIGNING_TOKEN must be `whsec_` and then base64. "
            "Copy it from the webhook's page in GitLab."
        )
    return key


def _verify_signature(key: bytes, headers: Headers, body: bytes) -> None:
    sent = headers.get("webhook-timestamp", "")
    signed = f"{headers.get('webhook-id', '')}.{sent}.".encode(errors="replace") + body
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    if not any(same_secret(one, expected) for one in headers.get("webhook-signature", "").split()):
        raise BadSignatureError("webhook-signature is missing or wrong.")
    if not sent.isdecimal() or abs(time.time() - int(sent)) > _MAX_AGE_SECONDS:
        raise BadSignatureError("webhook-timestamp is over five minutes off. Check both clocks.")


def _pull_changed(delivery: str, payload: Any) -> PullChanged | None:
    request, user = payload["object_attributes"], payload["user"]
    action = _PULL_ACTIONS.get(request.get("action"))
    if request.get("action") == "update":
        action = "pushed" if request.get("oldrev") else _edit(payload.get("changes") or {})
    if action is None:
        return None
    return PullChanged(
        delivery=delivery,
        repository=to_repository(payload["project"]),
        number=request["iid"],
        action=action,
        head=(request["last_commit"] or {}).get("id", ""),
        sender=to_user(user.get("id", 0), user["username"]),
    )


def _edit(changes: Any) -> PullAction | None:
    if "target_branch" in changes:
        return "retargeted"
    if "draft" in changes:
        return "drafted" if changes["draft"]["current"] else "ready"
    if "title" not in changes:
        return None
    # Older versions show the end of a draft only in the title.
    was, now = (bool(_DRAFT_TITLE.match(changes["title"][at])) for at in ("previous", "current"))
    if was == now:
        return None
    return "drafted" if now else "ready"


def _commented(delivery: str, payload: Any) -> Commented | None:
    note, user = payload["object_attributes"], payload["user"]
    if note["noteable_type"] != "MergeRequest" or note["system"] or note.get("internal"):
        return None
    if note.get("action", "create") != "create":
        return None
    # The hook's Test button replays someone's note with `user` set to whoever pressed it.
    by_sender = user.get("id", note["author_id"]) == note["author_id"]
    return Commented(
        delivery=delivery,
        repository=to_repository(payload["project"]),
        number=payload["merge_request"]["iid"],
        comment=Comment(
            id=str(note["id"]),
            author=to_user(note["author_id"], user["username"] if by_sender else ""),
            body=note["note"],
            created_at=to_time(note["created_at"]),
            # It also calls the note new, whatever was done to it since.
            edited=bool(note.get("updated_by_id")),
            url=note["url"],
        ),
    )
