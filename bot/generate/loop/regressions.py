"""The regression pass: the model probes the base and the head, then judges what differs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from bot.generate.answers import wording
from bot.generate.answers.regressions import RegressionAnswer, parse_regressions
from bot.generate.answers.schemas import Harm, Regression
from bot.generate.contract import Assignment
from bot.generate.loop.caller import Caller, CutOff, contained
from bot.generate.prompt.regression_prompts import RegressionPrompts
from bot.generate.prompt.tools import Toolbox
from bot.generate.providers.protocol import Prompt
from bot.values.proposal import Candidate
from bot.values.recorder import Recorder
from bot.values.results import RunWarning, WarningKind
from gates.errors import DeadlineError, ExplainedError
from gates.findings.fixes import Edit
from gates.findings.places import changed_line_near, fingerprint
from gates.findings.probing import Comparison, Prober
from gates.findings.versions import Versions
from gates.values import TestFile

_MOST_ROUNDS = 3  # of probes
_MOST_CONFIRMED = 5


@dataclass(frozen=True)
class Suspicion:
    """A finding that a run bears out, before any fix has been tried."""

    warning: RunWarning
    harm: Harm = "wrong_result"
    edits: tuple[Edit, ...] | None = None  # None if no fix has been asked for

    @property
    def rank(self) -> int:
        return get_args(Harm).index(self.harm)


class RegressionPass:
    def __init__(
        self,
        assignment: Assignment,
        caller: Caller,
        prompts: RegressionPrompts,
        toolbox: Toolbox,
        recorder: Recorder,
    ) -> None:
        self._assignment, self._caller, self._toolbox = assignment, caller, toolbox
        self._package, self._recorder = assignment.package, recorder
        self.prompts, self.versions = prompts, Versions(assignment.measured, assignment.until)
        self.setbacks: list[ExplainedError] = []
        self._prober = Prober(self.versions)
        self._targets: dict[str, str] = {}  # by a probe file's path, the source that it is about

    def run(self) -> list[Suspicion]:
        if all(file.before is None for file in self._package.sources):
            return []
        try:
            return self._look()
        except DeadlineError:
            self.setbacks.append(DeadlineError("The time ran out while looking for regressions."))
            return []

    def ask(self, prompt: Prompt) -> RegressionAnswer | None:
        """None, with a setback noted, if the model gives no usable reply in two tries."""
        targets = [file.path for file in self._package.sources]
        for _ in range(2):
            with contained(self._caller, self._package.workspace):
                (reply,) = self._caller.ask(
                    [prompt],
                    self._toolbox,
                    until=self._assignment.until,
                    is_usable=lambda text: not parse_regressions(text, targets).is_empty,
                )
            if isinstance(reply, CutOff):
                prompt = self.prompts.corrected(prompt, ["it ran past the length limit"])
            elif isinstance(reply, ExplainedError):
                self.setbacks.append(reply)
                return None
            elif (answer := parse_regressions(reply, targets)).is_empty:
                prompt = self.prompts.corrected(prompt, answer.dropped)
            else:
                return answer
        self.setbacks.append(
            ExplainedError("The search for regressions got no usable reply from the model.")
        )
        return None

    def _look(self) -> list[Suspicion]:
        comparisons: list[Comparison] = []
        answer = self.ask(self.prompts.probe())
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            if not answer or not answer.probes or (comparisons and answer.regressions):
                break
            new = [each for probes in answer.probes for each in self._compare(probes)]
            comparisons += new
            is_mostly_broken = 2 * sum(each.works_on_base for each in new) < len(new)
            is_worth_mending = rounds_left and (is_mostly_broken or any(map(_is_opaque, new)))
            if not is_worth_mending and not any(each.differs for each in comparisons):
                return []
            answer = self.ask(self.prompts.judge(comparisons, may_probe=bool(rounds_left)))
        return self._confirmed(answer, comparisons) if answer else []

    def _compare(self, probes: Candidate) -> list[Comparison]:
        path = self._package.writer.new_path(probes.target)
        self._targets[path] = probes.target
        file = TestFile(path=path, content=probes.source.encode(errors="replace"))
        comparisons = self._prober.compare(file)
        for each in comparisons:
            self._recorder.event(
                "probe", test=each.name, differs=each.differs, problem=each.problem
            )
        return comparisons

    def _confirmed(
        self, answer: RegressionAnswer, comparisons: Sequence[Comparison]
    ) -> list[Suspicion]:
        """A claim stands if a test of the base's result, alone, fails only on the head."""
        differing = {_leaf(each.name): each for each in comparisons if each.differs}
        fixes = {_leaf(name): edits for name, edits in answer.fixes.items()}
        claims = []
        for claim in (answer.regressions or ())[:_MOST_CONFIRMED]:
            probe = differing.get(_leaf(claim.probe))
            if probe and (tests := self._prober.as_tests(probe)):
                claims.append((claim, probe, *tests))
        shown = self.versions.reproducing([reproduction for _, _, reproduction, _ in claims])
        found = [
            Suspicion(
                self._warning(claim, probe, reproduction, pin),
                claim.harm,
                tuple(replace(edit, near=claim.line) for edit in fixes.get(_leaf(claim.probe), ())),
            )
            for (claim, probe, reproduction, pin), holds in zip(claims, shown, strict=True)
            if holds
        ]
        self._recorder.event("regressions", claimed=len(answer.regressions or ()), shown=len(found))
        return found

    def _warning(
        self, claim: Regression, probe: Comparison, reproduction: TestFile, pin: TestFile | None
    ) -> RunWarning:
        package, target = self._package, self._targets[reproduction.path]
        path = claim.path if claim.path in package.statements else target
        place = changed_line_near(package, path, claim.line)
        before, after = (result.shown if result else "" for result in (probe.base, probe.head))
        return RunWarning(
            kind=WarningKind.BEHAVIOR_CHANGE,
            summary=wording.sentence(claim.summary),
            text=wording.changed(wording.code(probe.call), before, after),
            path=path,
            line=place[1],
            before=before,
            after=after,
            reproduction=reproduction.content.decode(errors="replace"),
            reproduction_path=reproduction.path,
            pin=pin and Candidate(target=target, source=pin.content.decode(errors="replace")),
            fingerprint=fingerprint(package, place, passes_on_base=True),
        )


def _is_opaque(probe: Comparison) -> bool:
    """It differs, but has to observe something plainer before a test can show that."""
    return bool(probe.base and probe.base.is_opaque and probe.base != probe.head)


def _leaf(name: str) -> str:
    return name.rpartition("::")[2].strip()
