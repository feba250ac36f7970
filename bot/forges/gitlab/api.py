"""python-gitlab, with a timeout, and without its sleeping through rate limits."""

import re
import threading
from typing import Any

import requests
from gitlab import Gitlab
from gitlab.exceptions import GitlabError, RedirectError

from bot.forges.api import (
    TIMEOUT_SECONDS,
    Api,
    Headers,
    describe,
    error_for,
    unreachable,
    wrong_address,
)
from bot.forges.errors import TransientError
from gates.errors import UsageError

_SETTING = "TESTWRIGHT_GITLAB_URL"
_TOKEN_FIX = "The token is wrong, expired or revoked: put a new one in {}."


class GitLabApi(Api):
    def __init__(self, url: str, token: str, setting: str = "TESTWRIGHT_GITLAB_TOKEN") -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(
                f"{setting} holds a space or a character that no token has. Copy it again."
            )
        self._url, self._credential_fix = url, _TOKEN_FIX.format(setting)
        self._lock = threading.Lock()
        self._headers: Headers = {}
        session = requests.Session()
        session.hooks["response"].append(self._inspect)
        self._client = Gitlab(
            url, token, timeout=TIMEOUT_SECONDS, session=session, user_agent="Testwright"
        )

    def exchange(
        self, verb: str, path: str, query: dict[str, Any], body: Any
    ) -> tuple[Headers, Any]:
        with self._lock:
            try:
                response = self._client.http_request(
                    verb, path, query_data=query, post_data=body, obey_rate_limit=False
                )
                if response.content and "json" not in self._headers.get("content-type", ""):
                    raise RedirectError
                return self._headers, response.json() if response.content else None
            except RedirectError:
                raise wrong_address(self._url, _SETTING) from None
            except GitlabError as error:
                raise self._explain(verb, path, error) from None
            except requests.RequestException as error:
                raise unreachable(self._url, _SETTING, error) from None

    def _inspect(self, response: requests.Response, **_: Any) -> None:
        # The library's errors drop the headers, and its redirects take the token to any host.
        self._headers = {name.lower(): value for name, value in response.headers.items()}
        if response.is_redirect:
            raise RedirectError

    def _explain(self, verb: str, path: str, error: GitlabError) -> Exception:
        status = error.response_code or 500
        message = describe("GitLab", verb, path, status, error.error_message)
        if status == 409 and "Resource lock" in message:
            return TransientError(message)
        return error_for(status, self._headers, message, self._credential_fix)
