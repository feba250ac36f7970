import base64
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from bot.forges.anchors import FileDiff, Replacement, parse_diff, with_suggestion
from bot.forges.api import segment, timestamp
from bot.forges.base import EMOJI, BaseForge, in_order
from bot.forges.errors import NotFoundError, RefusedError
from bot.forges.github.api import GitHubApi
from bot.forges.github.auth import RepositoryToken
from bot.forges.github.shapes import to_comment, to_pull
from bot.forges.remote import Remote
from bot.forges.values import Comment, CommitStatus, NewCommit, PullRequest, Reaction, User

CHECK_NAME = "Testwright"
_COMMENT_ROUTES = {"comment": "issues/comments", "inline": "pulls/comments"}
_RUNNING = {"queued": "queued", "running": "in_progress"}
# Under these, only those who may bypass the ruleset can push a new commit. GitHub judges the rest.
_RULES_AGAINST_PUSHING = {
    *("update", "pull_request", "merge_queue", "required_status_checks"),
    *("required_deployments", "workflows", "code_scanning"),
}


class GitHubForge(BaseForge):
    max_body_bytes = 60_000  # of 65,536 characters

    def __init__(
        self, token: RepositoryToken, identify: Callable[[GitHubApi], tuple[int, User]]
    ) -> None:
        self._token, self._identify, self._api = token, identify, token.api()

    @property
    def _repo(self) -> str:
        return f"/repos/{self._token.path}"

    def identity(self) -> User:
        return self._identify(self._api)[1]

    def pull(self, number: int) -> PullRequest:
        return to_pull(self._api.get(f"{self._repo}/pulls/{number}"))

    def open_pulls(self, since: datetime | None = None) -> list[PullRequest]:
        route = f"{self._repo}/pulls"
        listed = map(to_pull, self._api.each(route, state="open", sort="updated", direction="desc"))
        recent = takewhile(lambda pull: since is None or pull.updated_at >= since, listed)
        # An update between two pages makes another pull request appear on both.
        return list({pull.number: pull for pull in recent}.values())

    def can_write(self, user: User) -> bool:
        try:
            grant = self._api.get(f"{self._repo}/collaborators/{segment(user.login)}/permission")
        except NotFoundError:
            return False
        # A login can pass to someone else; an id cannot.
        is_same = (grant["user"] or {}).get("id") == user.id
        return is_same and grant["permission"] in ("admin", "write")

    def read_file(self, path: str, commit: str | None = None) -> bytes | None:
        try:
            at = {"ref": commit} if commit else {}
            entry = self._api.get(f"{self._repo}/contents/{quote(path)}", **at)
        except NotFoundError:
            return None
        if not isinstance(entry, dict) or entry["type"] != "file":
            return None
        if entry["encoding"] != "base64":
            raise RefusedError(f"{path} is over 1 MB, which is more than GitHub's API hands out.")
        return base64.b64decode(entry["content"])

    def comments(self, number: int, since: datetime | None = None) -> list[Comment]:
        # Without reviews: the API does not say whether one was edited.
        after = {"since": timestamp(since)} if since else {}
        plain = self._api.pages(f"{self._repo}/issues/{number}/comments", **after)
        inline = self._api.pages(f"{self._repo}/pulls/{number}/comments", **after)
        found = [to_comment("comment", one) for one in plain]
        return in_order([*found, *(to_comment("inline", one) for one in inline)], since)

    def own_comments(self, number: int, marker: str) -> list[Comment]:
        reviews = self._api.pages(f"{self._repo}/pulls/{number}/reviews")
        # Each inline remark brings an empty review with it, and a pending one has no date.
        posted = [one for one in reviews if one["body"] and one.get("submitted_at")]
        found = [to_comment("review", one) for one in posted]
        return self._ours([*found, *self.comments(number)], marker)

    def post_review(self, pull: PullRequest, body: str) -> Comment:
        route = f"{self._repo}/pulls/{pull.number}/reviews"
        posted = self._api.send("POST", route, commit_id=pull.head, body=body, event="COMMENT")
        return to_comment("review", posted)

    def reply(self, number: int, body: str) -> Comment:
        route = f"{self._repo}/issues/{number}/comments"
        return to_comment("comment", self._api.send("POST", route, body=body))

    def edit(self, number: int, comment_id: str, body: str) -> None:
        kind, _, key = comment_id.partition("-")
        if kind == "review":
            self._api.send("PUT", f"{self._repo}/pulls/{number}/reviews/{key}", body=body)
        else:
            self._api.send("PATCH", f"{self._repo}/{_COMMENT_ROUTES[kind]}/{key}", body=body)

    def react(self, number: int, comment_id: str, reaction: Reaction) -> None:
        kind, _, key = comment_id.partition("-")
        if kind in _COMMENT_ROUTES:  # the REST API has no reactions on reviews
            route = f"{self._repo}/{_COMMENT_ROUTES[kind]}/{key}/reactions"
            self._api.send("POST", route, content=EMOJI[reaction])

    def set_status(self, head: str, status: CommitStatus) -> None:
        summary = (status.summary or status.title).encode()[: self.max_body_bytes]
        fields: dict[str, Any] = {
            "name": CHECK_NAME,
            "status": _RUNNING.get(status.state, "completed"),
            "output": {"title": status.title[:255], "summary": summary.decode(errors="ignore")},
        }
        if status.state not in _RUNNING:
            fields["conclusion"] = status.state
        app_id = self._identify(self._api)[0]
        route = f"{self._repo}/commits/{head}/check-runs"
        runs = self._api.get(route, check_name=CHECK_NAME, app_id=app_id)["check_runs"]
        latest = max(runs, key=lambda run: run["id"], default=None)
        # A completed run stays completed, so new work on the same head needs a new one.
        if latest is None or (latest["status"] == "completed" and status.state in _RUNNING):
            self._api.send("POST", f"{self._repo}/check-runs", head_sha=head, **fields)
        else:
            self._api.send("PATCH", f"{self._repo}/check-runs/{latest['id']}", **fields)

    def mark_waiting(self, number: int, *, is_waiting: bool) -> None:
        """The check shows that."""

    def _remote(self) -> Remote:
        return self._token.remote()

    def _branch(self, name: str) -> tuple[str, bool]:
        branch = self._api.get(f"{self._repo}/branches/{segment(name)}")
        if branch["name"] != name:  # a renamed branch redirects
            raise NotFoundError(f"There is no branch {name}.")
        return branch["commit"]["sha"], branch["protected"] and self._is_restricted(branch)

    def _is_restricted(self, branch: Any) -> bool:
        """GitHub calls a branch protected under any ruleset, even one that allows every push."""
        # The details of a classic protection can be read only with the administration permission.
        if branch.get("protection", {}).get("enabled", True):
            return True
        rules = self._api.pages(f"{self._repo}/rules/branches/{segment(branch['name'])}")
        return any(rule["type"] in _RULES_AGAINST_PUSHING for rule in rules)

    def _commit(self, pull: PullRequest, commit: NewCommit) -> str:
        headline, _, rest = commit.message.strip().partition("\n")
        additions = [
            {"path": file.path, "contents": base64.b64encode(file.content).decode()}
            for file in commit.files
        ]
        given = {
            "branch": {"repositoryNameWithOwner": self._token.path, "branchName": pull.head_branch},
            "expectedHeadOid": commit.parent,
            "message": {"headline": headline, "body": rest.strip()},
            "fileChanges": {"additions": additions},
        }
        made = self._api.mutate("createCommitOnBranch", given, "commit { oid }")
        return str(made["commit"]["oid"])

    def _file_diff(self, pull: PullRequest, path: str) -> FileDiff | None:
        for file in self._api.pages(f"{self._repo}/pulls/{pull.number}/files"):
            if file["filename"] == path:
                return parse_diff(path, file.get("previous_filename", path), file.get("patch", ""))
        return None

    def _remark(
        self, pull: PullRequest, diff: FileDiff, line: int, body: str, first: int | None = None
    ) -> Comment:
        place: dict[str, Any] = {"path": diff.path, "line": line, "side": "RIGHT"}
        if first is not None and first < line:
            place |= {"start_line": first, "start_side": "RIGHT"}
        route = f"{self._repo}/pulls/{pull.number}/comments"
        posted = self._api.send("POST", route, body=body, commit_id=pull.head, **place)
        return to_comment("inline", posted)

    def _suggest(
        self, pull: PullRequest, diff: FileDiff, change: Replacement, body: str
    ) -> Comment | None:
        if not any(change.first in hunk and change.last in hunk for hunk in diff.hunks):
            return None
        text = with_suggestion(body, change.text)
        return self._remark(pull, diff, change.last, text, change.first)
