"""Findings that come from a candidate test which failed against a promise or the base."""

from bot.generate.answers import wording
from bot.generate.answers.drafts import DraftTest
from bot.generate.answers.schemas import Claim
from bot.generate.loop.regressions import Suspicion
from bot.generate.prompt.excerpts import clipped
from bot.values.results import RunWarning, WarningKind
from gates.baseline.package import InstalledPackage
from gates.contract.language import RAISES
from gates.findings.places import changed_line_near, fingerprint
from gates.judge.verdicts import Failure

_SHORTEST_QUOTE = 8


def _squashed(text: str) -> str:
    """Without what differs between two ways of writing the same value or sentence."""
    return "".join(character for character in text.lower() if character not in " \t\n'\"`#*")


def _occurs(part: str, whole: str) -> bool:
    return bool(part) and _squashed(part) in _squashed(whole)


def evidence_in(draft: DraftTest) -> Failure | None:
    """The failure that says most about the change, if any says something."""
    telling = [each for each in draft.failures if each.passes_on_base or each.reaches_change]
    return max(telling, key=lambda each: (each.passes_on_base, each.by_assertion), default=None)


def _expected_and_actual(draft: DraftTest, failure: Failure) -> tuple[str, str]:
    """Of two values that the runner compared, the expected one is written in the test."""
    said = clipped(failure.message.strip().partition("\n")[0], 200)
    if not failure.by_assertion:
        return "", RAISES + said
    values = wording.unequal_values(failure.message)
    for written in (" ".join(draft.expectations), draft.body):
        expected = [value for value in values if _occurs(value, written)]
        if len(expected) == 1:
            return expected[0], values[1 - values.index(expected[0])]
    return "", said


class Findings:
    def __init__(self, package: InstalledPackage, promises: str) -> None:
        self._package = package
        self._promises = _squashed(promises)
        self._all: list[Suspicion] = []

    @property
    def suspicions(self) -> list[Suspicion]:
        """Possible bugs first, and then the shortest reproduction."""

        def order(each: Suspicion) -> tuple[bool, int]:
            return not each.warning.contradicts, len(each.warning.reproduction)

        return sorted(self._all, key=order)

    def is_promised(self, quote: str) -> bool:
        squashed = _squashed(quote).rstrip(".")
        return len(squashed) >= _SHORTEST_QUOTE and squashed in self._promises

    def from_failure(self, draft: DraftTest, claim: Claim, contradicts: str = "") -> bool:
        """False if the test shows nothing: it must have failed against a promise or the base."""
        failure, package = evidence_in(draft), self._package
        if self.is_promised(claim.quote):
            contradicts = f"“{claim.quote}”"
        if failure is None or not (contradicts or failure.passes_on_base):
            return False
        expected, actual = _expected_and_actual(draft, failure)
        subject = f"The call in {wording.code(draft.verdict.name)}"
        if _occurs(claim.call, draft.source):
            subject = wording.code(claim.call)
        if expected:
            text = (wording.changed if failure.passes_on_base else wording.unmet)(
                subject, expected, actual
            )
        else:
            once = "passes without this change, and now " * failure.passes_on_base
            said = wording.code(actual.removeprefix(RAISES))
            text = f"The test {wording.code(draft.verdict.name)} {once}fails: {said}."
        path = claim.path if claim.path in package.statements else draft.target
        place = changed_line_near(package, path, claim.line)
        function = package.function_at(*place)
        summary = wording.plain_summary(function, expected, actual)
        if not failure.passes_on_base:
            summary = f"{wording.code(function or path)} does not do what the change promises."
        warning = RunWarning(
            kind=WarningKind.POSSIBLE_BUG if contradicts else WarningKind.BEHAVIOR_CHANGE,
            summary=wording.sentence(claim.summary) or summary,
            text=text,
            path=path,
            line=place[1],
            reproduction=draft.source,
            reproduction_path=package.writer.new_path(draft.target),
            contradicts=contradicts,
            before=(expected or "the test passes") if failure.passes_on_base else "",
            after=actual,
            fingerprint=fingerprint(package, place, passes_on_base=failure.passes_on_base),
        )
        self._all.append(Suspicion(warning))
        return True
