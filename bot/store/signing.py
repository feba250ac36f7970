"""Signatures on the records that decide what gets pushed."""

import hmac
from functools import cached_property

from bot.settings import Settings
from gates.errors import UsageError

_LENGTH = 32


class Signer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def seal(self, name: str, content: bytes) -> bytes:
        """The name is signed too, so that a record cannot be moved to another pull request."""
        return _signature(self._keys[0], name, content) + content

    def unseal(self, name: str, sealed: bytes) -> bytes | None:
        given, content = sealed[:_LENGTH], sealed[_LENGTH:]
        known = (_signature(key, name, content) for key in self._keys)
        return content if any(hmac.compare_digest(given, each) for each in known) else None

    @cached_property
    def _keys(self) -> list[bytes]:
        """The first signs and any verifies, so adding a forge or a key voids nothing."""
        settings = self._settings
        secrets = (settings.signing_key, settings.github_private_key, settings.gitlab_token)
        keys = [secret.get_secret_value().encode() for secret in secrets if secret]
        if settings.github_private_key_file:
            keys.append(settings.github_private_key_file.expanduser().read_bytes())
        if not keys:
            raise UsageError("There is no key to sign proposals with. Set TESTWRIGHT_SIGNING_KEY.")
        return [key.strip() for key in keys]


def _signature(key: bytes, name: str, content: bytes) -> bytes:
    return hmac.digest(key, b"testwright record\0" + name.encode() + b"\0" + content, "sha256")
