"""Tries each finding's fix, asks once for a better one, and drops what the fixes show up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bot.generate.contract import Assignment, reproduction_of
from bot.generate.loop.regressions import RegressionPass, Suspicion
from bot.generate.prompt.excerpts import clipped, fenced
from bot.values.results import MOST_FINDINGS, WarningKind
from gates.errors import DeadlineError
from gates.findings.fixes import Edit, TriedFix, try_fix
from gates.judge.verdicts import OnBase

_MOST_TRIES = 2
_MOST_SHOWN = 3


@dataclass(eq=False)
class Fixing:
    """One finding, and the fixes tried for it."""

    suspicion: Suspicion
    tries: list[tuple[Sequence[Edit], TriedFix]] = field(default_factory=list)
    has_no_other: bool = False  # the model was asked, and sent nothing

    @property
    def best(self) -> TriedFix | None:
        proven = (tried for _, tried in self.tries if not tried.problem)
        return min(proven, key=lambda tried: len(tried.breaks), default=None)

    @property
    def wants_another(self) -> bool:
        is_clean = self.best is not None and not self.best.breaks
        return not (is_clean or self.has_no_other) and len(self.tries) < _MOST_TRIES

    @property
    def was_meant(self) -> bool:
        """One clumsy fix says nothing, and a broken promise stands whatever the tests say."""
        is_question = self.suspicion.warning.kind is WarningKind.BEHAVIOR_CHANGE
        against = [tried.goes_against_author for _, tried in self.tries]
        return is_question and not self.wants_another and bool(against) and all(against)


class Fixer:
    def __init__(self, assignment: Assignment, regressions: RegressionPass) -> None:
        self._assignment, self._pass = assignment, regressions
        self._new_tests = assignment.accepted()
        answers = assignment.request.answers
        self._meant = {reproduction_of(a.finding) for a in answers if a.verdict == "intended"}

    def settle(self, suspicions: Sequence[Suspicion]) -> list[Fixing]:
        """The findings that stand, most harmful first, and each fault once."""
        by_name: dict[str, Fixing] = {}
        raised = {warning.fingerprint for warning in self._assignment.raised}
        for each in sorted(suspicions, key=lambda each: each.rank):
            if each.warning.fingerprint not in raised:
                by_name.setdefault(each.warning.fingerprint, Fixing(each))
        findings = list(by_name.values())
        try:
            self._try_fixes(findings[:MOST_FINDINGS], findings)
        except DeadlineError:
            self._pass.setbacks.append(DeadlineError("There was no time to prove every fix."))
        standing = [each for each in findings if not each.was_meant]
        return [each for n, each in enumerate(standing) if not self._repeats(each, standing[:n])]

    def _try_fixes(self, wanted: Sequence[Fixing], findings: Sequence[Fixing]) -> None:
        for each in wanted:
            if each.suspicion.edits is not None:
                self._try(each, each.suspicion.edits, findings)
        while waiting := {f"F{n}": e for n, e in enumerate(wanted, 1) if e.wants_another}:
            asked = {label: (e.suspicion.warning, self._history(e)) for label, e in waiting.items()}
            if (answer := self._pass.ask(self._pass.prompts.fix(asked))) is None:
                return
            for label, each in waiting.items():
                near = each.suspicion.warning.line or 0
                edits = [replace(edit, near=near) for edit in answer.fixes.get(label, ())]
                self._try(each, edits, findings)

    def _try(self, finding: Fixing, edits: Sequence[Edit], findings: Sequence[Fixing]) -> None:
        if not edits:
            finding.has_no_other = True
            return
        warning = finding.suspicion.warning
        others = [each.suspicion.warning for each in findings if each is not finding]
        others += (each for each in self._assignment.raised if each.reproduction_path)
        tried = try_fix(
            self._pass.versions,
            edits,
            reproduction_of(warning),
            self._new_tests,
            list(map(reproduction_of, others)),
        )
        # What holds on both the base and the head cannot be the regression.
        unrelated = [t for t in tried.breaks if warning.before and t.on_base is OnBase.PASSES]
        if tried.also_cures & self._meant:
            problem = "It undoes a result that the maintainer has called intended."
            tried = TriedFix(problem=problem, goes_against_author=True)
        elif unrelated:
            tried = replace(tried, problem="It changes behaviour that the change left alone.")
        finding.tries.append((edits, tried))

    def _history(self, finding: Fixing) -> str:
        if not finding.tries:
            return ""
        edits, tried = finding.tries[-1]
        lines = [
            mark + line
            for edit in edits
            for mark, side in (("-", edit.old), ("+", edit.new))
            for line in side
        ]
        said = ["This fix was tried:", fenced("\n".join(lines)), tried.problem]
        if tried.breaks:
            said.append(
                "These new tests pass on the head and fail with it. If they assert the faulty "
                "result, they will be dropped and you need send nothing. "
                "Otherwise keep them passing."
            )
        for file, tests in self._new_tests.items():
            if names := [test.name for test in tests if test in tried.breaks[:_MOST_SHOWN]]:
                alone = self._assignment.package.writer.prune(file, names)
                said.append(fenced(clipped(alone.content.decode(errors="replace"), 3_000)))
        return "\n".join(filter(None, said))

    def _repeats(self, finding: Fixing, above: Sequence[Fixing]) -> bool:
        """Two findings are one fault if the fix for one mends the other."""
        own = reproduction_of(finding.suspicion.warning)
        cured = finding.best.also_cures if finding.best else frozenset()
        is_known = not cured.isdisjoint(map(reproduction_of, self._assignment.raised))
        return is_known or any(each.best and own in each.best.also_cures for each in above)
