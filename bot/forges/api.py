"""What the forges' REST APIs have in common: pages, and what a status means."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar
from urllib.parse import quote

from bot.forges.errors import (
    CredentialError,
    ForgeError,
    NotFoundError,
    PermanentError,
    RefusedError,
    TransientError,
)

TIMEOUT_SECONDS = 30
_DEFAULT_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 3600

Headers = Mapping[str, str]  # names in lower case


class Api(ABC):
    _forge: ClassVar[str]
    _url_setting: ClassVar[str]

    def __init__(self, url: str, credential_fix: str) -> None:
        self._url, self._credential_fix = url, credential_fix

    @abstractmethod
    def exchange(
        self, verb: str, path: str, query: dict[str, Any], body: Any
    ) -> tuple[Headers, Any]:
        """One request, with every failure raised as a ForgeError."""

    def get(self, path: str, /, **query: Any) -> Any:
        return self.exchange("GET", path, query, None)[1]

    def send(self, verb: str, path: str, /, **body: Any) -> Any:
        return self.exchange(verb, path, {}, body or None)[1]

    def pages(self, path: str, within: str = "", /, **query: Any) -> list[Any]:
        """Every item of a list."""
        return list(self.each(path, within, **query))

    def each(self, path: str, within: str = "", /, **query: Any) -> Iterator[Any]:
        """Fetches pages as needed. They are counted, as a link could lead the token elsewhere."""
        page, more = 0, True
        while more:
            page += 1
            headers, data = self.exchange(
                "GET", path, {"per_page": 100, **query, "page": page}, None
            )
            found = data[within] if within else data
            yield from found
            more = bool(found) and 'rel="next"' in headers.get("link", "")

    def _failure(self, status: int, headers: Headers, message: str) -> ForgeError:
        error = self._error_for(status, headers, message)
        error.status = status
        return error

    def _error_for(self, status: int, headers: Headers, message: str) -> ForgeError:
        if status == 429 or (status == 403 and _is_rate_limit(headers, message)):
            return TransientError(message, retry_after=_wait(headers))
        if status >= 500 or status == 408:
            wait = _wait(headers) if "retry-after" in headers else None
            return TransientError(message, retry_after=wait)
        if status == 401:
            return CredentialError(message, operator_advice=self._credential_fix)
        if status in (404, 410):
            return NotFoundError(message)
        if status == 403 and re.search(r"not accessible by|insufficient_\w*scope", message):
            advice = "Grant the missing permission, and check with `testwright doctor`."
            return PermanentError(message, operator_advice=advice)
        return RefusedError(message)

    def _describe(self, verb: str, path: str, status: int, said: object) -> str:
        # A proxy's error page is long, and says no more than its status.
        text = "" if "<html" in str(said).lower() else " ".join(str(said or "").split())[:500]
        reason = f": {text.rstrip('.')}" if text else ""
        return f"{self._forge} answered {status} to {verb} {path}{reason}."

    def _unreachable(self, error: Exception) -> TransientError:
        # The error's own text can quote a request header.
        return TransientError(
            f"No answer from {self._forge} ({type(error).__name__}).",
            operator_advice=f"If this lasts, check {self._url_setting} ({self._url}), "
            "the network and the CA certificates.",
        )

    def _wrong_address(self) -> PermanentError:
        return PermanentError(
            f"{self._forge} redirects, or does not answer as its API does.",
            operator_advice=f"Set {self._url_setting} to the final address, not {self._url}.",
        )


def timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def segment(text: str) -> str:
    return quote(text, safe="")


def _is_rate_limit(headers: Headers, message: str) -> bool:
    exhausted = headers.get("x-ratelimit-remaining") == "0"
    return exhausted or "retry-after" in headers or "rate limit" in message.lower()


def _wait(headers: Headers) -> float:
    wait: float = _DEFAULT_WAIT_SECONDS
    reset = headers.get("ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0":
        reset = headers.get("x-ratelimit-reset", "")
    if headers.get("retry-after", "").isdecimal():
        wait = int(headers["retry-after"])
    elif reset.isdecimal():
        wait = int(reset) - time.time()
    return min(max(wait, 1), _LONGEST_WAIT_SECONDS)
