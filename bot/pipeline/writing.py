"""The step that gets candidate tests for each package, and puts them through the gates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from bot.generate.contract import Assignment, Generation, Generator, Judged
from bot.pipeline.context import Context
from bot.pipeline.pool import Pool
from bot.pipeline.preparing import Measurement
from bot.pipeline.reading import ScopedChange
from bot.pipeline.recorded import RecordedCandidates, keep_candidates
from bot.values.results import WarningKind
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Verdict

FINDINGS = (WarningKind.POSSIBLE_BUG, WarningKind.BEHAVIOR_CHANGE)

# Hands candidates to a package's pool. It is told the package's number.
CandidateSource = Callable[[int, Pool], Generation]


@dataclass(frozen=True)
class PackageCandidates:
    measured: MeasuredPackage
    judged: tuple[Judged, ...]
    generation: Generation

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
    generator = cache(lambda: _make_generator(context))

    def source(number: int, pool: Pool) -> Generation:
        still_hold = all(v.accepted for judged in _judge_earlier(pool) for v in judged.verdicts)
        if still_hold and not request.guidance and request.earlier_change == scoped.digest:
            return _as_before(context)
        return _generate(context, pool, generator())

    return collect(context, measurement, source)


def take_earlier(context: Context, measurement: Measurement) -> Candidates:
    """Only the tests offered before, with no generator."""

    def source(number: int, pool: Pool) -> Generation:
        _judge_earlier(pool)
        return Generation()

    return collect(context, measurement, source)


def collect(context: Context, measurement: Measurement, source: CandidateSource) -> Candidates:
    packages = []
    for number, measured in enumerate(measurement.packages):
        pool, generation = Pool(context, measured), Generation()
        try:
            generation = source(number, pool)
        finally:
            kept = RecordedCandidates(batches=tuple(pool.batches), withheld={**generation.withheld})
            keep_candidates(context.recorder, number, kept)
        packages.append(PackageCandidates(measured, tuple(pool.judged), generation))
    return Candidates(tuple(packages))


def _judge_earlier(pool: Pool) -> list[Judged]:
    sources = {file.path for file in pool.measured.package.sources}
    earlier = pool.context.request.earlier
    return pool.judge([test.alone for test in earlier if test.alone.target in sources])


def _as_before(context: Context) -> Generation:
    earlier = context.request.earlier_result
    if earlier is None:
        return Generation()
    context.recorder.generated(earlier.generator, context.recorder.cost)
    findings = tuple(warning for warning in earlier.warnings if warning.kind in FINDINGS)
    return Generation(warnings=findings, checklist=earlier.checklist)


def _make_generator(context: Context) -> Generator:
    from bot.generate.registry import make_generator  # slow to import, and `gate` never needs it

    return make_generator(context.request.generator, context.resources)


def _generate(context: Context, pool: Pool, generator: Generator) -> Generation:
    request = context.request.model_copy(update={"config": context.config})
    package, baseline = pool.measured.package, pool.measured.baseline
    try:
        with context.recorder.step("generate"):
            context.progress(f"Writing candidates ({generator.name})")
            return generator.generate(
                Assignment(request, package, baseline, pool.judge, pool.still_unguarded)
            )
    finally:
        context.recorder.generated(generator.name, generator.cost)
