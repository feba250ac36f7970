import base64
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from bot.forges.anchors import FileDiff, Replacement, parse_diff, with_suggestion
from bot.forges.api import segment, timestamp
from bot.forges.base import EMOJI, BaseForge, in_order
from bot.forges.commits import Author, build_commit
from bot.forges.errors import HeadMovedError, NotFoundError, RefusedError, TransientError
from bot.forges.gitlab.api import GitLabApi
from bot.forges.gitlab.shapes import to_comment, to_pull
from bot.forges.remote import Remote, clean_repository
from bot.forges.values import Comment, CommitStatus, NewCommit, PullRequest, Reaction, User

DEVELOPER = 30
_SUGGESTION_REACH = 100  # lines above and below the one that it sits on
_DIFFS_A_PAGE = 30  # older servers answer 500 when asked for more
_WAITING_EMOJI = "hourglass_flowing_sand"


class GitLabForge(BaseForge):
    max_body_bytes = 900_000  # of a million characters

    def __init__(
        self,
        api: GitLabApi,
        project_id: int,
        account: Callable[[], Any],
        remote_for: Callable[[str], Remote],
        signing_key: Path | None,
    ) -> None:
        self._api, self._account, self._remote_for = api, account, remote_for
        self._signing_key = signing_key
        self._route = f"/projects/{project_id}"

    @cached_property
    def _project(self) -> Any:
        return self._api.get(self._route)

    def identity(self) -> User:
        return User(id=self._account()["id"], login=self._account()["username"], is_bot=True)

    def pull(self, number: int) -> PullRequest:
        pull = to_pull(self._api.get(self._request(number)))
        if pull.is_open and not pull.head:
            raise TransientError("GitLab is still preparing the merge request.", retry_after=5)
        return pull

    def open_pulls(self, since: datetime | None = None) -> list[PullRequest]:
        after = {"updated_after": timestamp(since)} if since else {}
        route = f"{self._route}/merge_requests"
        listed = self._api.pages(route, state="opened", sort="asc", **after)
        prepared = (to_pull(one) for one in listed if one["sha"])
        return sorted(prepared, key=lambda pull: pull.updated_at, reverse=True)

    def can_write(self, user: User) -> bool:
        try:
            member = self._api.get(f"{self._route}/members/all/{user.id}")
        except NotFoundError:
            return False
        is_active = member["state"] == member.get("membership_state", "active") == "active"
        return bool(is_active and member["access_level"] >= DEVELOPER)

    def read_file(self, path: str, commit: str | None = None) -> bytes | None:
        route = f"{self._route}/repository/files/{segment(path)}"
        try:
            return base64.b64decode(self._api.get(route, ref=commit or "HEAD")["content"])
        except NotFoundError as error:
            if "Project Not Found" in str(error):
                raise
            return None

    def comments(self, number: int, since: datetime | None = None) -> list[Comment]:
        notes = self._api.pages(f"{self._request(number)}/notes", order_by="created_at", sort="asc")
        public = (note for note in notes if not note["system"] and not note.get("internal"))
        return in_order((to_comment(note, self._page(number)) for note in public), since)

    def own_comments(self, number: int, marker: str) -> list[Comment]:
        return self._ours(self.comments(number), marker)

    def post_review(self, pull: PullRequest, body: str) -> Comment:
        # A note and not a thread, which could block the merge until someone resolved it.
        return self.reply(pull.number, body)

    def reply(self, number: int, body: str) -> Comment:
        page = self._page(number)
        return to_comment(self._api.send("POST", f"{self._request(number)}/notes", body=body), page)

    def edit(self, number: int, comment_id: str, body: str) -> None:
        self._api.send("PUT", f"{self._request(number)}/notes/{comment_id}", body=body)

    def react(self, number: int, comment_id: str, reaction: Reaction) -> None:
        route = f"{self._request(number)}/notes/{comment_id}/award_emoji"
        try:
            self._api.send("POST", route, name=EMOJI[reaction])
        except (NotFoundError, RefusedError) as error:
            if "already been taken" not in str(error):
                raise

    def set_status(self, head: str, status: CommitStatus) -> None:
        """A commit status would join the pipeline: it could block a merge, or pass for CI."""

    def mark_waiting(self, number: int, *, is_waiting: bool) -> None:
        route, ours = f"{self._request(number)}/award_emoji", (_WAITING_EMOJI, self.identity().id)
        shown = [one for one in self._api.each(route) if (one["name"], one["user"]["id"]) == ours]
        if is_waiting and not shown:
            self._api.send("POST", route, name=_WAITING_EMOJI)
        elif shown and not is_waiting:
            self._api.send("DELETE", f"{route}/{shown[0]['id']}")

    def _request(self, number: int) -> str:
        return f"{self._route}/merge_requests/{number}"

    def _page(self, number: int) -> str:
        return f"{self._project['web_url']}/-/merge_requests/{number}"

    def _remote(self) -> Remote:
        return self._remote_for(self._project["path_with_namespace"])

    def _branch(self, name: str) -> tuple[str, bool]:
        branch = self._api.get(f"{self._route}/repository/branches/{segment(name)}")
        return branch["commit"]["id"], branch["protected"] and not branch["developers_can_push"]

    def _commit(self, pull: PullRequest, commit: NewCommit) -> str:
        # With git, because the commits API writes on top of whatever the head is by then.
        account, remote = self._account(), self._remote()
        email = account.get("commit_email") or account["email"]
        author = Author(name=account["name"], email=email, signing_key=self._signing_key)
        with clean_repository() as repo:
            if remote.fetch_branch(repo, pull.head_branch) != commit.parent:
                raise HeadMovedError("The branch moved before the push.")
            made = build_commit(repo, commit, author)
            remote.swap(repo, pull.head_branch, commit.parent, made)
        return made

    def _file_diff(self, pull: PullRequest, path: str) -> FileDiff | None:
        # A remark on a line opens a thread, and there the thread would block the merge.
        if self._project.get("only_allow_merge_if_all_discussions_are_resolved"):
            return None
        for file in self._api.each(f"{self._request(pull.number)}/diffs", per_page=_DIFFS_A_PAGE):
            if file["new_path"] == path:
                return parse_diff(path, file["old_path"], file.get("diff") or "")
        return None

    def _remark(self, pull: PullRequest, diff: FileDiff, line: int, body: str) -> Comment | None:
        commits = self._api.get(self._request(pull.number))["diff_refs"] or {}
        if commits.get("head_sha") != pull.head:
            return None
        position = {
            "position_type": "text",
            **{name: commits[name] for name in ("base_sha", "start_sha", "head_sha")},
            "old_path": diff.old_path,
            "new_path": diff.path,
            "new_line": line,
        }
        if diff.lines[line] is not None:
            position["old_line"] = diff.lines[line]
        route = f"{self._request(pull.number)}/discussions"
        thread = self._api.send("POST", route, body=body, position=position)
        return to_comment(thread["notes"][0], pull.url)

    def _suggest(
        self, pull: PullRequest, diff: FileDiff, change: Replacement, body: str
    ) -> Comment | None:
        for line in diff.lines:
            above, below = line - change.first, change.last - line
            if 0 <= above <= _SUGGESTION_REACH and 0 <= below <= _SUGGESTION_REACH:
                text = with_suggestion(body, change.text, f":-{above}+{below}")
                return self._remark(pull, diff, line, text)
        return None
