"""Questions for the author. The model raises them; only what a run bears out is passed on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.generate.answers.drafts import DraftTest
from bot.generate.answers.schemas import Claim
from bot.generate.prompt.codebase import Codebase, words
from bot.generate.prompt.excerpts import clipped
from bot.values.results import RunWarning, WarningKind
from gates.contract.language import RAISES
from gates.contract.mutants import MutantKind
from gates.judge.verdicts import Failure, OnBase

_SHORTEST_QUOTE = 8
_LONGEST_CODE = 120
_TEXT = re.compile(r"\"([^\"]*)\"|'([^']*)'")


@dataclass(frozen=True)
class Finding:
    warning: RunWarning
    function: str
    call: str
    differs_from_base: bool

    @property
    def is_question(self) -> bool:
        return self.warning.kind is not WarningKind.POSSIBLE_BUG


def _squashed(text: str) -> str:
    """Without what differs between two ways of writing the same value or sentence."""
    return "".join(character for character in text.lower() if character not in " \t\n'\"`#*")


def _occurs(part: str, whole: str) -> bool:
    return bool(part) and _squashed(part) in _squashed(whole)


def _code(text: str) -> str:
    return "`" + clipped(" ".join(text.replace("`", "'").split()), _LONGEST_CODE) + "`"


def _is_made_in(call: str, source: str) -> bool:
    """The same names, and the same texts: two different sentences may share all their words."""
    known = _texts(source)
    has_texts = all(any(text in other for other in known) for text in _texts(call))
    return bool(call) and words(call) <= words(source) and has_texts


def _texts(code: str) -> list[str]:
    return [_squashed(double or single) for double, single in _TEXT.findall(code)]


def evidence_in(draft: DraftTest) -> Failure | None:
    """The failure that says most about the change, if any says something."""
    telling = [each for each in draft.failures if each.passes_on_base or each.reaches_change]
    return max(telling, key=lambda each: (each.passes_on_base, each.by_assertion), default=None)


def _changed(call: str, before: str, after: str) -> str:
    old, new = (_code(result.removeprefix(RAISES)) for result in (before, after))
    did = "raised" if before.startswith(RAISES) else "gave"
    does = "raises" if after.startswith(RAISES) else "gives"
    return f"{_code(call)} {did} {old} and now {does} {new}."


class Findings:
    def __init__(self, codebase: Codebase, promises: str) -> None:
        self._codebase = codebase
        self._promises = _squashed(promises)
        self.all: list[Finding] = []

    @property
    def warnings(self) -> list[RunWarning]:
        """One for each fault, with its smallest reproduction. Possible bugs come first.

        On one line, a promise not yet kept and something that used to work are two faults.
        """
        best: dict[tuple[str | None, int | None, bool], Finding] = {}
        for each in sorted(self.all, key=lambda f: (f.is_question, len(f.warning.reproduction))):
            best.setdefault((each.warning.path, each.warning.line, each.differs_from_base), each)
        ranked = sorted(best.values(), key=lambda each: (each.is_question, self.all.index(each)))
        return [each.warning for each in ranked]

    def is_promised(self, quote: str) -> bool:
        squashed = _squashed(quote).rstrip(".")
        return len(squashed) >= _SHORTEST_QUOTE and squashed in self._promises

    def from_failure(self, draft: DraftTest, claim: Claim, contradicts: str = "") -> bool:
        """False if the test shows nothing: it must have failed against a promise or the base."""
        failure = evidence_in(draft)
        if self.is_promised(claim.quote):
            contradicts = f"“{claim.quote}”"
        if failure is None or not (contradicts or failure.passes_on_base):
            return False
        call = claim.call if words(claim.call) <= words(draft.source + " repr str") else ""
        seen = clipped(failure.message.strip().partition("\n")[0], 200)
        after = claim.after if _occurs(claim.after, failure.message) else ""
        before = claim.before if _occurs(claim.before, draft.source) else ""
        if call and after and before and failure.passes_on_base:
            text = _changed(call, before, after)
        elif call and after:
            text = f"{_code(call)} gives {_code(after)}."
        else:
            once = (
                "passes without this change, and now fails" if failure.passes_on_base else "fails"
            )
            text = f"A test of {_code(call or draft.verdict.name)} {once}: {_code(seen)}."
        path, line = self._place(claim, draft.target, 0)
        warning = RunWarning(
            kind=WarningKind.POSSIBLE_BUG if contradicts else WarningKind.BEHAVIOR_CHANGE,
            text=text,
            path=path,
            line=line,
            reproduction=draft.source,
            contradicts=contradicts,
            before=(before or "the test passes") if failure.passes_on_base else "",
            after=after or seen,
        )
        self._add(warning, call, failure.passes_on_base)
        return True

    def pinned_by(self, draft: DraftTest, *, is_promised: bool) -> Finding | None:
        """The open question, if any, that an accepted test would answer for the author."""
        verdict, mentioned = draft.verdict, words(draft.source)
        for finding in self.all:
            if finding.differs_from_base and verdict.on_base is OnBase.PASSES:
                continue
            same_result = words(finding.warning.after) <= mentioned
            if same_result and _is_made_in(finding.call, draft.source):
                return finding
            shown = {name.rpartition(":")[2] for name in verdict.behaviours}
            # A test may only pass through that function, on its way to an edit somewhere else.
            undone = {m.function for m in verdict.catches if m.kind is MutantKind.UNDO}
            if undone and all(m.function != finding.function for m in verdict.catches):
                continue
            if finding.differs_from_base and finding.function in shown and not is_promised:
                return finding
        return None

    def _add(self, warning: RunWarning, call: str, differs_from_base: bool) -> None:
        function = self._codebase.function_at(warning.path or "", warning.line or 0)
        name = function.name if function else ""
        self.all.append(Finding(warning, name, call, differs_from_base))

    def _place(self, claim: Claim, path: str, line: int) -> tuple[str, int]:
        """The changed line nearest to the one claimed, since a forge comments only on those."""
        package = self._codebase.package
        if claim.path in package.statements:
            path = claim.path
        added = next((file.lines for file in package.sources if file.path == path), frozenset())
        statements = package.statements.get(path, {})
        running = {*statements, *(n for lines in statements.values() for n in lines)}
        choices: Sequence[int] = sorted(running & added or running or {line or 1})
        return path, min(choices, key=lambda each: abs(each - (claim.line or line)))
