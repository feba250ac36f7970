from functools import cached_property

from bot.forges.api import segment
from bot.forges.gitlab.api import GitLabApi
from bot.forges.gitlab.shapes import to_comment, to_pull, to_repository
from bot.forges.remote import Remote
from bot.forges.selftest_project import Scratch
from bot.forges.values import Comment, PullRequest, Repository


class GitLabScratch(Scratch):
    token_setting = "TESTWRIGHT_SELFTEST_GITLAB_TOKEN"

    @cached_property
    def _api(self) -> GitLabApi:
        return GitLabApi(self._settings.gitlab_url, self._token, self.token_setting)

    @property
    def _requests(self) -> str:
        return f"/projects/{segment(self.path)}/merge_requests"

    def remote(self, path: str) -> Remote:
        return Remote(f"{self._settings.gitlab_url}/{path}.git", lambda: self._token)

    def repository(self) -> Repository:
        return to_repository(self._api.get(f"/projects/{segment(self.path)}"))

    def open_pull(self, source: str, branch: str, base: str, title: str) -> int:
        opened = self._api.send(
            "POST",
            f"/projects/{segment(source)}/merge_requests",
            source_branch=branch,
            target_branch=base,
            target_project_id=self.repository().id,
            title=title,
        )
        return int(opened["iid"])

    def open_pulls(self) -> list[PullRequest]:
        return [to_pull(one) for one in self._api.pages(self._requests, state="opened")]

    def comment(self, number: int, body: str) -> Comment:
        return to_comment(self._api.send("POST", f"{self._requests}/{number}/notes", body=body), "")

    def close(self, number: int) -> None:
        self._api.send("PUT", f"{self._requests}/{number}", state_event="close")
