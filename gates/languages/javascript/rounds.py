"""Many trials in one process: their planted bugs are compiled in together, each behind a switch.

See probe/rounds.cjs. A trial whose result cannot be trusted this way gets a process of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

from gates.contract.trials import Status, Trial, file_of
from gates.languages.javascript import instrument
from gates.languages.javascript.events import Events
from gates.languages.javascript.launcher import Launch
from gates.languages.javascript.switches import entry_mark, switchable_in, switches
from gates.languages.javascript.trial import Part, TrialRun

_RUNNERS = ("jest", "vitest")
# With less work than this, a second process costs more than it saves.
_SECONDS_WORTH_SHARING = 8


def first_parts(runs: Sequence[TrialRun]) -> list[Part]:
    """For the trials of one session."""
    shared = [run for run in runs if _can_share(run)]
    if len(shared) < 2:
        shared = []
    is_long = sum(run.trial.expected_seconds for run in shared) > _SECONDS_WORTH_SHARING
    groups = [shared[::2], shared[1::2]] if is_long else [shared]
    alone = (
        part for run in runs if all(run is not each for each in shared) for part in run.start()
    )
    return [*(_part(group) for group in groups if group), *alone]


def _can_share(run: TrialRun) -> bool:
    trial, mutant = run.trial, run.trial.mutant
    if run.launcher.script.runner not in _RUNNERS or not trial.tests or run.session.on_base:
        return False
    if trial.apart or trial.cover or trial.observe or trial.distortion:
        return False
    if mutant is None:
        return bool(trial.random_seed)
    return switchable_in(run.read(mutant.path) or b"", mutant) is not None


def _part(runs: Sequence[TrialRun]) -> Part:
    return lambda: _run(runs)


def _run(runs: Sequence[TrialRun]) -> list[Part]:
    events = runs[0].launcher.launch(_launch(runs)) if runs[0].seconds_left > 0 else Events()
    undecided = [
        (number, run)
        for number, run in enumerate(runs)
        if number in events.unsure or not _take(run, number, events)
    ]
    if events.trying is None:
        return [part for _, run in undecided for part in run.start()]
    # That bug ended the process, or never returned. The others have not had their turn.
    suspect = {events.trying, *events.unsure}
    alone = [part for number, run in undecided if number in suspect for part in run.start()]
    return [*first_parts([run for number, run in undecided if number not in suspect]), *alone]


def _take(run: TrialRun, number: int, events: Events) -> bool:
    """False, with nothing taken, if the trial has not got all its results."""
    cases, asked = events.rounds.get(number, []), set(run.trial.tests or ())
    ran = {name for case in cases for name in (case.id, case.test)}
    found = {case for case in events.found if asked & {case, case.rpartition("#")[0]}}
    is_stopped = run.trial.stop_at_failure and any(c.status is not Status.PASSED for c in cases)
    if is_stopped or ran >= asked | found:
        run.cases = {case.id: case for case in cases}
    return bool(run.cases)


def _launch(runs: Sequence[TrialRun]) -> Launch:
    first, trials = runs[0], [run.trial for run in runs]
    tests = tuple(dict.fromkeys(test for trial in trials for test in trial.tests or ()))
    together = Trial(
        tests,
        seconds_per_test=max(trial.seconds_per_test for trial in trials),
        budget_seconds=sum(trial.budget_seconds or trial.seconds_per_test for trial in trials),
    )
    run = TrialRun(first.launcher, first.session, together, first.support)
    launch = run.launch_of(list(dict.fromkeys(map(file_of, tests))), tests)
    bugs = {number: trial.mutant for number, trial in enumerate(trials, 1) if trial.mutant}
    sources = {}
    for path in run.sources:
        content, own = (
            run.read(path) or b"",
            {n: bug for n, bug in bugs.items() if bug.path == path},
        )
        sources[path] = instrument.covered_source(content, path, switches(content, path, own))
    rounds: list[dict[str, object]] = []
    for number, trial in enumerate(trials, 1):
        seed = f"{run.session.conditions.hash_seed}:{trial.random_seed}"
        rounds.append({"tests": trial.tests, "seed": seed, "stop": trial.stop_at_failure})
        bug = trial.mutant
        if bug and (body := switchable_in(run.read(bug.path) or b"", bug)):
            rounds[-1] |= {"bug": number, "path": bug.path, "line": entry_mark(body)}
    plan = {**launch.plan, "rounds": rounds, "wrongOnPurpose": bool(bugs)}
    return replace(launch, overlay={**launch.overlay, **sources}, plan=plan)
