"""The GitHub stand-in's App: its registration, key, tokens and webhook."""

import functools
import hmac
import html
import json
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import jwt
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from tests.fakes.forges.base import FakeForge, refuse, route

API = "/api/v3"
APP_ID, INSTALLATION_ID = 4242, 77
_MANIFEST = yaml.safe_load((Path(__file__).parents[3] / "app.yml").read_text())
_MANIFEST_FIELDS = {"name", "url", "hook_attributes", "redirect_url", "callback_urls", "setup_url"}
_MANIFEST_FIELDS |= {"description", "public", "default_events", "default_permissions"}
_LAG_MESSAGES = {
    401: "Bad credentials",
    403: "Resource not accessible by integration",
    404: "Not Found",
}
_EVENT_NEEDS = {"issue_comment": "issues", "pull_request": "pull_requests"}


@functools.cache
def _key():
    return rsa.generate_private_key(65537, 2048)


def private_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    encoding, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return _key().private_bytes(encoding, form, plain).decode()


@dataclass
class Grant:
    repository_ids: list[int] | None
    permissions: dict
    minted: float = field(default_factory=time.monotonic)


class FakeGitHubApp(FakeForge):
    """Shaped like an Enterprise Server, with one App that has exactly what app.yml asks for."""

    name, bot, sub_path, api_prefix = "github", "testwright[bot]", "", API

    def __init__(self, folder):
        super().__init__(folder)
        self.permissions = dict(_MANIFEST["default_permissions"])
        self.events = list(_MANIFEST["default_events"])
        self.installed, self.suspended, self.has_allow_list = True, False, False
        self.grants, self.registered = {}, []
        self._lag = (0, 401)
        self.manifests = {}  # by the code that GitHub hands the browser

    @property
    def env(self):
        return {
            "TESTWRIGHT_GITHUB_APP_ID": str(APP_ID),
            "TESTWRIGHT_GITHUB_PRIVATE_KEY": private_pem(),
            "TESTWRIGHT_GITHUB_WEBHOOK_SECRET": self.webhook_secret,
            "TESTWRIGHT_GITHUB_API_URL": self.url + API,
        }

    def expire_tokens(self):
        self.grants.clear()

    def lag_tokens(self, seconds, status):
        """A new token is answered with this status, until GitHub's replicas have heard of it."""
        self._lag = (seconds, status)

    def clear_faults(self):
        super().clear_faults()
        self.lag_tokens(0, 401)

    def _lag_status(self, token):
        seconds, status = self._lag
        return status if time.monotonic() < self.grants[token].minted + seconds else None

    def sign(self, delivery):
        digest = hmac.new(self.webhook_secret.encode(), delivery.body, "sha256").hexdigest()
        return {
            "X-GitHub-Event": delivery.name,
            "X-GitHub-Delivery": delivery.id,
            "X-Hub-Signature-256": f"sha256={digest}",
        }

    def git_login(self, token, repo):
        if token in self.people:
            return self.people[token]
        if token not in self.grants or self._lag_status(token) == 401:
            return None
        if self._lag_status(token):
            return ""
        return self.bot if self.reaches(self.grants[token], repo, "contents") else ""

    def reaches(self, grant, repo, permission):
        listed = repo and (grant.repository_ids is None or repo.id in grant.repository_ids)
        return listed and not repo.parent and permission in grant.permissions

    def caller(self, request):
        """A login, and its grant if it is the App's."""
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if token in self.people:
            return self.people[token], None
        if token not in self.grants:
            refuse(401, "Bad credentials")
        if status := self._lag_status(token):
            refuse(status, _LAG_MESSAGES[status])
        return self.bot, self.grants[token]

    def _require_app(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        try:
            claims = jwt.decode(token, _key().public_key(), ["RS256"])
        except jwt.PyJWTError:
            refuse(401, "A JSON web token could not be decoded")
        if self.revoked or scheme != "Bearer" or claims["exp"] > time.time() + 600:
            refuse(401, "A JSON web token could not be decoded")
        if str(claims["iss"]) != str(APP_ID):
            refuse(404, "Integration not found")

    def _app_json(self):
        page = f"{self.url}/github-apps/testwright"
        granted = {"permissions": self.permissions, "events": self.events}
        return {"id": APP_ID, "slug": "testwright", "html_url": page, **granted}

    def _installation_json(self):
        return {
            "id": INSTALLATION_ID,
            "permissions": self.permissions,
            "events": self.events,
            "account": {"login": "acme"},
            "html_url": f"{self.url}/settings/installations/{INSTALLATION_ID}",
            "suspended_at": "2026-01-01T00:00:00Z" if self.suspended else None,
        }

    def _installed_repos(self):
        return [repo for repo in self.repos.values() if not repo.parent]

    @route("GET", API + "/app")
    def _app(self, request):
        self._require_app(request)
        return self._app_json()

    @route("GET", API + "/app/installations")
    def _installations(self, request):
        self._require_app(request)
        return self.page(request, [self._installation_json()] * self.installed)

    @route("GET", API + "/repos/{owner}/{name}/installation")
    def _installation(self, request, owner, name):
        self._require_app(request)
        if not self.installed or self.repos.get(f"{owner}/{name}") not in self._installed_repos():
            refuse(404, "Not Found")
        return self._installation_json()

    @route("POST", API + "/app/installations/{number}/access_tokens", "token")
    def _mint(self, request, number):
        self._require_app(request)
        if not self.installed or int(number) != INSTALLATION_ID:
            refuse(404, "Not Found")
        if self.suspended:
            refuse(403, "This installation has been suspended")
        asked = request.get_json(silent=True) or {}
        ids = asked.get("repository_ids")
        repos = [repo for repo in self._installed_repos() if repo.id in (ids or ())]
        if len(repos) != len(ids or ()):
            refuse(422, "There is at least one repository that is not accessible")
        token = f"ghs_{APP_ID}_dummy.{secrets.token_urlsafe(30)}"
        self.grants[token] = Grant(ids, asked.get("permissions", dict(self.permissions)))
        return {"token": token, "repositories": [self.repo_json(repo) for repo in repos]}

    @route("GET", API + "/installation/repositories", "repository")
    def _repositories(self, request):
        grant = self.caller(request)[1]
        if self.has_allow_list:
            refuse(403, "The `acme` organization has an IP allow list enabled")
        repos = [repo for repo in self.repos.values() if self.reaches(grant, repo, "metadata")]
        return self.page(request, repos, "repositories", self.repo_json)

    @route("GET", API + "/app/hook/config")
    @route("PATCH", API + "/app/hook/config")
    def _hook(self, request):
        self._require_app(request)
        if request.method == "PATCH":
            self.webhooks.url = request.json.get("url", self.webhooks.url)
            self.webhook_secret = request.json.get("secret", self.webhook_secret)
        return {"url": self.webhooks.url, "content_type": "json", "secret": "********"}

    @route("POST", "/settings/apps/new")
    @route("POST", "/organizations/{owner}/settings/apps/new")
    def _offer_app(self, request, owner="you"):
        manifest = json.loads(request.form["manifest"])
        if problem := _manifest_problem(manifest):
            return Response(f"Invalid GitHub App configuration: {problem}", 422)
        code = secrets.token_hex(10)
        self.manifests[code] = manifest
        action = "/settings/apps/confirm?" + urlencode({"code": code, **request.args})
        page = f"<h1>Create GitHub App</h1><form method=post action='{html.escape(action)}'>"
        page += f"<button>Create GitHub App for {html.escape(owner)}</button></form>"
        return Response(page, content_type="text/html")

    @route("POST", "/settings/apps/confirm")
    def _confirm_app(self, request):
        manifest = self.manifests[request.args["code"]]
        return redirect(f"{manifest['redirect_url']}?{urlencode(request.args)}")

    @route("POST", API + "/app-manifests/{code}/conversions")
    def _convert(self, request, code):
        manifest = self.manifests.pop(code, None) or refuse(404, "Not Found")
        self.registered.append(manifest)
        self.permissions = manifest.get("default_permissions", {})
        self.events = manifest.get("default_events", [])
        self.webhooks.url = manifest["hook_attributes"]["url"]
        self.webhook_secret, self.revoked = secrets.token_hex(20), False
        return self._app_json() | {"pem": private_pem(), "webhook_secret": self.webhook_secret}


def _manifest_problem(manifest):
    if unknown := set(manifest) - _MANIFEST_FIELDS:
        return f"{sorted(unknown)} are not permitted keys"
    if "url" not in manifest or len(manifest.get("name", "")) > 34:
        return "url is required, and a name has at most 34 characters"
    if urlsplit(manifest["hook_attributes"]["url"]).hostname in ("localhost", "127.0.0.1"):
        return "Hook url is not supported because it isn't reachable over the public Internet"
    for event in manifest["default_events"]:
        if _EVENT_NEEDS.get(event, "pull_requests") not in manifest["default_permissions"]:
            return f"Default events are not supported by permissions: {event}"
    return None
