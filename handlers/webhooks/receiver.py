"""What every forge's webhook goes through: verify, then parse."""

import hashlib
import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from bot.forges.events import Event

# Both forges refuse to send more than 25 MB.
MAX_BODY_BYTES = 25 * 1024 * 1024

Headers = Mapping[str, str]  # must ignore letter case, as Flask's do


class BadSignatureError(Exception):
    pass


class BrokenPayloadError(Exception):
    pass


class Receiver(Protocol):
    def verify(self, headers: Headers, body: bytes) -> None:
        """Raises BadSignatureError."""

    def parse(self, headers: Headers, body: bytes) -> Event | None:
        """None for an event that we don't use. Raises BrokenPayloadError."""


def same_secret(given: str, expected: str) -> bool:
    # compare_digest raises on text that is not ASCII.
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def delivery_id(given: str | None, body: bytes) -> str:
    return given or hashlib.sha256(body).hexdigest()


@contextmanager
def reading_payload() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise BrokenPayloadError(f"The payload lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BrokenPayloadError("The body is not the JSON that this event should have.") from None
