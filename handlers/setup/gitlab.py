"""`testwright setup gitlab`."""

import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

from bot.forges.gitlab.host import WEBHOOK_ROUTE, GitLabHost
from bot.forges.values import AccessCheck
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError
from handlers.setup import envfile
from handlers.setup.address import webhook_url
from handlers.webhooks.gitlab import GitLabReceiver


def connect(
    settings: ForgeSettings, env_file: Path, projects: Sequence[str], service_url: str
) -> Iterator[AccessCheck]:
    hook = webhook_url(service_url, WEBHOOK_ROUTE)
    paths = [_path(settings.gitlab_url, project) for project in projects]
    if settings.gitlab_signing_token:
        GitLabReceiver(settings)  # refuses a token that the service could not use
    host = GitLabHost(settings)
    checks = host.check_token()
    if not checks[0].ok:
        raise UsageError(f"{checks[0].name}: {checks[0].detail.rstrip('.')}. {checks[0].fix}")
    yield from checks
    known = (settings.gitlab_token, settings.gitlab_webhook_secret, settings.gitlab_signing_token)
    token, secret, signing_token = (one.get_secret_value() if one else "" for one in known)
    saved = {"TESTWRIGHT_GITLAB_URL": settings.gitlab_url, "TESTWRIGHT_GITLAB_TOKEN": token}
    if not secret and not signing_token:
        secret = saved["TESTWRIGHT_GITLAB_WEBHOOK_SECRET"] = secrets.token_hex(32)
    # First, so that no hook ever holds a secret that we have lost.
    envfile.save(env_file, saved)
    for path in paths:
        done = "created" if host.ensure_webhook(path, hook, secret, signing_token) else "updated"
        yield AccessCheck(name=f"GitLab webhook of {path}", ok=True, detail=f"{done}, to {hook}")


def _path(gitlab_url: str, project: str) -> str:
    path = project.removeprefix(f"{gitlab_url}/").strip("/").removesuffix(".git")
    if not path or ":" in path:
        raise UsageError(
            f"{project!r} is no project at {gitlab_url}. Give GROUP/PROJECT, "
            "and --gitlab-url if it is on another GitLab."
        )
    return path
