from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import structlog

from bot.forges.api import segment
from bot.forges.errors import ForgeError, PermanentError, RefusedError
from bot.forges.github.activity import installation_activity
from bot.forges.github.api import GitHubApi, web_url
from bot.forges.github.auth import RepositoryToken, SweepToken, app_auth
from bot.forges.github.forge import GitHubForge
from bot.forges.github.shapes import to_repository, to_user
from bot.forges.values import AccessCheck, Activity, Repository, User
from bot.settings.forges import ForgeSettings

NEEDED_PERMISSIONS = {
    "metadata": "read",
    "contents": "write",
    "pull_requests": "write",
    "issues": "read",
    "checks": "write",
}
NEEDED_EVENTS = frozenset(
    {"pull_request", "issue_comment", "pull_request_review", "pull_request_review_comment"}
)
WEBHOOK_ROUTE = "/webhooks/github"

log = structlog.get_logger("forge")


class GitHubHost:
    def __init__(self, settings: ForgeSettings) -> None:
        self._url = settings.github_api_url
        self._app = GitHubApi(self._url, app_auth(settings))
        self._identity: tuple[int, User] | None = None

    def open(self, repository: Repository) -> GitHubForge:
        return GitHubForge(RepositoryToken(self._url, self._app, repository), self._identify)

    def activity(self, since: datetime, serves: Callable[[Repository], bool]) -> Activity:
        found: Activity = {}
        for installation in self._installations():
            try:
                found |= installation_activity(
                    self._sweeper(installation), installation["id"], serves
                )
            except (PermanentError, RefusedError) as error:
                # One owner's uninstalling or IP allow list must not hide the others.
                log.warning("left_out_of_sweep", where=_name(installation), cause=str(error))
        return found

    def check_access(self) -> list[AccessCheck]:
        fix = "Check TESTWRIGHT_GITHUB_API_URL, the App's id and its private key."
        try:
            app = self._app.get("/app")
        except ForgeError as error:
            return [AccessCheck.failed("GitHub App", error, fix)]
        return [
            AccessCheck(name="GitHub App", ok=True, detail=f"{app['slug']} accepts the key"),
            _grants("GitHub permissions", app, "Add them under Permissions & events on the App."),
            *_guarded("GitHub webhook", self._check_webhook()),
            *_guarded("GitHub installations", self._check_installations(app)),
        ]

    def point_webhook(self, url: str, secret: str) -> None:
        self._app.send("PATCH", "/app/hook/config", url=url, secret=secret, content_type="json")

    def _identify(self, api: GitHubApi) -> tuple[int, User]:
        if self._identity is None:
            app = self._app.get("/app")
            account = api.get(f"/users/{segment(app['slug'] + '[bot]')}")
            self._identity = app["id"], to_user(account)
        return self._identity

    def _installations(self) -> list[Any]:
        return [one for one in self._app.pages("/app/installations") if not one["suspended_at"]]

    def _sweeper(self, installation: Any) -> GitHubApi:
        return SweepToken(self._url, self._app, installation["id"]).api()

    def _check_webhook(self) -> Iterator[AccessCheck]:
        hook = self._app.get("/app/hook/config")
        address = hook.get("url") or "no address"
        yield AccessCheck.of(
            "GitHub webhook",
            ok=address.endswith(WEBHOOK_ROUTE) and bool(hook.get("secret")),
            detail=f"{address}, {'with' if hook.get('secret') else 'without'} a secret",
            fix="Run `testwright setup github --url URL` with the service's public address.",
        )

    def _check_installations(self, app: Any) -> Iterator[AccessCheck]:
        active = self._installations()
        yield AccessCheck.of(
            "GitHub installations",
            ok=bool(active),
            detail=f"{len(active)} active",
            fix=f"Install the App at {app['html_url']}/installations/new",
        )
        for one in active:
            yield from _guarded(
                _name(one), self._check_installation(one, with_git=one is active[0])
            )

    def _check_installation(self, installation: Any, *, with_git: bool) -> Iterator[AccessCheck]:
        page = installation.get("html_url") or web_url(self._url)
        check = _grants(_name(installation), installation, f"An owner must accept them at {page}")
        if not check.ok:
            yield check
        listed = self._sweeper(installation).get("/installation/repositories", per_page=1)
        if with_git and listed["repositories"]:
            repository = to_repository(listed["repositories"][0], installation["id"])
            yield RepositoryToken(self._url, self._app, repository).remote().check()


def _guarded(name: str, checks: Iterator[AccessCheck]) -> Iterator[AccessCheck]:
    try:
        yield from checks
    except ForgeError as error:
        fix = "If this lasts, look at the App's page and at the owner's settings on GitHub."
        yield AccessCheck.failed(name, error, fix)


def _name(installation: Any) -> str:
    return f"GitHub installation {installation['account'].get('login', installation['id'])}"


def _grants(name: str, holder: Any, fix: str) -> AccessCheck:
    missing = [
        f"{permission}: {level}"
        for permission, level in NEEDED_PERMISSIONS.items()
        if holder["permissions"].get(permission) not in (level, "write")
    ]
    missing += [f"the {event} event" for event in sorted(NEEDED_EVENTS - set(holder["events"]))]
    detail = f"lacks {', '.join(missing)}" if missing else "all that are needed"
    return AccessCheck.of(name, ok=not missing, detail=detail, fix=fix)


def form_url(api_url: str, organization: str | None) -> str:
    """The page that registers an App from a manifest."""
    owner = f"/organizations/{segment(organization)}" if organization else ""
    return f"{web_url(api_url)}{owner}/settings/apps/new"


def redeem_code(api_url: str, code: str) -> dict[str, str]:
    app = GitHubApi(api_url, None).send("POST", f"/app-manifests/{segment(code)}/conversions")
    return {name: str(app[name] or "") for name in ("id", "pem", "webhook_secret", "html_url")}
