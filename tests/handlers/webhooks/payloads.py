"""Small webhook payloads of our own, each named as the captured one that it stands beside."""

HEAD = "c0ffee" + "0" * 34


def github(action, **fields):
    return {
        "action": action,
        "repository": {"id": 7, "full_name": "acme/shop"},
        "installation": {"id": 3},
        "sender": {"id": 11, "login": "dev", "type": "User"},
        **fields,
    }


def github_pull(action, head_repository=7, **fields):
    head = {"sha": HEAD, "repo": {"id": head_repository}}
    return github(action, pull_request={"number": 5, "head": head}, **fields)


GITHUB_COMMENT = {
    "id": 21,
    "user": {"id": 11, "login": "dev", "type": "User"},
    "body": "/approve-tests",
    "created_at": "2026-03-04T05:06:07Z",
    "updated_at": "2026-03-04T05:06:07Z",
    "html_url": "https://github.test/acme/shop/pull/5#comment-21",
}


def gitlab(kind, attributes, **fields):
    return {
        "object_kind": kind,
        "object_attributes": attributes,
        "project": {"id": 7, "path_with_namespace": "acme/shop"},
        "user": {"id": 11, "username": "dev"},
        **fields,
    }


def gitlab_request(action, changes=None, **attributes):
    request = {"iid": 5, "action": action, "last_commit": {"id": HEAD}, **attributes}
    return gitlab("merge_request", request, changes=changes or {})


def gitlab_note(created_at, user, **attributes):
    note = {
        "id": 21,
        "author_id": 11,
        "note": "/approve-tests",
        "noteable_type": "MergeRequest",
        "system": False,
        "created_at": created_at,
        "url": "https://gitlab.test/acme/shop/-/merge_requests/5#note_21",
        **attributes,
    }
    return gitlab("note", note, merge_request={"iid": 5}, user=user)


def edit(field, previous, current):
    return {field: {"previous": previous, "current": current}}


PAYLOADS = {
    "github/installation.created": {"action": "created", "installation": {"id": 3}},
    "github/ping": {"hook_id": 9},
    "github/issue_comment.created.on_issue": github(
        "created", issue={"number": 5}, comment=GITHUB_COMMENT
    ),
    "github/issue_comment.created.on_pr": github(
        "created", issue={"number": 5, "pull_request": {}}, comment=GITHUB_COMMENT
    ),
    "github/pull_request_review_comment.created": github_pull("created", comment=GITHUB_COMMENT),
    "github/pull_request.closed": github_pull("closed"),
    "github/pull_request.opened": github_pull("opened"),
    "github/pull_request.opened.fork": github_pull("opened", head_repository=8),
    "github/pull_request.ready_for_review": github_pull("ready_for_review"),
    "github/pull_request.synchronize": github_pull("synchronize"),
    "gitlab/merge_request.close.fork": gitlab_request("close", source_project_id=8),
    "gitlab/merge_request.open": gitlab_request("open"),
    "gitlab/merge_request.update.push": gitlab_request("update", oldrev="1" * 40),
    "gitlab/merge_request.update.ready": gitlab_request(
        "update", edit("title", "Draft: Ship for free", "Ship for free")
    ),
    "gitlab/merge_request.update.target_branch": gitlab_request("update", target_branch="release"),
    "gitlab/merge_request.update.title": gitlab_request(
        "update", edit("title", "Ship", "Ship for free")
    ),
    "gitlab/note.merge_request.command.derived": gitlab_note(
        "2026-03-04T05:06:07.000Z", {"id": 11, "username": "dev"}, action="create"
    ),
    # Older versions write the time differently, and give neither the action nor the user's id.
    "gitlab/note.merge_request.legacy": gitlab_note("2026-03-04 05:06:07 UTC", {"username": "dev"}),
}
