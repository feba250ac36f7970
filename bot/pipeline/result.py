"""Carries out a list of steps, and makes the run's result from the values that they returned."""

import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from bot.pipeline.comparing import Comparison
from bot.pipeline.context import Context
from bot.pipeline.entries import (
    baseline_warnings,
    count_mutants,
    notice,
    scope_notices,
    unguarded_warnings,
)
from bot.pipeline.preparing import Installation, Measurement, describe
from bot.pipeline.proposing import Assessment
from bot.pipeline.reading import ScopedChange
from bot.pipeline.sandbox import trim_cache
from bot.pipeline.updating import Updates
from bot.pipeline.writing import Candidates
from bot.values.results import Outcome, RunResult, RunWarning, StepFailure, WarningKind
from gates.errors import (
    DeadlineError,
    ExplainedError,
    LimitError,
    OutageError,
    SetupError,
    SpendingCapError,
)
from gates.judge.verdicts import Gate
from gates.sandbox.output import remove_folder


@dataclass(frozen=True)
class Conclusion:
    outcome: Outcome
    reason: str
    failure: StepFailure | None = None
    error: ExplainedError | None = None  # that ended the run


StepValue = (
    ScopedChange
    | Installation
    | Measurement
    | Comparison
    | Updates
    | Candidates
    | Assessment
    | Conclusion
)
Value = TypeVar("Value", bound=StepValue)


def carry_out(context: Context, steps: Iterable[StepValue]) -> RunResult:
    """The last value is a conclusion. If a step raises, the earlier ones are still reported."""
    recorder = context.recorder
    values: list[StepValue] = []
    try:
        recorder.keep("request.json", context.request.model_dump_json().encode())
        for value in steps:
            values.append(value)  # One by one, so that an exception loses none.
    except Exception as error:
        values.append(conclude_from(error, context))
    finally:
        ending = _last(values, Conclusion) or Conclusion(Outcome.SKIPPED, "The run was stopped.")
        if not (context.resources.keep_state and ending.outcome is Outcome.FAILED):
            remove_folder(context.folder)
        trim_cache(context.settings)
    recorder.event("finished", outcome=ending.outcome.value, reason=ending.reason)
    return _result(context, values, ending)


def conclude_from(error: Exception, context: Context) -> Conclusion:
    recorder = context.recorder
    step = recorder.interrupted.get(error, "proof")
    if isinstance(error, LimitError) and not isinstance(error, DeadlineError):
        return Conclusion(Outcome.SKIPPED, context.explain(error), error=error)
    if isinstance(error, SetupError):
        failure = StepFailure(step=step, output=error.output, config_line=error.config_line)
        return Conclusion(Outcome.FAILED, context.explain(error), failure)
    if isinstance(error, ExplainedError):
        return Conclusion(Outcome.FAILED, context.explain(error), StepFailure(step=step), error)
    recorder.event("crashed", step=step, traceback=traceback.format_exc())
    reason = f"Testwright itself crashed in the step `{step}` ({type(error).__name__}: {error})."
    return Conclusion(Outcome.FAILED, reason, StepFailure(step=step))


def nothing_to_test(context: Context, scoped: ScopedChange) -> Conclusion:
    """Why a change with no testable source gets no tests."""
    scope = scoped.scope
    if scope.unsupported:
        reason = (
            f"The change is in {', '.join(scope.unsupported)}, for which no tests can be written."
        )
        return Conclusion(Outcome.UNSUPPORTED, reason)
    if scope.excluded:
        return Conclusion(Outcome.SKIPPED, "Every changed source file is in `skip_paths`.")
    if scope.skipped:
        reason = "The only changed files that could hold code were skipped."
    elif scoped.change.files:
        reason = "The change alters no code that a test could run."
    else:
        reason = f"Nothing differs from `{context.request.base}`."
    return Conclusion(Outcome.NOTHING_TO_TEST, reason)


def nothing_was_judged(assessment: Assessment) -> Conclusion | None:
    """When no test could be run at all, nothing was rejected: the run failed."""
    tests = assessment.tests
    if not tests or any(test.gate is not Gate.COULD_NOT_RUN for test in tests):
        return None
    reason = f"No test could be judged. {tests[0].reason}"
    return Conclusion(Outcome.FAILED, reason, StepFailure(step="gates"))


def _last(values: Sequence[StepValue], kind: type[Value]) -> Value | None:
    return next((value for value in reversed(values) if isinstance(value, kind)), None)


def _result(context: Context, values: Sequence[StepValue], ending: Conclusion) -> RunResult:
    recorder = context.recorder
    scoped, commits = _last(values, ScopedChange), recorder.table("commits")
    measurement = _last(values, Measurement) or Measurement()
    candidates = _last(values, Candidates) or Candidates()
    assessment = _last(values, Assessment) or Assessment()
    cuts = [cut for measured in measurement.packages for cut in measured.baseline.cuts]
    cuts += [*(cut for package in candidates.packages for cut in package.cuts), *assessment.cuts]
    setbacks = [error for package in candidates.packages for error in package.generation.setbacks]
    updates = _last(values, Updates) or Updates()
    cuts += (_last(values, Comparison) or Comparison()).cuts
    setbacks += updates.setbacks
    errors = [*setbacks, *filter(None, [ending.error])]
    # What was cut comes first, since a review lists only so many notices.
    warnings = dict.fromkeys(map(notice, [*cuts, *map(context.explain, setbacks)]))
    warnings |= dict.fromkeys(w for value in values for w in _warnings(value, assessment))
    lost = {t.name for t in assessment.tests} - {t.name for t in assessment.tests if t.accepted}
    checklist = (
        item.model_copy(update={"tests": tuple(name for name in item.tests if name not in lost)})
        for package in candidates.packages
        for item in package.generation.checklist
    )
    baselines = [measured.baseline for measured in measurement.packages]
    return RunResult(
        run_id=recorder.run_id,
        outcome=ending.outcome,
        reason=ending.reason,
        base=str(commits.get("base", "")),
        head=str(commits.get("head", "")),
        change_digest=scoped.digest if scoped else "",
        generator=recorder.generator,
        tests=assessment.tests,
        warnings=tuple(sorted(warnings, key=lambda w: list(WarningKind).index(w.kind))),
        mutants=count_mutants(baselines, assessment.caught),
        seconds=recorder.seconds,
        cost=recorder.cost,
        checklist=tuple(dict.fromkeys(checklist)),
        failure=ending.failure,
        partial=bool(cuts or setbacks) or isinstance(ending.error, DeadlineError),
        retry_after=next(filter(None, map(_passing_cause, errors)), None),
        proposal=assessment.proposal if ending.outcome is Outcome.PROPOSED else None,
        updates=updates.updates,
        update_proposal=updates.proposal,
    )


def _passing_cause(error: ExplainedError) -> Literal["outage", "cap"] | None:
    if isinstance(error, OutageError):
        return "outage"
    return "cap" if isinstance(error, SpendingCapError) else None


def _warnings(value: StepValue, assessment: Assessment) -> Iterator[RunWarning]:
    match value:
        case ScopedChange():
            yield from scope_notices(value.scope)
        case Installation():
            yield from map(notice, value.notices)
            yield from (notice(text) for each in value.packages for text in each.toolchain.notices)
        case Measurement():
            # With no package left, the first one's error is the run's own reason.
            for each in value.left_out[0 if value.packages else 1 :]:
                yield notice(f"{describe(each.package)} got no tests. {each.error}")
            for baseline in (measured.baseline for measured in value.packages):
                yield from baseline_warnings(baseline)
                yield from unguarded_warnings(baseline, assessment.caught | assessment.hung)
        case Candidates():
            yield from (w for package in value.packages for w in package.generation.warnings)
        case Assessment() | Comparison() | Updates():
            yield from value.warnings
