"""GitHub's side of registering an App from a manifest."""

from bot.forges.api import segment
from bot.forges.github.api import GitHubApi, web_url


def form_url(api_url: str, organization: str | None) -> str:
    owner = f"/organizations/{segment(organization)}" if organization else ""
    return f"{web_url(api_url)}{owner}/settings/apps/new"


def redeem_code(api_url: str, code: str) -> dict[str, str]:
    app = GitHubApi(api_url, None).send("POST", f"/app-manifests/{segment(code)}/conversions")
    return {name: str(app[name] or "") for name in ("id", "pem", "webhook_secret", "html_url")}
