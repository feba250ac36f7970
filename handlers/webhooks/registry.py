from bot.settings import Settings
from gates.errors import UsageError
from handlers.webhooks.github import GitHubReceiver
from handlers.webhooks.gitlab import GitLabReceiver
from handlers.webhooks.receiver import Receiver


def open_receivers(settings: Settings) -> dict[str, Receiver]:
    """By forge name, for `/webhooks/NAME`. UsageError without a forge, or without its secret."""
    receivers: dict[str, Receiver] = {}
    if settings.uses_github:
        receivers["github"] = GitHubReceiver(settings)
    if settings.uses_gitlab:
        receivers["gitlab"] = GitLabReceiver(settings)
    if not receivers:
        raise UsageError(
            "No forge is set up. Run `testwright setup github` or `testwright setup gitlab`."
        )
    return receivers
