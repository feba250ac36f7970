"""The App's key, and installation tokens that reach one repository."""

import time
from typing import Any

from github import Auth

from bot.forges.errors import NotFoundError, PermanentError, RefusedError
from bot.forges.github.api import GitHubApi
from bot.forges.values import Repository
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError

# A token lasts an hour. Our own clock counts, as it may disagree with GitHub's.
_RENEW_AFTER_SECONDS = 45 * 60


def app_auth(settings: ForgeSettings) -> Auth.AppAuth:
    if not settings.github_app_id:
        raise UsageError("TESTWRIGHT_GITHUB_APP_ID is not set. Run `testwright setup github`.")
    auth = Auth.AppAuth(settings.github_app_id, _private_key(settings))
    try:
        auth.create_jwt()
    except Exception:  # the JWT and cryptography libraries raise many kinds
        raise UsageError(
            "The GitHub App's private key is not an RSA private key in PEM form. "
            "Generate one on the App's page, and name it in TESTWRIGHT_GITHUB_PRIVATE_KEY_FILE."
        ) from None
    return auth


def _private_key(settings: ForgeSettings) -> str:
    if settings.github_private_key:
        # Many secret stores hold one line only.
        return settings.github_private_key.get_secret_value().replace("\\n", "\n")
    if not settings.github_private_key_file:
        raise UsageError(
            "Neither TESTWRIGHT_GITHUB_PRIVATE_KEY nor TESTWRIGHT_GITHUB_PRIVATE_KEY_FILE is set. "
            "Set one to the App's private key."
        )
    try:
        return settings.github_private_key_file.expanduser().read_text(errors="replace") or " "
    except OSError as error:
        raise UsageError(
            f"TESTWRIGHT_GITHUB_PRIVATE_KEY_FILE: {error.filename} cannot be read "
            f"({error.strerror}). Correct the path or the file's permissions."
        ) from None


class RepositoryToken(Auth.Auth):
    def __init__(self, app: GitHubApi, repository: Repository) -> None:
        self._app, self._repository = app, repository
        self._grant: Any = None
        self._minted = 0.0

    @property
    def token_type(self) -> str:
        return "Bearer"

    @property
    def token(self) -> str:
        return str(self._current()["token"])

    @property
    def path(self) -> str:
        """The repository's name today. A queued event may carry an older one."""
        return str(self._current()["repositories"][0]["full_name"])

    def forget(self) -> None:
        self._grant = None

    def _current(self) -> Any:
        if self._grant is None or time.time() - self._minted > _RENEW_AFTER_SECONDS:
            self._grant, self._minted = self._mint(), time.time()
        return self._grant

    def _mint(self) -> Any:
        repository = self._repository
        try:
            installation = (
                repository.installation
                or self._app.get(f"/repos/{repository.path}/installation")["id"]
            )
            return self._app.send(
                "POST",
                f"/app/installations/{installation}/access_tokens",
                repository_ids=[repository.id],
            )
        except (NotFoundError, RefusedError) as error:
            raise PermanentError(
                f"The App is not installed on {repository.path}, or is suspended there. {error}"
            ) from None
