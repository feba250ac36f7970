"""The App's key, and its installation tokens."""

import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from github import Auth

from bot.forges.errors import (
    CredentialError,
    ForgeError,
    NotFoundError,
    PermanentError,
    RefusedError,
    TransientError,
)
from bot.forges.github.api import GitHubApi, web_url
from bot.forges.remote import MissingRefError, Remote
from bot.forges.values import Repository
from bot.settings.forges import ForgeSettings
from gates.errors import UsageError

# A token lasts an hour. Our own clock counts, as it may disagree with GitHub's.
_RENEW_AFTER_SECONDS = 45 * 60
# Until all of GitHub's replicas know a token, they may answer it with 401, 403 or 404.
_NEW_FOR_SECONDS = 45
_FIRST_PAUSE_SECONDS = 0.25

_T = TypeVar("_T")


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


class InstallationToken(Auth.Auth):
    """Minted when first needed, and renewed. Its two guards repeat only what GitHub refused."""

    def __init__(self, url: str, app: GitHubApi) -> None:
        self._url, self._app = url, app
        self._grant: Any = None
        self._minted = 0.0

    @abstractmethod
    def _mint(self) -> Any: ...

    @abstractmethod
    def _probe(self, api: GitHubApi) -> object:
        """A request that a working token is never refused."""

    @property
    def token_type(self) -> str:
        return "Bearer"

    @property
    def token(self) -> str:
        return str(self._current()["token"])

    def api(self) -> GitHubApi:
        return GitHubApi(self._url, self, guard=self._guard_request)

    def guard_git(self, command: Callable[[], str]) -> str:
        """For git, a refusal is never an ordinary answer, so the command itself is repeated."""
        try:
            return self._renewing(command)
        except ForgeError as error:
            if not self._may_be_too_new(error):
                raise
        return self._patiently(command)

    def _guard_request(self, request: Callable[[], _T]) -> _T:
        """A 404 also means "no such file", so it counts only once the token is seen to work."""
        try:
            return self._renewing(request)
        except ForgeError as error:
            if not self._is_refusal(error):
                raise
        try:
            self._patiently(lambda: self._probe(GitHubApi(self._url, self)))
        except (PermanentError, RefusedError) as error:
            raise TransientError(
                f"GitHub refuses access, as it may to a new token. {error.for_author}"
            ) from None
        try:
            return request()
        except CredentialError:
            raise TransientError("GitHub refused a token that it had just accepted.") from None

    def _renewing(self, action: Callable[[], _T]) -> _T:
        try:
            return action()
        except CredentialError:
            self._grant = None
            return action()

    def _patiently(self, action: Callable[[], _T]) -> _T:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                return action()
            except ForgeError as error:
                if not self._may_be_too_new(error):
                    raise
            time.sleep(max(0, min(pause, self._minted + _NEW_FOR_SECONDS - time.time())))
            pause *= 2

    def _may_be_too_new(self, error: ForgeError) -> bool:
        return self._is_refusal(error) and time.time() < self._minted + _NEW_FOR_SECONDS

    def _is_refusal(self, error: ForgeError) -> bool:
        # An IP allow list refuses an old token as well, and says so.
        is_other = isinstance(error, TransientError | MissingRefError) or "allow list" in str(error)
        if self._grant is None or is_other:
            return False
        return isinstance(error, CredentialError | NotFoundError) or error.status == 403

    def _current(self) -> Any:
        if self._grant is None or time.time() - self._minted > _RENEW_AFTER_SECONDS:
            self._grant, self._minted = self._mint(), time.time()
        return self._grant


class SweepToken(InstallationToken):
    """Lists one installation's repositories and pull requests, and can do nothing else."""

    def __init__(self, url: str, app: GitHubApi, installation: int) -> None:
        super().__init__(url, app)
        self._installation = installation

    def _mint(self) -> Any:
        route = f"/app/installations/{self._installation}/access_tokens"
        permissions = {"metadata": "read", "pull_requests": "read"}
        return self._app.send("POST", route, permissions=permissions)

    def _probe(self, api: GitHubApi) -> object:
        return api.get("/installation/repositories", per_page=1)


class RepositoryToken(InstallationToken):
    """Reaches one repository."""

    def __init__(self, url: str, app: GitHubApi, repository: Repository) -> None:
        super().__init__(url, app)
        self._repository = repository

    @property
    def path(self) -> str:
        """The repository's name today. A queued event may carry an older one."""
        return str(self._current()["repositories"][0]["full_name"])

    def remote(self) -> Remote:
        url = f"{web_url(self._url)}/{self.path}.git"
        return Remote(url, lambda: self.token, self.guard_git)

    def _probe(self, api: GitHubApi) -> object:
        return api.get(f"/repos/{self.path}")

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
