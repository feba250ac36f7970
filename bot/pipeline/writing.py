"""The step that gets candidate tests for each package, and puts them through the gates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from bot.generate.contract import Assignment, Generation, Judged
from bot.pipeline.context import Context
from bot.pipeline.entries import describe
from bot.pipeline.findings import open_among, recall, settle
from bot.pipeline.pool import Pool
from bot.pipeline.preparing import Measurement
from bot.pipeline.reading import ScopedChange
from bot.pipeline.recorded import RecordedCandidates, keep_candidates
from bot.pipeline.schedule import Schedule
from bot.values.proposal import OfferedTest
from bot.values.results import MOST_FINDINGS, RunWarning, WarningKind
from gates.errors import ExplainedError
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Verdict
from gates.sandbox.threads import command_threads

# Hands candidates to a package's pool. It is told the package's number.
CandidateSource = Callable[[int, Pool], Generation]


@dataclass(frozen=True)
class PackageCandidates:
    measured: MeasuredPackage
    judged: tuple[Judged, ...]
    generation: Generation
    cuts: tuple[str, ...] = ()

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for judged in self.judged for verdict in judged.verdicts]

    def origin(self, verdict: Verdict) -> Judged:
        """The candidate that a test came in."""
        return next(judged for judged in self.judged if judged.file.path == verdict.file)


@dataclass(frozen=True)
class Candidates:
    packages: tuple[PackageCandidates, ...] = ()


def write(context: Context, scoped: ScopedChange, measurement: Measurement) -> Candidates:
    """The tests offered before are judged first. After a mere rebase, that is all."""
    request = context.request
    is_same_change = request.earlier_change == scoped.digest
    pools: list[Pool] = []
    shown: list[RunWarning] = []

    def generated(pool: Pool, raised: tuple[RunWarning, ...]) -> Generation:
        # Those that an answer asked for are made afresh, since an answer can be changed.
        earlier = _judge_earlier(pool, (test for test in request.earlier if not test.asked_for))
        still_hold = all(verdict.accepted for judged in earlier for verdict in judged.verdicts)
        is_same = is_same_change and not request.guidance
        if still_hold and is_same and _earlier_run_stands(context, pool):
            return _as_before(context)
        try:
            return _generate(context, pool, raised)
        except ExplainedError as error:
            if not any(each.accepted() for each in pools):
                raise
            # The tests that are proven already are still offered.
            return replace(_as_before(context) if is_same else Generation(), setbacks=(error,))

    def source(number: int, pool: Pool) -> Generation:
        pools.append(pool)
        earlier = recall(pool, is_same_change=is_same_change)
        pool.judge(earlier.tests, asked_for=True)
        generation = generated(pool, earlier.raised)
        generation = settle(pool, earlier, generation, MOST_FINDINGS - open_among(shown))
        shown.extend(generation.warnings)
        return generation

    return collect(context, measurement, source)


def take_earlier(context: Context, measurement: Measurement) -> Candidates:
    """Only the tests offered before, with no generator."""
    earlier = context.request.earlier

    def source(number: int, pool: Pool) -> Generation:
        pool.ask_for(test.fingerprint for test in earlier if test.asked_for)
        _judge_earlier(pool, earlier)
        return Generation()

    return collect(context, measurement, source)


def collect(context: Context, measurement: Measurement, source: CandidateSource) -> Candidates:
    packages: list[PackageCandidates] = []
    for number, measured in enumerate(measurement.packages):
        share = context.deadline.share(1 / (len(measurement.packages) - number))
        # The earlier packages' final proofs are still to come, too.
        owed = sum(Schedule(share, each.measured.baseline).proof_seconds() for each in packages)
        schedule = Schedule(min(share, context.deadline.earlier_by(owed)), measured.baseline)
        pool, generation = Pool(context, measured, schedule), Generation()
        try:
            generation = source(number, pool)
        finally:
            kept = RecordedCandidates(
                batches=tuple(pool.batches),
                withheld={**generation.withheld},
                asked_for=pool.measured.asked_for,
            )
            keep_candidates(context.recorder, number, kept)
        packages.append(
            PackageCandidates(pool.measured, tuple(pool.judged), generation, tuple(pool.cuts))
        )
    return Candidates(tuple(packages))


def _judge_earlier(pool: Pool, earlier: Iterable[OfferedTest]) -> list[Judged]:
    sources = {file.path for file in pool.measured.package.sources}
    return pool.judge([test.alone for test in earlier if test.alone.target in sources])


def _earlier_run_stands(context: Context, pool: Pool) -> bool:
    """Not if it was cut short, or if tests that it counted on have left the branch since."""
    earlier = context.request.earlier_result
    if earlier is None:
        return bool(context.request.earlier)
    known = "\n".join(w.text for w in earlier.warnings if w.kind is WarningKind.UNGUARDED)
    is_whole = not earlier.partial and not earlier.retry_after
    return is_whole and all(describe(mutant) in known for mutant in pool.still_unguarded())


def _as_before(context: Context) -> Generation:
    earlier = context.request.earlier_result
    if earlier is None:
        return Generation()
    context.recorder.generated(earlier.generator, context.recorder.cost)
    return Generation(checklist=earlier.checklist)


def _generate(context: Context, pool: Pool, raised: tuple[RunWarning, ...]) -> Generation:
    generator = context.generator
    request = context.request.model_copy(update={"config": context.config})
    package, baseline = pool.measured.package, pool.measured.baseline
    try:
        with context.recorder.step("generate", mostly_waits=True), command_threads(1) as beside:
            # The cores are free while the model thinks.
            for path in package.writer.nearest_tests(package.sources[0].path)[:1]:
                beside.submit(package.toolchain.warm_up_linters, path)
            context.progress(f"Writing candidates ({generator.name})")
            until = pool.schedule.for_writing
            return generator.generate(
                Assignment(
                    request,
                    package,
                    baseline,
                    pool.judge,
                    pool.still_unguarded,
                    until,
                    pool.accepted,
                    raised,
                )
            )
    finally:
        context.recorder.generated(generator.name, generator.cost)
