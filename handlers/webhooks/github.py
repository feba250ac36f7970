import hmac
import json
from typing import Any
from urllib.parse import parse_qs

from bot.forges.events import Commented, Event, PullAction, PullChanged, RerunAsked
from bot.forges.github.shapes import CommentKind, to_comment, to_repository, to_user
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError
from handlers.webhooks.receiver import (
    BadSignatureError,
    Headers,
    delivery_id,
    reading_payload,
    same_secret,
)

_PULL_ACTIONS: dict[str, PullAction] = {
    "opened": "opened",
    "reopened": "opened",
    "synchronize": "pushed",
    "ready_for_review": "ready",
    "converted_to_draft": "drafted",
    "closed": "closed",
}
_COMMENT_KINDS: dict[str, CommentKind] = {
    "issue_comment": "comment",
    "pull_request_review_comment": "inline",
    "pull_request_review": "review",
}


class GitHubReceiver:
    def __init__(self, settings: ForgeSettings) -> None:
        if not settings.github_webhook_secret:
            raise UsageError(
                "TESTWRIGHT_GITHUB_WEBHOOK_SECRET is not set, so no webhook could be trusted. "
                "Set it to the App's webhook secret, or run `testwright setup github`."
            )
        self._secret = settings.github_webhook_secret.get_secret_value().encode()

    def verify(self, headers: Headers, body: bytes) -> None:
        expected = "sha256=" + hmac.digest(self._secret, body, "sha256").hex()
        if not same_secret(headers.get("X-Hub-Signature-256", ""), expected):
            raise BadSignatureError("X-Hub-Signature-256 is missing or wrong.")

    def parse(self, headers: Headers, body: bytes) -> Event | None:
        name = headers.get("X-GitHub-Event", "")
        delivery = delivery_id(headers.get("X-GitHub-Delivery"), body)
        with reading_payload():
            is_form = body.startswith(b"payload=")
            payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
            if name == "pull_request":
                return _pull_changed(delivery, payload)
            if name in _COMMENT_KINDS:
                return _commented(delivery, _COMMENT_KINDS[name], payload)
            if name in ("check_run", "check_suite") and payload["action"] == "rerequested":
                return RerunAsked(
                    delivery=delivery,
                    repository=to_repository(payload["repository"], _installation(payload)),
                    head=payload[name]["head_sha"],
                    sender=to_user(payload["sender"]),
                )
        return None


def _pull_changed(delivery: str, payload: Any) -> PullChanged | None:
    action = _PULL_ACTIONS.get(payload["action"])
    if payload["action"] == "edited" and "base" in payload.get("changes", {}):
        action = "retargeted"
    if action is None:
        return None
    return PullChanged(
        delivery=delivery,
        repository=to_repository(payload["repository"], _installation(payload)),
        number=payload["pull_request"]["number"],
        action=action,
        head=payload["pull_request"]["head"]["sha"],
        sender=to_user(payload["sender"]),
    )


def _commented(delivery: str, kind: CommentKind, payload: Any) -> Commented | None:
    if payload["action"] != ("submitted" if kind == "review" else "created"):
        return None
    if kind == "comment" and "pull_request" not in payload["issue"]:
        return None
    comment = to_comment(kind, payload["review" if kind == "review" else "comment"])
    return Commented(
        delivery=delivery,
        repository=to_repository(payload["repository"], _installation(payload)),
        number=payload["issue" if kind == "comment" else "pull_request"]["number"],
        # A remark drafted within a review is stamped again when the review is submitted.
        comment=comment.model_copy(update={"edited": False}),
    )


def _installation(payload: Any) -> Any:
    return (payload.get("installation") or {}).get("id")
