"""The words of the regression pass. The same change and results always give the same bytes."""

from collections.abc import Iterable, Mapping, Sequence

from bot.generate.contract import Assignment
from bot.generate.prompt.excerpts import clipped, fenced
from bot.generate.prompt.prompts import Prompts, instructions, joined, section
from bot.generate.providers.protocol import Prompt
from bot.values.results import RunWarning
from gates.findings.probing import Comparison

_LONGEST_TESTS = 2_500
_LONGEST_FILE = 8_000
_MOST_BROKEN = 5


class RegressionPrompts:
    def __init__(self, assignment: Assignment, prompts: Prompts) -> None:
        self._context = prompts.context_with(tests_up_to=_LONGEST_TESTS)
        known = [f"- {each.path}: {each.summary} {each.text}" for each in assignment.raised]
        known += (f"- {test} fails" for test in sorted(assignment.baseline.broken)[:_MOST_BROKEN])
        self._known = section("Already reported (do not report these again)", "\n".join(known))

    def probe(self) -> Prompt:
        return self._prompt(self._known, section("Task", "Reply with your probes."))

    def judge(self, comparisons: Sequence[Comparison], *, may_probe: bool) -> Prompt:
        by_file: dict[bytes, list[Comparison]] = {}
        for each in comparisons:
            by_file.setdefault(each.file.content, []).append(each)
        shown = (
            joined(fenced(clipped(content.decode(errors="replace"), _LONGEST_FILE)), _results(own))
            for content, own in by_file.items()
        )
        task = "Reply with the findings among the probes that differ, and a fix for each."
        if may_probe:
            task += (
                " Only if a probe that matters went wrong, or a result points to a fault that none "
                "shows plainly yet, send new probes instead, under new names."
            )
        return self._prompt(
            self._known, section("Your probes, and their results", *shown), section("Task", task)
        )

    def fix(self, findings: Mapping[str, tuple[RunWarning, str]]) -> Prompt:
        """By label, each finding with what became of its last fix."""
        shown = (
            joined(
                f"## {label}, at {finding.path}:{finding.line}\n{finding.summary} {finding.text}",
                fenced(clipped(finding.reproduction, _LONGEST_FILE)),
                history,
            )
            for label, (finding, history) in findings.items()
        )
        task = (
            f'Reply with a fix for each, as `<fix for="{next(iter(findings))}" path="...">`, that '
            "makes its test pass. Send none for a finding that no small edit can mend while "
            "keeping what the change set out to do."
        )
        return self._prompt(section("Findings that need a fix", *shown), section("Task", task))

    @staticmethod
    def corrected(prompt: Prompt, problems: Iterable[str]) -> Prompt:
        faults = "; ".join(problems) or "it had no `<probes>`, `<findings>` or `<fix>` block"
        return Prompts.corrected(prompt, [faults])

    def _prompt(self, *sections: str) -> Prompt:
        system = instructions("regressions.md")
        return Prompt(system=system, context=self._context, task=joined(*sections))


def _results(comparisons: Sequence[Comparison]) -> str:
    return "\n".join(f"- {each.name or 'The file'}: {_result(each)}" for each in comparisons)


def _result(probe: Comparison) -> str:
    if probe.problem:
        return clipped(" ".join(probe.problem.split()), 700)
    if not probe.base or not probe.head:
        return f"the same on {probe.agreeing} inputs"
    if not probe.differs:
        return f"the same: {clipped(probe.base.shown, 120)}"
    return f"DIFFERS\n  base: {probe.base.shown}\n  head: {probe.head.shown}"
