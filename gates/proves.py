"""Proves: the test catches a planted bug that the suite misses, or shows a new behaviour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gates import content, relevant
from gates.bench import Bench, Entry, Inquiry, Rejection, by_file, trial_of
from gates.mutants import Mutant
from gates.planting import may_notice, mutant_trial
from gates.trials import CaseResult, SessionReport, Status
from gates.values import Place
from gates.verdicts import Gate, OnBase


def on_the_base(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    for group in by_file(entries):
        session = bench.session(group, [trial_of(group)], overlay=bench.subject.base)
        yield Inquiry(replace(session, on_base=True), partial(_read_base, group))


def _read_base(entries: Sequence[Entry], report: SessionReport) -> None:
    for entry in entries:
        error = report.load_errors.get(entry.file.path) or report.problem
        unloadable = [CaseResult(entry.id, Status.MISSING, error)] if error else []
        entry.on_base = entry.results(report.trials[0]) or unloadable


def base_result(entry: Entry) -> OnBase | None:
    statuses = {case.status for case in entry.on_base}
    # A hang that the change cures counts, since the same test ends on the head.
    if statuses & {Status.FAILED, Status.CRASHED, Status.TIMED_OUT}:
        return OnBase.FAILS
    if Status.MISSING in statuses:
        return OnBase.MISSING
    return OnBase.PASSES if statuses == {Status.PASSED} else None


def against_bugs(bench: Bench, entries: Sequence[Entry]) -> Iterator[Inquiry]:
    """Content's distortions come along, since they need the same file loaded."""
    for group in by_file(entries):
        cases = [case for entry in group for case in entry.cases]
        planted = {
            mutant: mutant_trial(mutant, able, stop=False)
            for mutant in bench.baseline.unguarded
            if (able := [c for c in cases if may_notice(mutant, c, group[0].import_lines)])
        }
        session = bench.session(group, [*planted.values(), *content.distortions(group)])
        yield Inquiry(session, partial(_read_bugs, group, list(planted)))


def _read_bugs(entries: Sequence[Entry], mutants: Sequence[Mutant], report: SessionReport) -> None:
    if report.problem:
        for entry in entries:
            entry.reject(could_not_run(report.problem))
    content.read_distortions(entries, report.trials[len(mutants) :])
    for mutant, trial in zip(mutants, report.trials, strict=False):
        content.read_planted(entries, mutant, trial)
        failed = {case.test for case in trial.cases if case.status.is_failure and not trial.problem}
        for entry in entries:
            if entry.id in failed:
                entry.catches.append(mutant)


def could_not_run(problem: str) -> Rejection:
    return Rejection(Gate.COULD_NOT_RUN, f"It could not be run, so nothing is known: {problem}")


def behaviours(bench: Bench, entry: Entry) -> frozenset[str]:
    baseline = bench.baseline
    if base_result(entry) is not OnBase.FAILS or (baseline.shown and baseline.guards_everything):
        return frozenset()
    reach = entry.reach or bench.subject.reached(entry.import_lines)
    if not reach and not baseline.shown:
        return frozenset(["in another process"])
    return frozenset(_function_at(bench, place) for place in reach - baseline.shown)


def _function_at(bench: Bench, place: Place) -> str:
    path, line = place
    around = (d for d in bench.subject.definitions[path] if d.first_line <= line <= d.last_line)
    return f"{path}:{next((d.name for d in around if d.is_function), '')}"


def check(bench: Bench, entry: Entry) -> Rejection | None:
    if entry.catches or behaviours(bench, entry):
        return None
    result = base_result(entry)
    if not entry.reach and result is not OnBase.FAILS:
        return relevant.UNTOUCHED
    why = {
        OnBase.FAILS: "an existing test already shows this behaviour",
        OnBase.MISSING: "on the base it only lacks a name, which proves nothing",
        OnBase.PASSES: "it passes without this change",
        None: "it could not be run on the base",
    }[result]
    return Rejection(
        Gate.PROVES,
        f"It catches no planted bug that the existing tests miss, and {why}. "
        "Aim at a boundary or branch that is listed as unguarded, or drop it.",
    )
