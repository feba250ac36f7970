"""The forges that the operator has set up."""

from collections.abc import Callable

from bot.forges.github.host import GitHubHost
from bot.forges.github.selftest_project import GitHubScratch
from bot.forges.gitlab.host import GitLabHost
from bot.forges.gitlab.selftest_project import GitLabScratch
from bot.forges.protocol import Host
from bot.forges.selftest_project import Scratch
from bot.forges.values import AccessCheck
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError

_SCRATCHES: dict[str, type[Scratch]] = {"github": GitHubScratch, "gitlab": GitLabScratch}
FORGE_NAMES = tuple(_SCRATCHES)


def open_hosts(settings: ForgeSettings) -> dict[str, Host]:
    """By the name in `Repository.forge`. Makes no request. Raises UsageError."""
    return {name: make(settings) for name, make in _configured(settings).items()}


def check_forges(settings: ForgeSettings) -> list[AccessCheck]:
    checks = []
    for name, make in _configured(settings).items():
        try:
            checks += make(settings).check_access()
        except UsageError as error:
            fix = f"Correct the setting, or run `testwright setup {name}`."
            checks.append(
                AccessCheck(name=f"{name} settings", ok=False, detail=str(error), fix=fix)
            )
    return checks


def open_scratch(settings: ForgeSettings, forge: str, path: str) -> Scratch:
    kind = _SCRATCHES[forge]
    token = getattr(settings, kind.token_setting.removeprefix("TESTWRIGHT_").lower())
    if not token:
        raise UsageError(
            f"{kind.token_setting} is not set. The live tier needs the token of a person who can "
            f"write to {path}, since the bot takes no commands from itself."
        )
    return kind(settings, token.get_secret_value().strip(), path)


def _configured(settings: ForgeSettings) -> dict[str, Callable[[ForgeSettings], Host]]:
    makers: dict[str, Callable[[ForgeSettings], Host]] = {}
    if settings.uses_github:
        makers["github"] = GitHubHost
    if settings.uses_gitlab:
        makers["gitlab"] = GitLabHost
    return makers
