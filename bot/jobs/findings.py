"""A pull request's findings over time: their numbers, and the answers that they were given.

All functions are called with the record locked.
"""

from bot.jobs.context import PullJob
from bot.report.findings import questions_of
from bot.report.questions import QUESTIONS, identity
from bot.store.pulls import PullState
from bot.store.usage import FindingFate
from bot.values.results import Answer, RunResult, RunWarning


def take_in(job: PullJob, state: PullState, result: RunResult) -> RunResult:
    """Numbers and counts a run's findings. Returns it as the answers so far leave it."""
    for finding in questions_of(result):
        numbers, name = state.finding_numbers, identity(finding)
        if name not in numbers:
            numbers[name] = len(numbers) + 1
            _count(job, "found", numbers[name])
        if finding.state == "fixed" and numbers[name] not in state.fixed_findings:
            state.fixed_findings.append(numbers[name])
            _count(job, "fixed", numbers[name])
    return _as_answered(result, state)


def number_older_record(job: PullJob, state: PullState) -> None:
    """Older records have findings, and no numbers for them."""
    live, pending = state.live, state.publication
    for result in (live and live.result, live and live.setback, pending and pending.result):
        if result:
            take_in(job, state, result)


def answerable(state: PullState) -> dict[int, RunWarning]:
    """By number: the live review's findings, and those whose answer can still be changed."""
    results = (state.live.result, state.live.setback) if state.live else ()
    shown = [finding for result in results if result for finding in questions_of(result)]
    latest = {
        state.finding_numbers[identity(finding)]: finding
        for finding in (*(answer.finding for answer in state.answers), *shown)
    }
    return {number: finding for number, finding in latest.items() if finding.state != "fixed"}


def note_answer(job: PullJob, state: PullState, answer: Answer) -> None:
    name = identity(answer.finding)
    before = {identity(each.finding): each for each in state.answers}
    if name not in before or before[name].verdict != answer.verdict:
        _count(job, answer.verdict, state.finding_numbers[name])
    state.answers, state.has_new_answers = list((before | {name: answer}).values()), True
    if live := state.live:
        setback = live.setback and _as_answered(live.setback, state)
        results = {"result": _as_answered(live.result, state), "setback": setback}
        state.live = live.model_copy(update=results)


def intended_numbers(state: PullState) -> tuple[int, ...]:
    meant = (answer.finding for answer in state.answers if answer.verdict == "intended")
    return tuple(sorted(state.finding_numbers[identity(finding)] for finding in meant))


def _as_answered(result: RunResult, state: PullState) -> RunResult:
    """An answer may have come while the run was under way."""
    verdicts = {identity(answer.finding): answer.verdict for answer in state.answers}
    warnings = []
    for warning in result.warnings:
        verdict = verdicts.get(identity(warning)) if warning.kind in QUESTIONS else None
        if verdict == "bug" and warning.state == "open":
            warnings.append(warning.model_copy(update={"state": "confirmed"}))
        elif verdict != "intended":
            warnings.append(warning)
    return result.model_copy(update={"warnings": tuple(warnings)})


def _count(job: PullJob, fate: FindingFate, number: int) -> None:
    job.store.usage.count_finding(job.repository.key, fate, f"{job.key}:{number}")
