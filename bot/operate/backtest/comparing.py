"""Reviews one merged change, and sets its authors' tests against the same planted bugs."""

from collections.abc import Sequence

from bot.operate.backtest.changes import HiddenChange
from bot.pipeline.context import Context
from bot.pipeline.proposing import Assessment, propose
from bot.pipeline.reading import ScopedChange
from bot.pipeline.result import carry_out
from bot.pipeline.reviewing import Steps, review_steps
from bot.pipeline.writing import Candidates
from bot.report.findings import findings_of
from bot.runs.folder import save_local
from bot.runs.record import make_record
from bot.values.request import Request, Resources
from bot.values.results import Cost, Outcome, RunWarning
from gates.baseline.on_head import covering_trial
from gates.baseline.planting import fate_of, may_notice, mutant_trial
from gates.contract.mutants import Fate
from gates.contract.trials import Session, Status
from gates.deadline import Deadline
from gates.judge.evidence import MeasuredPackage
from gates.values import Frozen, Overlay, TestFile

_SECONDS_FOR_THEIR_TESTS = 300
_COMPARING = "authors"


class Comparison(Frozen):
    commit: str
    title: str
    run_id: str
    outcome: Outcome
    reason: str
    seconds: float  # of the review alone
    cost: Cost
    findings: tuple[RunWarning, ...]
    tests: tuple[str, ...]  # those offered
    missed_before: int  # planted bugs that the tests miss without the authors' new ones
    caught_by_ours: int
    caught_by_authors: int | None  # None if none of their tests could be run


def compare(
    commit: str, change: HiddenChange, request: Request, resources: Resources
) -> Comparison:
    title, _, description = change.message.partition("\n")
    facts = {"repo": change.repo, "base": change.base, "head": change.head, "title": title}
    request = request.model_copy(update={**facts, "description": description.strip()})
    by_authors: list[int | None] = []

    def propose_and_compare(
        context: Context, scoped: ScopedChange, candidates: Candidates
    ) -> Assessment:
        assessment = propose(context, scoped, candidates)
        # The review is over, and its deadline with it.
        with context.recorder.step(_COMPARING), context.sandbox.until(Deadline()):
            context.progress("Running the authors' tests against the same planted bugs")
            by_authors.extend(_caught(each.measured, change.tests) for each in candidates.packages)
        return assessment

    context = Context(request, resources)
    result = carry_out(context, review_steps(context, Steps(propose=propose_and_compare)))
    record = make_record(result, resources.recorder, resources.settings)
    save_local(record, resources.settings)
    result, known = record.result, [count for count in by_authors if count is not None]
    return Comparison(
        commit=commit,
        title=title,
        run_id=result.run_id,
        outcome=result.outcome,
        reason=result.reason,
        seconds=round(sum(s for step, s in result.seconds.items() if step != _COMPARING), 1),
        cost=result.cost,
        findings=tuple(findings_of(result)),
        tests=tuple(f"{test.file}::{test.name}" for test in result.tests if test.offered),
        missed_before=result.mutants.missed_by_suite,
        caught_by_ours=result.mutants.caught,
        caught_by_authors=sum(known) if known else None,
    )


def _caught(measured: MeasuredPackage, theirs: Overlay) -> int | None:
    package = measured.package
    files = _with_tests(measured, theirs)
    if not files or not measured.baseline.unguarded:
        return 0
    first = covering_trial(package.limits, _SECONDS_FOR_THEIR_TESTS)
    (report,) = package.toolchain.run([Session((*files,), (first,), theirs, watch=package.watch)])
    green = [case for case in report.trials[0].cases if case.status is Status.PASSED]
    if not green:
        return None
    trials = tuple(
        mutant_trial(mutant, able, stop=True)
        for mutant in measured.baseline.unguarded
        if (able := [case for case in green if may_notice(mutant, case, report.import_lines)])
    )
    (report,) = package.toolchain.run([Session((*files,), trials, theirs, watch=package.watch)])
    return sum(fate is Fate.KILLED for fate in map(fate_of, trials, report.trials))


def _with_tests(measured: MeasuredPackage, theirs: Overlay) -> Sequence[str]:
    package = measured.package
    return [
        path
        for path, content in theirs.items()
        if content and package.syntax.role(path) and not path.endswith(".snap")
        if package.language.package_of(package.workspace, path) == package.folder
        if package.syntax.inspect(TestFile(path=path, content=content)).tests
    ]
