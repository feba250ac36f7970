"""The sentences of a finding that are made from what a run showed."""

import re

from gates.contract.language import RAISES

_LONGEST_CODE = 120
_LONGEST_SUMMARY = 240
# How pytest, unittest, Jest, chai and Vitest, and Node's `assert` report two unequal values.
_UNEQUAL = (
    r"^AssertionError: assert (.+) (?:==|is) (.+?)(?: \(\S+:\d+\))?$",
    r"^AssertionError: (?:\w+ differ: )?(.+) != (.+?)(?: \(\S+:\d+\))?$",
    r"^Expected: (.+)\nReceived: (.+)$",
    r"expected (.+) to (?:be|(?:deeply |strictly )?equal) (.+?)(?: //.*)?$",
    r"^(.+) !== (.+)$",
)
# pytest shows the operands of a calculation, and not its result.
_SUM = re.compile(r"\(.+ [-+*/%&|^@<>]+ .+\)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def _one_line(text: str, limit: int) -> str:
    line = " ".join(re.sub(r"\s*\n\s*", "\n", text.strip()).split("\n"))
    line = line.encode(errors="replace").decode()
    return line if len(line) <= limit else line[:limit].rstrip() + " […]"


def code(text: str) -> str:
    return "`" + _one_line(text.replace("`", "'"), _LONGEST_CODE) + "`"


def sentence(text: str) -> str:
    line = _one_line(text, _LONGEST_SUMMARY)
    return line + "." * (bool(line) and line[-1] not in ".?!")


def _result(result: str, gives: str, raises: str) -> str:
    return f"{raises if result.startswith(RAISES) else gives} {code(result.removeprefix(RAISES))}"


def changed(subject: str, before: str, after: str) -> str:
    did, does = _result(before, "gave", "raised"), _result(after, "gives", "raises")
    return f"{subject} {did} and now {does}."


def unmet(subject: str, expected: str, actual: str) -> str:
    wanted, came = _result(expected, "give", "raise"), _result(actual, "gives", "raises")
    return f"{subject} should {wanted}, and {came}."


def plain_summary(function: str, before: str, after: str) -> str:
    """For a finding that no model has put into words."""
    subject = code(function) if function else "The changed code"
    if after.startswith(RAISES) and not before.startswith(RAISES):
        return f"{subject} now raises an error for an input that it used to accept."
    if before.startswith(RAISES) and not after.startswith(RAISES):
        return f"{subject} now accepts an input that it used to refuse."
    return f"{subject} now behaves differently for the same input."


def unequal_values(message: str) -> tuple[str, ...]:
    """The two values that a failed assertion compared, in no fixed order."""
    matches = (re.search(pattern, message, re.MULTILINE) for pattern in _UNEQUAL)
    values = next((match.groups() for match in matches if match), ())
    return () if any(_SUM.fullmatch(_QUOTED.sub("", value)) for value in values) else values
