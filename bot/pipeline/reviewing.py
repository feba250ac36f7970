"""Reviewing a change: set up, measure, generate, judge, select, prove."""

from collections.abc import Sequence
from functools import cache

from bot.generate.contract import Assignment, Generation, Generator
from bot.pipeline.entries import notice
from bot.pipeline.pool import Pool
from bot.pipeline.proposing import Offer, as_proposal, choose_and_prove
from bot.pipeline.replay import RecordedCandidates, Replay
from bot.pipeline.run import Conclusion, Run
from bot.values.proposal import Candidate, OfferedTest
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, WarningKind
from gates.baseline.measure import check_suite
from gates.baseline.scope import ChangedPackage, sample_packages
from gates.errors import SetupError
from gates.judge.evidence import MeasuredPackage

FINDINGS = (WarningKind.POSSIBLE_BUG, WarningKind.BEHAVIOR_CHANGE)


def review(request: Request, resources: Resources, *, replay: Replay | None = None) -> RunResult:
    return Run(request, resources, replay).carry_out(_review)


def prove_again(request: Request, tests: Sequence[OfferedTest], resources: Resources) -> RunResult:
    """A proposal of exactly these tests, if every one still holds on the request's head."""
    wanted = request.model_copy(update={"earlier": tuple(tests), "declined": frozenset()})
    return Run(wanted, resources).carry_out(_prove_again)


def check_setup(request: Request, resources: Resources) -> RunResult:
    """Whether the repository's tests can run, with or without a change. Nothing is generated."""
    return Run(request, resources).carry_out(_check_setup)


def _review(run: Run) -> Conclusion:
    if not run.scope.packages:
        return run.nothing_to_do()
    if run.replay and run.replay.ends_before("environment"):
        return _stopped(run.replay)
    _prepare(run)
    if run.replay and run.replay.ends_before("generate"):
        return _stopped(run.replay)
    offer = Offer()
    generator = cache(lambda: _make_generator(run))
    for number, measured in enumerate(run.benches):
        pool = Pool(run, measured)
        generation = Generation()
        try:
            if run.replay and (recorded := run.replay.candidates(number)):
                for batch in recorded.batches:
                    pool.judge(batch)
                generation = Generation(withheld=recorded.withheld)
            elif not _earlier_run_stands(run, pool):
                generation = _generate(run, pool, generator())
        finally:
            kept = RecordedCandidates(batches=tuple(pool.batches), withheld={**generation.withheld})
            run.recorder.keep(f"candidates-{number}.json", kept.model_dump_json().encode())
        choose_and_prove(run, pool, generation, offer)
    if run.replay and run.replay.ends_before("proof"):
        return _stopped(run.replay)
    return _conclude(run, offer)


def _stopped(replay: Replay) -> Conclusion:
    return Outcome.SKIPPED, f"The step `{replay.step}` finished, and the replay stopped there."


def _prepare(run: Run) -> None:
    """One package that cannot be set up does not cost the others their tests."""
    errors: list[SetupError] = []
    for changed in run.scope.packages:
        try:
            package = run.set_up(changed)
            if not (run.replay and run.replay.ends_before("baseline")):
                run.measure(package)
        except SetupError as error:
            errors.append(error)
            if len(errors) == len(run.scope.packages):
                raise errors[0] from None
            run.warnings.append(notice(f"{_name(changed)} got no tests. {error}"))
    run.setup_error = errors[0] if errors else None


def _name(changed: ChangedPackage) -> str:
    return f"The {changed.language.name} code in `{changed.folder}`"


def _make_generator(run: Run) -> Generator:
    from bot.generate.registry import make_generator  # slow to import, and `gate` never needs it

    generator = make_generator(run.request.generator, run.resources)
    run.generator, run.cost = generator.name, lambda: generator.cost
    return generator


def _earlier_candidates(run: Run, measured: MeasuredPackage) -> list[Candidate]:
    sources = {file.path for file in measured.package.sources}
    return [test.alone for test in run.request.earlier if test.alone.target in sources]


def _earlier_run_stands(run: Run, pool: Pool) -> bool:
    """Gates the tests offered before. If the edits are the same, as after a rebase, that is all."""
    request = run.request
    judged = pool.judge(_earlier_candidates(run, pool.measured))
    run_sessions = all(verdict.accepted for candidate in judged for verdict in candidate.verdicts)
    if not run_sessions or request.guidance or request.earlier_change != run.facts["digest"]:
        return False
    if earlier := request.earlier_result:
        run.generator, run.checklist = earlier.generator, list(earlier.checklist)
        run.warnings += (warning for warning in earlier.warnings if warning.kind in FINDINGS)
    return True


def _generate(run: Run, pool: Pool, generator: Generator) -> Generation:
    with run.recorder.step("generate"):
        run.progress(f"Writing candidates ({generator.name})")
        request = run.request.model_copy(update={"config": run.config})
        measured = pool.measured
        generation = generator.generate(
            Assignment(
                request, measured.package, measured.baseline, pool.judge, pool.still_unguarded
            )
        )
    run.warnings += generation.warnings
    run.checklist += generation.checklist
    return generation


def _conclude(run: Run, offer: Offer) -> Conclusion:
    if offer.tests:
        run.proposal = as_proposal(run, offer)
        count = len(offer.tests)
        return Outcome.PROPOSED, f"{count} {'test' if count == 1 else 'tests'} passed every gate."
    if run.setup_error:
        run.recorder.current_step = "environment"
        raise run.setup_error
    run.require_a_verdict()
    if all(measured.baseline.guards_everything for measured in run.benches):
        return Outcome.ALREADY_TESTED, "The existing tests catch every bug planted in this change."
    if run.tests:
        return Outcome.ALL_REJECTED, f"None of the {len(run.tests)} tests tried earned a place."
    return (
        Outcome.ALL_REJECTED,
        f"The {run.generator or 'chosen'} generator found no test worth trying.",
    )


def _prove_again(run: Run) -> Conclusion:
    _prepare(run)
    offer = Offer()
    for measured in run.benches:
        pool = Pool(run, measured)
        pool.judge(_earlier_candidates(run, measured))
        choose_and_prove(run, pool, Generation(), offer, keep_all=True)
    if len(offer.tests) == len(run.request.earlier):
        return _conclude(run, offer)
    lost = next((test for test in run.tests if not test.accepted), None)
    why = f"`{lost.name}` no longer holds. {lost.reason}" if lost else ""
    return (
        Outcome.ALL_REJECTED,
        why or "The change no longer touches the code that a test is about.",
    )


def _check_setup(run: Run) -> Conclusion:
    packages = run.scope.packages or sample_packages(run.workspace)
    if not packages:
        return Outcome.UNSUPPORTED, "The repository holds no code for which tests can be written."
    said = []
    for changed in packages:
        package = run.set_up(changed)
        with run.recorder.step("baseline"):
            run.progress("Running the existing tests")
            passed, failed = check_suite(package)
        said.append(f"{_name(changed)}: {passed} tests pass, {failed} fail.")
        run.warnings += map(notice, package.toolchain.notices)
    return Outcome.NOTHING_TO_TEST, " ".join(said)
