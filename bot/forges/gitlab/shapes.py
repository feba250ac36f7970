"""GitLab's JSON as our values."""

import re
from datetime import datetime
from typing import Any

from bot.forges.values import Comment, PullRequest, Repository, User

_TOKEN_ACCOUNT = re.compile(r"(project|group)_\d+_bot(\d*|_\w+)|service_account_\w+")


def to_time(text: str) -> datetime:
    # Older webhooks write `2020-12-08 04:15:39 UTC`.
    return datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-"))


def to_user(user_id: int, login: str) -> User:
    return User(id=user_id, login=login, is_bot=bool(_TOKEN_ACCOUNT.fullmatch(login)))


def to_repository(data: Any) -> Repository:
    return Repository(forge="gitlab", id=data["id"], path=data["path_with_namespace"])


def to_comment(data: Any, pull_url: str) -> Comment:
    created = to_time(data["created_at"])
    return Comment(
        id=str(data["id"]),
        author=to_user(data["author"]["id"], data["author"]["username"]),
        body=data["body"],
        created_at=created,
        # The two are stamped apart, and so can differ by milliseconds on an untouched note.
        edited=(to_time(data["updated_at"]) - created).total_seconds() >= 1,
        url=f"{pull_url}#note_{data['id']}",
    )


def to_pull(data: Any) -> PullRequest:
    return PullRequest(
        number=data["iid"],
        title=data["title"],
        description=data["description"] or "",
        author=to_user(data["author"]["id"], data["author"]["username"]),
        is_open=data["state"] == "opened",
        is_draft=data.get("draft", data.get("work_in_progress", False)),
        is_fork=data["source_project_id"] != data["target_project_id"],
        labels=tuple(data["labels"]),
        head=data["sha"] or "",
        head_branch=data["source_branch"],
        base_branch=data["target_branch"],
        head_ref=f"refs/merge-requests/{data['iid']}/head",
        url=data["web_url"],
        updated_at=to_time(data["updated_at"]),
    )
