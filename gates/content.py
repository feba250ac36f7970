"""Content: the test holds an assertion that a wrong value of the same type would fail."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gates.bench import Bench, Entry, Inquiry, Rejection, by_file, trial_of
from gates.mutants import Mutant, choose
from gates.planting import may_notice, mutant_trial
from gates.trials import Distortion, SessionReport, Status, Trial, TrialReport
from gates.verdicts import Gate

# How many further bugs are planted to find one that makes an assertion fail.
SENSITIVITY_BUDGET = 12

INSENSITIVE = Rejection(
    Gate.CONTENT,
    "No assertion fails when the changed code gives a wrong result; it would notice only a crash. "
    "Compare the result or the effect with the exact value expected.",
)
TYPE_ONLY = Rejection(
    Gate.CONTENT,
    "It checks only the type or presence of the result, which this change did not alter. "
    "Assert on the value.",
)
ANY_ERROR = Rejection(
    Gate.CONTENT,
    "It passes whatever error is raised. Name the error's type, and match its message.",
)


def as_written(entry: Entry) -> Rejection | None:
    return Rejection(Gate.CONTENT, entry.shape.flaw) if entry.shape.flaw else None


def distortions(entries: Sequence[Entry]) -> list[Trial]:
    return [replace(trial_of(entries), distortion=kind) for kind in Distortion]


def read_distortions(entries: Sequence[Entry], reports: Sequence[TrialReport]) -> None:
    trials = dict(zip(Distortion, reports, strict=True))
    for entry in entries:
        errors = [case for case in entry.results(trials[Distortion.ERRORS]) if case.distorted]
        values = [
            c for kind in (Distortion.MORE, Distortion.LESS) for c in entry.results(trials[kind])
        ]
        noticed = any(case.distorted and case.status is Status.FAILED for case in values)
        noticed |= any(case.status.is_failure for case in errors)
        entry.sensitive |= noticed
        if errors and not noticed:
            entry.reject(ANY_ERROR)


def read_planted(entries: Sequence[Entry], mutant: Mutant, report: TrialReport) -> None:
    if not mutant.blanks and not report.problem:
        for entry in entries:
            entry.sensitive |= any(case.status is Status.FAILED for case in entry.results(report))


def _fails_an_assertion_on_base(entry: Entry) -> bool:
    return any(case.status is Status.FAILED for case in entry.on_base)


def second_chances(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    """A test of an effect sees no distorted value. It may still notice a bug that others catch."""
    doubtful = [e for e in entries if not e.sensitive and not _fails_an_assertion_on_base(e)]
    tried = set(bench.baseline.unguarded)
    for group in by_file(entry for entry in doubtful if not entry.shape.checks_only_type):
        cases = [case for entry in group for case in entry.cases]
        able = {
            mutant: [case for case in cases if may_notice(mutant, case, group[0].import_lines)]
            for mutant in bench.subject.all_mutants
            if mutant not in tried and not mutant.blanks
        }
        chosen = {
            mutant: None
            for entry in group
            for mutant in choose(
                (m for m in able if any(case.test == entry.id for case in able[m])),
                SENSITIVITY_BUDGET,
            )
        }
        if chosen:
            trials = [mutant_trial(mutant, able[mutant], stop=False) for mutant in chosen]
            yield Inquiry(bench.session(group, trials), partial(_read_all, group, list(chosen)))


def _read_all(entries: Sequence[Entry], mutants: Sequence[Mutant], report: SessionReport) -> None:
    for mutant, trial in zip(mutants, report.trials, strict=True):
        read_planted(entries, mutant, trial)


def as_run(entry: Entry) -> Rejection | None:
    if _fails_an_assertion_on_base(entry):
        return None
    if entry.shape.checks_only_type:
        return TYPE_ONLY
    return None if entry.sensitive else INSENSITIVE
