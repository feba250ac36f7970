"""`testwright setup github`."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from bot.forges.errors import CredentialError, NotFoundError
from bot.forges.github.host import WEBHOOK_ROUTE, GitHubHost, form_url, redeem_code
from bot.forges.values import AccessCheck
from bot.settings.forges import ForgeSettings
from gates.errors import ExplainedError, UsageError
from handlers.setup import envfile
from handlers.setup.address import webhook_url
from handlers.setup.manifest import ManifestFlow, load_manifest

_LONGEST_NAME = 34


@dataclass(frozen=True)
class NewApp:
    service_url: str
    organization: str | None
    port: int


def register(
    settings: ForgeSettings, env_file: Path, wanted: NewApp, show: Callable[[str], None]
) -> str:
    """Returns the link that installs the new App."""
    hook, api_url = _reachable_hook(wanted.service_url), settings.github_api_url
    if wanted.organization is not None and not re.fullmatch(r"[\w-]+", wanted.organization):
        raise UsageError(f"--org {wanted.organization!r}: give its short name, as in its address.")
    manifest = load_manifest()
    # An App's name must be unique across GitHub.
    name = f"{manifest['name']} {wanted.organization or urlsplit(hook).hostname}"
    manifest |= {
        "name": name[:_LONGEST_NAME],
        "url": hook.removesuffix(WEBHOOK_ROUTE),
        "hook_attributes": {"url": hook},
    }
    granted: dict[str, str] = {}

    def redeem(code: str) -> str:
        # Kept, since GitHub gives the key only once and saving it may fail.
        granted.update(granted or redeem_code(api_url, code))
        if settings.uses_github:
            envfile.back_up(env_file)
        saved = {
            "TESTWRIGHT_GITHUB_API_URL": api_url,
            "TESTWRIGHT_GITHUB_APP_ID": granted["id"],
            "TESTWRIGHT_GITHUB_PRIVATE_KEY": granted["pem"],
            "TESTWRIGHT_GITHUB_WEBHOOK_SECRET": granted["webhook_secret"],
        }
        envfile.save(env_file, saved)
        return f"{granted['html_url']}/installations/new"

    flow = ManifestFlow(manifest, form_url(api_url, wanted.organization), redeem, env_file)
    return flow.run(wanted.port, show)


def refresh(settings: ForgeSettings, env_file: Path, service_url: str | None) -> list[AccessCheck]:
    """For an App that exists: point its webhook at the service, and check the rest."""
    host, known = GitHubHost(settings), settings.github_webhook_secret
    if service_url is not None:
        hook = _reachable_hook(service_url)
        secret = known.get_secret_value() if known else secrets.token_hex(32)
        try:
            host.point_webhook(hook, secret)
        except (CredentialError, NotFoundError) as error:
            raise ExplainedError(f"{error} To register another App, add --new.") from None
        if not known:
            envfile.save(env_file, {"TESTWRIGHT_GITHUB_WEBHOOK_SECRET": secret})
    return host.check_access()


def _reachable_hook(service_url: str) -> str:
    hook = webhook_url(service_url, WEBHOOK_ROUTE)
    if urlsplit(hook).hostname in ("localhost", "127.0.0.1", "::1"):
        raise UsageError(
            "GitHub sends no webhooks to localhost. Give --url the service's public address, "
            "or that of a tunnel to it."
        )
    return hook
