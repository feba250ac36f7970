"""Posting a report to a Discord or Slack webhook, such that it can ping nobody."""

import json
import time
from typing import Any
from urllib.parse import urlsplit

import requests

from gates.errors import ExplainedError

_DISCORD_CHARACTERS = 2000
_DISCORD_NO_LINK_PREVIEWS = 1 << 2
_SLACK_BLOCK_CHARACTERS = 3000
_SLACK_BLOCKS = 12
_TRIES = 3
_LONGEST_PAUSE = 30
_CUT = "\n[cut short]"


class NotPosted(ExplainedError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The report was not posted: {cause}. Check TESTWRIGHT_SELFTEST_WEBHOOK_URL."
        )


def post_report(url: str, report: str, document: str = "") -> None:
    """`document` goes along as a file on Discord, and as further blocks on Slack."""
    path = urlsplit(url).path.rstrip("/")
    is_discord = path.startswith("/api/") and "/webhooks/" in path and not path.endswith("/slack")
    request = (_for_discord if is_discord else _for_slack)(report, document)
    for attempt in range(1, _TRIES + 1):
        pause = float(attempt)
        try:
            answer = requests.post(url, timeout=30, allow_redirects=False, **request)
        except requests.RequestException as error:
            # The library's message repeats the address, which is the webhook's only secret.
            cause = f"the webhook did not answer ({type(error).__name__})"
        else:
            if answer.status_code < 300:
                return
            cause = f"the webhook answered {answer.status_code}"
            if answer.status_code < 500 and answer.status_code != 429:
                break
            asked = answer.headers.get("Retry-After", "")
            pause = min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause
        if attempt < _TRIES:
            time.sleep(pause)
    raise NotPosted(cause)


def _for_discord(report: str, document: str) -> dict[str, Any]:
    fence = "```"
    inert = _without_mentions(report).replace("`", "'")
    shown = _cut(inert, _DISCORD_CHARACTERS - 2 * len(fence) - 2)
    message = {
        "content": f"{fence}\n{shown}\n{fence}",
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_LINK_PREVIEWS,
    }
    if not document:
        return {"json": message}
    attachment = ("explain.md", document.encode(), "text/markdown")
    return {"data": {"payload_json": json.dumps(message)}, "files": {"files[0]": attachment}}


def _for_slack(report: str, document: str) -> dict[str, Any]:
    size = _SLACK_BLOCK_CHARACTERS
    summary = _cut(_without_mentions(report), size)
    rest = _cut(_without_mentions(document), size * _SLACK_BLOCKS)
    parts = [summary, *(rest[start : start + size] for start in range(0, len(rest), size))]
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": part}} for part in parts]
    return {"json": {"text": summary, "mrkdwn": False, "link_names": False, "blocks": blocks}}


def _without_mentions(text: str) -> str:
    """Breaks every form of mention, for services that take these messages but ignore the flags."""
    space = "\N{ZERO WIDTH SPACE}"
    return text.replace("@", f"@{space}").replace("<", f"<{space}")


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - len(_CUT)] + _CUT
