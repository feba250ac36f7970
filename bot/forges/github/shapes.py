"""GitHub's JSON, which is the same in webhooks and in the API, as our values."""

from typing import Any, Literal

from bot.forges.values import Comment, PullRequest, Repository, User

CommentKind = Literal["comment", "inline", "review"]

# GitHub's placeholder for a deleted account, which some answers give as null instead.
_GHOST = User(id=10137, login="ghost")


def to_user(data: Any) -> User:
    if data is None:
        return _GHOST
    return User(id=data["id"], login=data["login"], is_bot=data.get("type") == "Bot")


def to_repository(data: Any, installation: int | None) -> Repository:
    return Repository(
        forge="github", id=data["id"], path=data["full_name"], installation=installation
    )


def to_comment(kind: CommentKind, data: Any) -> Comment:
    created = data["submitted_at" if kind == "review" else "created_at"]
    return Comment(
        id=f"{kind}-{data['id']}",  # each kind is numbered on its own
        author=to_user(data["user"]),
        body=data["body"] or "",
        created_at=created,
        edited=data.get("updated_at", created) != created,
        url=data["html_url"],
    )


def to_pull(data: Any) -> PullRequest:
    head, base = data["head"], data["base"]
    return PullRequest(
        number=data["number"],
        title=data["title"],
        description=data["body"] or "",
        author=to_user(data["user"]),
        is_open=data["state"] == "open",
        is_draft=data.get("draft", False),
        is_fork=head["repo"] is None or head["repo"]["id"] != base["repo"]["id"],
        labels=tuple(label["name"] for label in data["labels"]),
        head=head["sha"],
        head_branch=head["ref"],
        base_branch=base["ref"],
        head_ref=f"refs/pull/{data['number']}/head",
        url=data["html_url"],
        updated_at=data["updated_at"],
    )
