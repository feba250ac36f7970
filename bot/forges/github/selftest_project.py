from functools import cached_property

from github import Auth

from bot.forges.github.api import GitHubApi, web_url
from bot.forges.github.shapes import to_comment, to_pull, to_repository
from bot.forges.remote import Remote
from bot.forges.selftest_project import Scratch
from bot.forges.values import Comment, PullRequest, Repository


class GitHubScratch(Scratch):
    token_setting = "TESTWRIGHT_SELFTEST_GITHUB_TOKEN"

    @cached_property
    def _api(self) -> GitHubApi:
        fix = f"Put a valid token in {self.token_setting}."
        return GitHubApi(self._settings.github_api_url, Auth.Token(self._token), credential_fix=fix)

    def remote(self, path: str) -> Remote:
        return Remote(f"{web_url(self._settings.github_api_url)}/{path}.git", lambda: self._token)

    def repository(self) -> Repository:
        return to_repository(self._api.get(f"/repos/{self.path}"), None)

    def open_pull(self, source: str, branch: str, base: str, title: str) -> int:
        head = {"head": f"{source.partition('/')[0]}:{branch}"}
        if source != self.path:
            head["head_repo"] = source  # needed where one owner holds both
        opened = self._api.send("POST", f"/repos/{self.path}/pulls", base=base, title=title, **head)
        return int(opened["number"])

    def open_pulls(self) -> list[PullRequest]:
        return [to_pull(one) for one in self._api.pages(f"/repos/{self.path}/pulls", state="open")]

    def comment(self, number: int, body: str) -> Comment:
        route = f"/repos/{self.path}/issues/{number}/comments"
        return to_comment("comment", self._api.send("POST", route, body=body))

    def close(self, number: int) -> None:
        self._api.send("PATCH", f"/repos/{self.path}/pulls/{number}", state="closed")
