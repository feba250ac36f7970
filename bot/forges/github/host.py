from collections.abc import Iterator
from typing import Any

from github import Auth

from bot.forges.api import segment
from bot.forges.errors import ForgeError, NotFoundError, RefusedError
from bot.forges.github.api import GitHubApi, web_url
from bot.forges.github.auth import RepositoryToken, app_auth
from bot.forges.github.forge import GitHubForge
from bot.forges.github.shapes import to_repository, to_user
from bot.forges.values import AccessCheck, Repository, User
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


class GitHubHost:
    def __init__(self, settings: ForgeSettings) -> None:
        self._url = settings.github_api_url
        self._app = GitHubApi(self._url, app_auth(settings))
        self._identity: tuple[int, User] | None = None

    def open(self, repository: Repository) -> GitHubForge:
        return GitHubForge(self._url, RepositoryToken(self._app, repository), self._identify)

    def repositories(self) -> list[Repository]:
        installations = self._app.pages("/app/installations")
        return [found for one in installations for found in self._repositories_of(one)]

    def check_access(self) -> list[AccessCheck]:
        checks: list[AccessCheck] = []
        try:
            checks.extend(self._checks())
        except ForgeError as error:
            fix = "Correct the GitHub settings, or run `testwright setup github --new`."
            checks.append(AccessCheck(name="GitHub access", ok=False, detail=str(error), fix=fix))
        return checks

    def point_webhook(self, url: str, secret: str) -> None:
        self._app.send("PATCH", "/app/hook/config", url=url, secret=secret, content_type="json")

    def _identify(self, api: GitHubApi) -> tuple[int, User]:
        if self._identity is None:
            app = self._app.get("/app")
            account = api.get(f"/users/{segment(app['slug'] + '[bot]')}")
            self._identity = app["id"], to_user(account)
        return self._identity

    def _repositories_of(self, installation: Any) -> list[Repository]:
        if installation["suspended_at"]:
            return []
        route = f"/app/installations/{installation['id']}/access_tokens"
        try:
            token = self._app.send("POST", route, permissions={"metadata": "read"})["token"]
            api = GitHubApi(self._url, Auth.Token(token))
            listed = api.pages("/installation/repositories", "repositories")
        except (NotFoundError, RefusedError):
            return []  # one owner's uninstalling or IP allow list must not hide the others
        return [to_repository(one, installation["id"]) for one in listed if not one["archived"]]

    def _checks(self) -> Iterator[AccessCheck]:
        app = self._app.get("/app")
        yield AccessCheck(name="GitHub App", ok=True, detail=f"{app['slug']} accepts the key")
        yield _grants("GitHub permissions", app, "Add them under Permissions & events on the App.")
        hook = self._app.get("/app/hook/config")
        address = hook.get("url") or "no address"
        yield AccessCheck.of(
            "GitHub webhook",
            ok=address.endswith(WEBHOOK_ROUTE) and bool(hook.get("secret")),
            detail=f"{address}, {'with' if hook.get('secret') else 'without'} a secret",
            fix="Run `testwright setup github --url URL` with the service's public address.",
        )
        active = [one for one in self._app.pages("/app/installations") if not one["suspended_at"]]
        yield AccessCheck.of(
            "GitHub installations",
            ok=bool(active),
            detail=f"{len(active)} active",
            fix=f"Install the App at {app['html_url']}/installations/new",
        )
        for one in active:
            page = one.get("html_url") or web_url(self._url)
            name = f"GitHub installation {one['account'].get('login', one['id'])}"
            if not (check := _grants(name, one, f"An owner must accept them at {page}")).ok:
                yield check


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
