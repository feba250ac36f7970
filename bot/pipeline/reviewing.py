"""The main path: from a change to a suggested commit. Each step returns a frozen value."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from bot.pipeline.comparing import compare_tests
from bot.pipeline.context import Context
from bot.pipeline.learned_config import learn_config
from bot.pipeline.overlapping import compare_update_and_write
from bot.pipeline.preparing import (
    Installation,
    Measurement,
    install,
    measure,
)
from bot.pipeline.proposing import Assessment, propose
from bot.pipeline.reading import ScopedChange, read_change
from bot.pipeline.result import (
    Conclusion,
    StepValue,
    carry_out,
    conclude_from,
    nothing_to_test,
    nothing_was_judged,
)
from bot.pipeline.updating import take_updates
from bot.pipeline.writing import Candidates, take_earlier, write
from bot.values.proposal import OfferedTest
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult
from bot.values.updates import TestUpdate
from gates.sandbox.output import remove_folder


@dataclass(frozen=True)
class Steps:
    """The steps for which a caller, such as a replay, may put others."""

    measure: Callable[[Context, Installation], Measurement] = measure
    write: Callable[[Context, ScopedChange, Measurement], Candidates] = write
    propose: Callable[[Context, ScopedChange, Candidates], Assessment] = propose


def review(request: Request, resources: Resources) -> RunResult:
    context = Context(request, resources)
    return carry_out(context, review_steps(context, Steps()))


def review_steps(context: Context, steps: Steps) -> Iterator[StepValue]:
    yield (scoped := read_change(context))
    if not scoped.scope.packages:
        yield compare_tests(context, scoped, Measurement(), is_main=True)
        yield nothing_to_test(context, scoped)
        return
    context.expect_generator()
    measurement = yield from _prepare(context, scoped, steps, may_learn=True)
    writing = partial(steps.write, context, scoped, measurement)
    candidates = yield from compare_update_and_write(context, scoped, measurement, writing)
    yield candidates
    yield (assessment := steps.propose(context, scoped, candidates))
    yield _conclude(context, measurement, assessment)


def _prepare(
    context: Context, scoped: ScopedChange, steps: Steps, *, may_learn: bool
) -> Generator[StepValue, None, Measurement]:
    """Raises the first package's SetupError if none can be tested."""
    yield (installation := install(context, scoped))
    measurement = steps.measure(context, installation)
    failing = [each.package.folder for each in measurement.left_out if may_learn]
    if [folder for folder in failing if learn_config(context, scoped, folder)]:
        remove_folder(scoped.workspace.tree)  # The failed install may have written to it.
        return (yield from _prepare(context, scoped, steps, may_learn=False))
    yield measurement
    if measurement.left_out and not measurement.packages:
        raise measurement.left_out[0].error
    return measurement


def _conclude(context: Context, measurement: Measurement, assessment: Assessment) -> Conclusion:
    if assessment.proposal:
        count = len(assessment.proposal.tests)
        reason = f"{count} {'test' if count == 1 else 'tests'} passed every gate."
        return Conclusion(Outcome.PROPOSED, reason)
    if measurement.left_out:
        return conclude_from(measurement.left_out[0].error, context)
    if failure := nothing_was_judged(assessment):
        return failure
    if all(measured.baseline.guards_everything for measured in measurement.packages):
        reason = "The existing tests catch every bug planted in this change."
        return Conclusion(Outcome.ALREADY_TESTED, reason)
    if assessment.tests:
        reason = f"None of the {len(assessment.tests)} tests tried earned a place."
    else:
        generator = context.recorder.generator or "chosen"
        reason = f"The {generator} generator found no test worth trying."
    return Conclusion(Outcome.ALL_REJECTED, reason)


def prove_again(request: Request, tests: Sequence[OfferedTest], resources: Resources) -> RunResult:
    """A proposal of exactly these tests, if every one still holds on the request's head."""
    wanted = request.model_copy(update={"earlier": tuple(tests), "declined": frozenset()})
    context = Context(wanted, resources)
    return carry_out(context, _prove_again_steps(context))


def _prove_again_steps(context: Context) -> Iterator[StepValue]:
    yield (scoped := read_change(context))
    measurement = yield from _prepare(context, scoped, Steps(), may_learn=False)
    yield (candidates := take_earlier(context, measurement))
    yield (assessment := propose(context, scoped, candidates, keep_all=True))
    if sum(test.offered for test in assessment.tests) == len(context.request.earlier):
        yield _conclude(context, measurement, assessment)
    elif lost := next((test for test in assessment.tests if not test.accepted), None):
        yield Conclusion(Outcome.ALL_REJECTED, f"`{lost.name}` no longer holds. {lost.reason}")
    else:
        reason = "The change no longer touches the code that a test is about."
        yield Conclusion(Outcome.ALL_REJECTED, reason)


def prove_updates_again(
    request: Request, updates: Sequence[TestUpdate], resources: Resources
) -> RunResult:
    """An `update_proposal` of exactly these edits, if all still hold on the request's head."""
    context = Context(request, resources)
    return carry_out(context, _prove_updates_steps(context, updates))


def _prove_updates_steps(context: Context, wanted: Sequence[TestUpdate]) -> Iterator[StepValue]:
    yield (scoped := read_change(context))
    measurement = yield from _prepare(context, scoped, Steps(), may_learn=False)
    found = take_updates(context, scoped, measurement, wanted)
    lost = [update for update in wanted if update not in found.updates]
    if wanted and not lost:
        yield found
        yield Conclusion(Outcome.PROPOSED, "Every update still holds.")
    elif measurement.left_out:
        yield conclude_from(measurement.left_out[0].error, context)
    else:
        name = f"`{lost[0].name}`" if lost else "any test"
        why = next(iter(found.refused.values()), "It has been edited since, or no longer fails.")
        yield Conclusion(Outcome.ALL_REJECTED, f"The update of {name} no longer holds. {why}")
