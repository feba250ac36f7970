"""Removing secrets: the operator's own by value, and anyone's by shape."""

import json
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar, cast
from urllib.parse import quote

from pydantic import BaseModel

from bot.values.results import Outcome, RunResult, StepFailure

MARK = "[redacted]"
# A shorter value is likely to be an ordinary word, and removing it would garble every text.
_SHORTEST_IN_TEXT = 6
_SHORTEST_IN_TESTS = 16

# No pattern takes a quote or half an escape, so that JSON is still JSON afterwards.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_TOKENS = (
    r"sk-ant-[\w-]{16,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}(?:[._-][A-Za-z0-9]+)*",
    r"ghs_\d+_[\w.-]{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|oas|dt|rt|cbt|ptt|ft|imt|agent|soat)-[\w-]{16,}(?:\.\w+)*",
    r"whsec_[A-Za-z0-9+/=]{20,}",
    r"xox[abeprs]-[A-Za-z0-9-]{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"npm_[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
)
_WHOLE = re.compile(
    rf"{_WORD_START}(?:{'|'.join(_TOKENS)})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr])*"
    r"(?:-----END [A-Z ]*PRIVATE KEY-----)?",
    re.ASCII,
)
_AFTER_A_LABEL = re.compile(
    r"(://[^\s/:@\"'\\]{0,200}:)[^\s/\"'\\]{1,2000}(?=@)"
    r"|((?:authorization|private-token|x-gitlab-token|x-api-key)[\\\"']*: ?[\\\"']*"
    r"(?:(?:bearer|basic|token) )?)[\w.~+/=-]{16,}"
    r"|([?&](?:password|private_token|access_token)=)[^\s&\"'\\]+"
    r"|(/api/webhooks/\d+/|hooks\.slack\.com/(?:services|triggers|workflows)/)[\w/-]+",
    re.ASCII | re.IGNORECASE,
)

T = TypeVar("T")


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        known = {form for secret in secrets for form in _forms(secret)}
        # Longest first, or a secret that holds another would be left half readable.
        self._known = sorted(known, key=lambda form: (-len(form), form))

    def text(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MARK)
        text = _WHOLE.sub(MARK, text)
        return _AFTER_A_LABEL.sub(lambda found: found[found.lastindex or 0] + MARK, text)

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def value(self, value: T) -> T:
        """A copy with every text inside it cleaned, however deeply it is nested."""
        return cast(T, self._clean(value))

    def result(self, result: RunResult) -> RunResult:
        """Proven tests are never edited: a token-shaped literal stays, a real secret voids them."""
        proposal, edits = result.proposal, result.update_proposal
        unproven = {"proposal": None, "updates": (), "update_proposal": None}
        clean = self.value(result.model_copy(update=unproven))
        proven = [text.encode() for each in result.updates for text in (each.before, each.after)]
        proven += [each.patch for each in (proposal, edits) if each]
        proven += [test.alone.source.encode() for test in proposal.tests] if proposal else []
        if any(map(self._holds_a_secret, proven)):
            reason = (
                "The tests held one of this installation's secrets, so they were discarded. "
                "The operator should replace any secret that also stands in the repository."
            )
            failed = {"outcome": Outcome.FAILED, "failure": StepFailure(step="proof")}
            return clean.model_copy(update={**failed, "reason": reason})
        if proposal:
            tests = tuple(
                self.value(test).model_copy(update={"alone": test.alone}) for test in proposal.tests
            )
            shown = {"tests": tests, "message": self.text(proposal.message)}
            proposal = proposal.model_copy(update=shown)
        updates = tuple(
            each.model_copy(update={"justification": self.text(each.justification)})
            for each in result.updates
        )
        edits = edits and edits.model_copy(update={"message": self.text(edits.message)})
        return clean.model_copy(
            update={"proposal": proposal, "updates": updates, "update_proposal": edits}
        )

    def _holds_a_secret(self, content: bytes) -> bool:
        long = (secret for secret in self._known if len(secret) >= _SHORTEST_IN_TESTS)
        return any(secret.encode(errors="replace") in content for secret in long)

    def _clean(self, value: Any) -> Any:
        match value:
            case Enum():
                return value
            case str():
                # File names that are not UTF-8 arrive as lone surrogates, which JSON cannot hold.
                return self.text(value).encode(errors="backslashreplace").decode()
            case bytes():
                return self.data(value)
            case BaseModel():
                return value.model_copy(update={name: self._clean(item) for name, item in value})
            case dict():
                return {self._clean(key): self._clean(item) for key, item in value.items()}
            case list() | tuple() | set() | frozenset():
                return type(value)(map(self._clean, value))
        return value


def _forms(secret: str) -> set[str]:
    """As it is, as a URL or JSON would carry it, and line by line for a key that was cut short."""
    secret = secret.strip()
    if len(secret) < _SHORTEST_IN_TEXT:
        return set()
    lines = {line for line in secret.splitlines() if len(line) >= 40 and "-----" not in line}
    return {secret, quote(secret, safe="", errors="replace"), json.dumps(secret)[1:-1], *lines}
