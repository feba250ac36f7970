"""python-gitlab, with a timeout, and without its sleeping through rate limits."""

import json
import re
import threading
from typing import Any

import requests
from gitlab import Gitlab
from gitlab.exceptions import GitlabError, RedirectError

from bot.forges.api import TIMEOUT_SECONDS, Api, Headers
from bot.forges.errors import TransientError
from gates.errors import UsageError


class GitLabApi(Api):
    _forge, _url_setting = "GitLab", "TESTWRIGHT_GITLAB_URL"

    def __init__(self, url: str, token: str, setting: str = "TESTWRIGHT_GITLAB_TOKEN") -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(
                f"{setting} holds a space or a character that no token has. Copy it again."
            )
        super().__init__(
            url, f"The token is wrong, expired or revoked: put a new one in {setting}."
        )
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
                raise self._wrong_address() from None
            except GitlabError as error:
                raise self._explain(verb, path, error) from None
            except requests.RequestException as error:
                raise self._unreachable(error) from None

    def _inspect(self, response: requests.Response, **_: Any) -> None:
        # The library's errors drop the headers, and its redirects take the token to any host.
        self._headers = {name.lower(): value for name, value in response.headers.items()}
        if response.is_redirect:
            raise RedirectError

    def _explain(self, verb: str, path: str, error: GitlabError) -> Exception:
        status = error.response_code or 500
        said = error.error_message
        if said == "insufficient_granular_scope":  # only the description names the permission
            said = f"{said}: {json.loads(error.response_body or '{}').get('error_description')}"
        message = self._describe(verb, path, status, said)
        if status == 409 and "Resource lock" in message:
            return TransientError(message)
        return self._failure(status, self._headers, message)
