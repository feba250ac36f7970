from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from bot.forges.api import segment
from bot.forges.errors import (
    ForgeError,
    NotFoundError,
    PermanentError,
    RefusedError,
    TransientError,
)
from bot.forges.gitlab.activity import project_activity
from bot.forges.gitlab.api import GitLabApi
from bot.forges.gitlab.forge import DEVELOPER, GitLabForge
from bot.forges.gitlab.shapes import to_repository
from bot.forges.remote import Remote
from bot.forges.values import AccessCheck, Activity, Repository
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError

WEBHOOK_ROUTE = "/webhooks/gitlab"
_RENEW_WITHIN_DAYS = 7
_CHECKED_PROJECTS = 20
_NEW_TOKEN = "Create a token with the scopes api and write_repository for TESTWRIGHT_GITLAB_TOKEN."


class GitLabHost:
    def __init__(self, settings: ForgeSettings) -> None:
        if not settings.gitlab_token:
            raise UsageError(f"TESTWRIGHT_GITLAB_TOKEN is not set. {_NEW_TOKEN}")
        self._url = settings.gitlab_url
        self._token = settings.gitlab_token.get_secret_value().strip()
        key = settings.gitlab_commit_key_file
        self._signing_key = key.expanduser().absolute() if key else None
        if self._signing_key and not self._signing_key.is_file():
            raise UsageError(
                f"TESTWRIGHT_GITLAB_COMMIT_KEY_FILE: {key} is no file. Name an SSH private key."
            )
        self._api = GitLabApi(self._url, self._token)
        self._user: Any = None

    def open(self, repository: Repository) -> GitLabForge:
        return GitLabForge(self._api, repository.id, self._account, self._remote, self._signing_key)

    def activity(self, since: datetime, serves: Callable[[Repository], bool]) -> Activity:
        projects = [one for one in self._projects() if serves(to_repository(one))]
        return project_activity(self._api, projects, since)

    def check_access(self) -> list[AccessCheck]:
        checks = self.check_token()
        if self._user is not None:
            try:
                checks.extend(self._check_projects())
            except ForgeError as error:
                checks.append(_failed("GitLab projects", error))
        return checks

    def check_token(self) -> list[AccessCheck]:
        try:
            login = self._account()["username"]
            token = self._api.get("/personal_access_tokens/self")
        except ForgeError as error:
            return [_failed("GitLab token", error)]
        # Only a person's `api` scope is promised to cover git as well.
        needed = {"api", "write_repository"} if self._account().get("bot") else {"api"}
        if token.get("granular") or "granular" in token["scopes"]:
            needed = set()  # it has permissions instead, and a refusal names the one that it lacks
        missing = ", ".join(sorted(needed - set(token["scopes"])))
        detail = f"acts as {login}" + (f", and lacks the scope {missing}" if missing else "")
        checks = [AccessCheck.of("GitLab token", ok=not missing, detail=detail, fix=_NEW_TOKEN)]
        if expiry := token.get("expires_at"):
            left = (date.fromisoformat(expiry[:10]) - datetime.now(UTC).date()).days
            checks.append(
                AccessCheck.of(
                    "GitLab token expiry",
                    ok=left > _RENEW_WITHIN_DAYS,
                    detail=f"expires on {expiry[:10]}",
                    fix="Rotate it, and put the new one in TESTWRIGHT_GITLAB_TOKEN.",
                )
            )
        return checks

    def ensure_webhook(self, project: str, url: str, secret: str, signing_token: str) -> bool:
        """Whether it is new. An earlier hook to the same route is updated, wherever it pointed."""
        wanted = {
            "url": url,
            "name": "Testwright",
            "merge_requests_events": True,
            "note_events": True,
            "push_events": False,
            "enable_ssl_verification": True,
            **({"token": secret} if secret else {}),
            **({"signing_token": signing_token} if signing_token else {}),
        }
        try:
            route = f"/projects/{self._api.get(f'/projects/{segment(project)}')['id']}/hooks"
        except NotFoundError:
            raise PermanentError(
                f"The token sees no project {project} at {self._url}. Check the path, and add "
                f"{self._account()['username']} to the project as a Maintainer."
            ) from None
        try:
            hooks = self._api.pages(route)
        except RefusedError:
            raise PermanentError(
                f"Creating a webhook takes the Maintainer role, which {self._account()['username']}"
                f" lacks in {project}. Grant it for now: Developer is enough afterwards."
            ) from None
        ours = [hook for hook in hooks if hook["url"] == url] or [
            hook for hook in hooks if hook.get("name") == wanted["name"] and _is_ours(hook)
        ]
        if ours:
            self._api.send("PUT", f"{route}/{ours[0]['id']}", **wanted)
        else:
            self._api.send("POST", route, **wanted)
        return not ours

    def _projects(self) -> list[Any]:
        return self._api.pages(
            "/projects",
            membership="true",
            min_access_level=DEVELOPER,
            archived="false",
            with_merge_requests_enabled="true",
            simple="true",
        )

    def _account(self) -> Any:
        if self._user is None:
            self._user = self._api.get("/user")
        return self._user

    def _remote(self, path: str) -> Remote:
        return Remote(f"{self._url}/{path}.git", lambda: self._token)

    def _check_projects(self) -> Iterator[AccessCheck]:
        projects = [to_repository(one) for one in self._projects()]
        yield AccessCheck.of(
            "GitLab projects",
            ok=bool(projects),
            detail=f"Developer or above in {len(projects)}",
            fix=f"Add {self._account()['username']} to a project as a Developer.",
        )
        if projects:
            yield self._remote(projects[0].path).check()
        for project in projects[:_CHECKED_PROJECTS]:
            try:
                hooks = self._api.pages(f"/projects/{project.id}/hooks")
            except ForgeError as error:
                # Only a Maintainer sees them, and the bot needs no right to.
                if error.status != 403 or isinstance(error, TransientError):
                    yield _failed(f"GitLab webhook of {project.path}", error)
                continue
            working = [hook["url"] for hook in hooks if _is_ours(hook) and _is_working(hook)]
            yield AccessCheck.of(
                f"GitLab webhook of {project.path}",
                ok=bool(working),
                detail=working[0] if working else "missing, disabled or short of an event",
                fix=f"Run `testwright setup gitlab {project.path} --url URL`. If GitLab disabled "
                "the hook, press Test on its page.",
            )


def _is_ours(hook: Any) -> bool:
    return bool(hook["url"].endswith(WEBHOOK_ROUTE))


def _is_working(hook: Any) -> bool:
    enabled = hook.get("alert_status", "executable") == "executable"
    return bool(enabled and hook.get("merge_requests_events") and hook.get("note_events"))


def _failed(name: str, error: ForgeError) -> AccessCheck:
    fix = "Check TESTWRIGHT_GITLAB_URL and TESTWRIGHT_GITLAB_TOKEN."
    return AccessCheck.failed(name, error, fix)
