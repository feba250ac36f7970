"""The words sent to the model. The same change must always give the same bytes."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby
from textwrap import dedent

from bot.generate.answers.drafts import DraftTest
from bot.generate.answers.schemas import TestPlan
from bot.generate.contract import Assignment
from bot.generate.prompt.codebase import Codebase, split_lines
from bot.generate.prompt.excerpts import clipped, fenced
from bot.generate.prompt.ranking import Ranking
from bot.generate.prompt.source_context import describe_sources
from bot.generate.prompt.style_context import describe_guides, describe_tests
from bot.generate.providers.protocol import Prompt
from bot.values.results import RunWarning
from gates.contract.mutants import Mutant, MutantKind

_MOST_BUGS = 80
_MOST_BROKEN = 5
_MOST_FAILURES = 8  # of one test
_LONGEST_TEXT = 4_000

_REPAIR_RULES = """\
For each, add to the plan's `diagnoses` an item such as {"id": "F1", "kind": "invalid_test"}:
- `invalid_test`: the test itself is at fault (imports, set-up, syntax, or the reason given). Send \
it again under the same name, mended, with the same expected values and no new ones.
- `wrong_expectation`: you predicted wrongly and the code is right. You may send it again under \
the same name with the wrong rows or assertions removed, and nothing added.
- `possible_bug`: the code breaks a promise, or by accident something that worked on the base. \
Add `line`, \
`summary`, `call` and `quote` as for a doubt, and do not send the test again.
A test gets one repair. Assertions after the one that failed have not run yet, so check them too. \
Never replace an expected value with the observed one, under any name: such a test is withheld. \
If that check is needed, work out a different input for it in a new test."""


@cache
def instructions(name: str = "instructions.md") -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8").strip()


def section(title: str, *parts: str) -> str:
    body = "\n\n".join(filter(None, parts))
    return f"# {title}\n\n{body}" if body else ""


def joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def _quoted(label: str, text: str) -> str:
    return f"{label}:\n{fenced(clipped(text.strip(), _LONGEST_TEXT))}" if text.strip() else ""


def _one_line(text: str, limit: int = 160) -> str:
    return clipped(" ".join(text.split()), limit)


class Prompts:
    """Every prompt about one package's change, on one shared context."""

    def __init__(
        self,
        assignment: Assignment,
        codebase: Codebase,
        ranking: Ranking,
    ) -> None:
        self._assignment, self._codebase, self._ranking = assignment, codebase, ranking
        bugs = sorted(assignment.still_unguarded(), key=lambda m: (m.path, m.line, m.id))
        self.bug_labels = {mutant.id: f"B{number}" for number, mutant in enumerate(bugs, 1)}
        self._bugs = bugs
        self._code, self.partly_shown = describe_sources(codebase, ranking.targets)
        self._tests = describe_tests(codebase, assignment.baseline, ranking.paths)
        self.context = self.context_with(tests_up_to=len(self._tests))

    def plan(self) -> Prompt:
        task = (
            "This change is large, so reply with the `<plan>` alone, with no doubts. "
            "Others will write the tests from it, a few files each."
        )
        return self._prompt(*self._gaps(self._ranking.paths), section("Task", task))

    def write(self, paths: Sequence[str], plan: TestPlan | None = None) -> Prompt:
        task = "Reply with the plan and the tests."
        if len(paths) < len(self._ranking.paths):
            task += f" Cover only the changes to {', '.join(paths)}; the rest is done separately."
        agreed = ""
        if plan and plan.requirements:
            agreed = section(
                "The plan for the whole change",
                "Use its test names. Your own plan needs only doubts, and what this one lacks.",
                fenced(plan.model_dump_json(include={"requirements"}, exclude_defaults=True)),
            )
        return self._prompt(*self._gaps(paths), agreed, section("Task", task))

    def follow_up(
        self,
        kept: Sequence[DraftTest],
        rejected: Sequence[DraftTest],
        survivors: Sequence[Mutant],
        questions: Sequence[RunWarning],
        *,
        needs_base_failure: bool,
    ) -> Prompt:
        wanted = []
        if survivors:
            wanted.append(
                "Catch the bugs that are still unguarded with as few new lines as you can, in new "
                "tests or cases with new names, unless a repaired test will catch them. List under "
                "`skip` those that cannot be caught."
            )
        if needs_base_failure:
            wanted.append("No kept test fails on the base yet. If the behaviour changed, add one.")
        task = " ".join(
            [
                "Your first tests have been run. Reply in the same form, with `requirements` only "
                "for new tests.",
                "Diagnose each rejected test, and repair those that you can." if rejected else "",
                *(wanted or ["Add no new tests."]),
            ]
        )
        asked = (f"- {warning.path}:{warning.line}: {warning.text}" for warning in questions)
        return self._prompt(
            section("Tests kept so far (do not send them again)", _kept(kept)),
            section("Doubts already raised (no test may assert these results)", "\n".join(asked)),
            section("Rejected tests", *map(_rejection, rejected), _REPAIR_RULES * bool(rejected)),
            section("Planted bugs that are still unguarded", self._listed(survivors)),
            section("Task", " ".join(task.split())),
        )

    @staticmethod
    def shortened(prompt: Prompt) -> Prompt:
        note = (
            "An earlier reply to this ran past the length limit and was thrown away. Think less, "
            "and send a complete reply with only the three most valuable tests."
        )
        return prompt.model_copy(update={"task": f"{prompt.task} {note}"})

    @staticmethod
    def corrected(prompt: Prompt, problems: Iterable[str]) -> Prompt:
        faults = "; ".join(problems) or "it had no `<plan>`, `<tests>` or `<cases>` block"
        note = f"An earlier reply to this could not be used: {faults}. Keep to the form."
        return prompt.model_copy(update={"task": f"{prompt.task} {note}"})

    def _prompt(self, *sections: str) -> Prompt:
        return Prompt(system=instructions(), context=self.context, task=joined(*sections))

    def context_with(self, *, tests_up_to: int) -> str:
        request, package = self._assignment.request, self._assignment.package
        paths, left_out = self._ranking.paths, self._ranking.left_out
        conventions: dict[str, list[str]] = {}
        for path in paths:
            for line in package.writer.conventions(path).strip().split("\n"):
                conventions.setdefault(line, []).append(path)
        return joined(
            section(
                "The pull request",
                _quoted("Title", request.title or "(none)"),
                _quoted("Description", request.description),
            ),
            section(
                "The change",
                "Lines are numbered as on the head. + marks an added line, - a removed one, and … "
                "lines that are not shown.",
                self._code,
                f"{len(left_out)} more changed files are left out." if left_out else "",
            ),
            section(
                "Existing tests, as the style to follow",
                _opening(self._tests, tests_up_to) or "There are none near this change.",
            ),
            section("How tests are written here", "\n".join(conventions)),
            section(
                "Guidance",
                _quoted("From the repository's guides", describe_guides(package.workspace)),
                _quoted("From the repository's settings", request.config.guidance),
                _quoted("From the person who asked for these tests", request.guidance),
            ),
        )

    def _gaps(self, paths: Collection[str]) -> list[str]:
        baseline = self._assignment.baseline
        places = sorted(place for place in baseline.unreached if place[0] in paths)
        unreached = (
            f"- {path}: {', '.join(str(line) for _, line in lines)}"
            for path, lines in groupby(places, lambda place: place[0])
        )
        broken = sorted(baseline.broken)[:_MOST_BROKEN]
        bugs = self._listed([mutant for mutant in self._bugs if mutant.path in paths])
        return [
            section("Changed lines that no existing test runs", "\n".join(unreached)),
            section("Planted bugs that the existing tests miss", bugs or "None."),
            section(
                "Existing tests that the change breaks (already reported, so no doubt is needed)",
                "\n".join(f"- {test}" for test in broken),
            ),
        ]

    def _listed(self, mutants: Sequence[Mutant]) -> str:
        ordered = sorted(mutants, key=lambda mutant: (mutant.path, mutant.line, mutant.id))
        if len(ordered) > _MOST_BUGS:
            ordered = [ordered[n * len(ordered) // _MOST_BUGS] for n in range(_MOST_BUGS)]
        lines = []
        for path, bugs in groupby(ordered, lambda mutant: mutant.path):
            lines.append(f"In {path}:")
            lines += (f"- {self.bug_labels[bug.id]}, {self._edit(bug)}" for bug in bugs)
        return "\n".join(lines)

    def _edit(self, mutant: Mutant) -> str:
        if mutant.kind is MutantKind.UNDO:
            return f"the change at line {mutant.line} is undone"
        if not mutant.after:
            return f"line {mutant.line}: `{_one_line(mutant.before)}` is dropped"
        source = self._assignment.package.workspace.read(mutant.path) or b""
        if b"\n" not in source[mutant.start : mutant.end] + mutant.replacement:
            # The whole line tells apart two places on it that hold the same text.
            number = source.count(b"\n", 0, mutant.start) + 1
            line = split_lines(self._codebase.decode(mutant.apply(source)))[number - 1].strip()
            if len(line) <= 120:
                return f"line {number} becomes `{line}`"
        return f"line {mutant.line}: `{_one_line(mutant.before)}` → `{_one_line(mutant.after)}`"


def _opening(listings: str, limit: int) -> str:
    """Whole lines, with a fence that was left open closed."""
    if len(listings) <= limit:
        return listings
    kept = listings[:limit].rpartition("\n")[0]
    fences = [line for line in kept.split("\n") if line.startswith("```") and not line.strip("`")]
    return f"{kept}\n…\n{fences[-1]}" if len(fences) % 2 else kept


def _kept(kept: Sequence[DraftTest]) -> str:
    bodies = "\n\n".join(dedent(draft.body) for draft in kept)
    return fenced(clipped(bodies, _LONGEST_TEXT)) if kept else "None."


def _rejection(draft: DraftTest) -> str:
    rows: dict[tuple[bool, str], list[str]] = {}
    for failure in draft.failures:
        numbers = rows.setdefault((failure.passes_on_base, clipped(failure.message, 500)), [])
        if failure.case is not None and not draft.row:
            numbers.append(str(failure.case + 1))
    notes = [
        f"{'Row ' + ', '.join(numbers) if numbers else 'It'} "
        f"{'passes' if passes else 'also fails'} on the base. On the head:\n{fenced(message)}"
        for (passes, message), numbers in rows.items()
    ]
    verdict = draft.verdict
    heading = f"## {draft.label}: {verdict.name or 'a whole file'}, for {draft.target}"
    told = notes[:_MOST_FAILURES] or [clipped(verdict.reason, 900)]
    return "\n".join([heading, fenced(clipped(draft.source, _LONGEST_TEXT)), *told])
