"""PyGithub, with its retries and sleeps off: it would repeat a POST eleven times."""

import threading
from collections.abc import Callable
from operator import call
from typing import Any
from urllib.parse import urlsplit

import requests
from github import Auth, Github, GithubException

from bot.forges.api import TIMEOUT_SECONDS, Api, Headers
from bot.forges.errors import (
    ForgeError,
    HeadMovedError,
    RefusedError,
    TransientError,
)

_Request = Callable[[], tuple[Headers, Any]]
_APP_FIX = "Check TESTWRIGHT_GITHUB_APP_ID, the private key and this machine's clock."


class GitHubApi(Api):
    _forge, _url_setting = "GitHub", "TESTWRIGHT_GITHUB_API_URL"

    def __init__(
        self,
        url: str,
        auth: Auth.Auth | None,
        *,
        guard: Callable[[_Request], tuple[Headers, Any]] = call,
        credential_fix: str = _APP_FIX,
    ) -> None:
        super().__init__(url, credential_fix)
        self._guard = guard  # may renew the token, and repeat a request
        self._lock = threading.RLock()  # PyGithub keeps the request in progress on its connection
        self._requester = Github(
            base_url=url,
            auth=auth,
            timeout=TIMEOUT_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
            user_agent="Testwright",
            api_version="2022-11-28",
        ).requester

    def exchange(
        self, verb: str, path: str, query: dict[str, Any], body: Any
    ) -> tuple[Headers, Any]:
        def request() -> tuple[Headers, Any]:
            headers, data = self._requester.requestJsonAndCheck(verb, path, query, input=body)
            if data is not None and "json" not in headers.get("content-type", ""):
                raise self._wrong_address()
            if "location" in headers and (not data or "Moved" in str(data.get("message"))):
                raise self._wrong_address()
            return headers, data

        return self._authorised(verb, path, request)

    def mutate(self, name: str, given: dict[str, Any], wanted: str) -> Any:
        return self._authorised(
            "POST", name, lambda: self._requester.graphql_named_mutation(name, given, wanted)
        )[1]

    def query(self, text: str, **variables: Any) -> Any:
        """The data of a GraphQL query, in which a thing that is gone is None."""

        def request() -> tuple[Headers, Any]:
            headers, answer = self._requester.requestJsonAndCheck(
                "POST", self._requester.graphql_url, input={"query": text, "variables": variables}
            )
            if any(error.get("type") != "NOT_FOUND" for error in _errors(answer)):
                raise GithubException(400, answer, headers)
            return headers, answer["data"]

        return self._authorised("POST", "a query", request)[1]

    def _authorised(self, verb: str, path: str, request: _Request) -> tuple[Headers, Any]:
        with self._lock:
            return self._guard(lambda: self._attempt(verb, path, request))

    def _attempt(self, verb: str, path: str, request: _Request) -> tuple[Headers, Any]:
        try:
            return request()
        except GithubException as error:
            raise self._explain(verb, path, error) from None
        except (requests.RequestException, ValueError) as error:  # the latter for cut-off JSON
            raise self._unreachable(error) from None
        except RuntimeError:  # how PyGithub refuses a redirect
            raise self._wrong_address() from None

    def _explain(self, verb: str, path: str, error: GithubException) -> ForgeError:
        data = error.data if isinstance(error.data, dict) else {}
        details = [one if isinstance(one, dict) else {"message": one} for one in _errors(data)]
        said = [data.get("message"), *(one.get("message") or one.get("code") for one in details)]
        reason = "; ".join(str(text) for text in said if text)
        headers = error.headers or {}
        if path.startswith("/") or "message" in data or error.status != 400:
            message = self._describe(verb, path, error.status, reason)
            return self._failure(error.status, headers, message)
        # GraphQL answers 200 with a list of errors, which PyGithub reports as 400.
        kinds = {one.get("type") for one in details}
        if "STALE_DATA" in kinds:
            return HeadMovedError("The branch moved before the push.")
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
            return self._failure(429, headers, f"GitHub: {reason}")
        if "Something went wrong" in reason or kinds & {"INTERNAL", "SERVICE_UNAVAILABLE"}:
            return TransientError(f"GitHub: {reason}")
        return RefusedError(f"GitHub refused: {reason}")


def _errors(data: dict[str, Any]) -> list[Any]:
    errors = data.get("errors") or []
    return errors if isinstance(errors, list) else [errors]


def web_url(api_url: str) -> str:
    """Where people and git reach the GitHub whose API is at `api_url`."""
    parts = urlsplit(api_url)
    if parts.path:
        return api_url.removesuffix("/api/v3")
    return f"{parts.scheme}://{parts.netloc.removeprefix('api.')}"
