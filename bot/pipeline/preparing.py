"""Two steps: install each changed package, and measure what its existing tests already do.

A package that cannot be set up is left out, so that it does not cost the others their tests.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from bot.pipeline.context import Context
from bot.pipeline.mapping import current_map
from bot.pipeline.reading import ScopedChange
from bot.pipeline.recorded import keep_baseline
from bot.pipeline.sandbox import cache_folder
from gates.baseline.measure import measure_baseline
from gates.baseline.package import InstalledPackage
from gates.baseline.related import guided
from gates.baseline.result import Baseline
from gates.baseline.scope import ChangedPackage
from gates.contract.language import Project
from gates.errors import SetupError
from gates.judge.evidence import MeasuredPackage


@dataclass(frozen=True)
class Installation:
    packages: tuple[InstalledPackage, ...] = ()
    left_out: tuple[tuple[str, SetupError], ...] = ()  # each package's description, and why


@dataclass(frozen=True)
class Measurement:
    packages: tuple[MeasuredPackage, ...] = ()
    left_out: tuple[tuple[str, SetupError], ...] = ()  # by this step or the one before


def describe(package: ChangedPackage | InstalledPackage) -> str:
    return f"The {package.language.name} code in `{package.folder}`"


def install(context: Context, scoped: ScopedChange) -> Installation:
    packages, left_out = [], []
    for changed in scoped.scope.packages:
        try:
            packages.append(install_package(context, scoped, changed))
        except SetupError as error:
            left_out.append((describe(changed), error))
    _require_one(packages, left_out)
    return Installation(tuple(packages), tuple(left_out))


def install_package(
    context: Context, scoped: ScopedChange, changed: ChangedPackage
) -> InstalledPackage:
    recorder, workspace = context.recorder, scoped.workspace
    with recorder.step("environment"):
        place = "" if changed.folder == "." else f" in {changed.folder}"
        context.progress(f"Preparing the {changed.language.name} test environment{place}")
        options = context.config.project_options(context.request.use_environment)
        cache = cache_folder(context.settings).resolve()
        tools = changed.language.set_up(
            Project(workspace, changed.sources, options, context.sandbox, cache, scoped.scope.base)
        )
    recorder.note(tools={**recorder.table("tools"), **tools.toolchain.versions})
    return InstalledPackage(
        workspace, changed.language, tools, changed.sources, scoped.scope.base, changed.data
    )


def measure(
    context: Context,
    installation: Installation,
    known: Callable[[int], Baseline | None] = lambda number: None,
) -> Measurement:
    """A baseline that is `known` by its number is not measured again."""
    packages: list[MeasuredPackage] = []
    left_out = list(installation.left_out)
    for package in installation.packages:
        number = len(packages)
        try:
            packages.append(measure_package(context, package, number, known=known(number)))
        except SetupError as error:
            left_out.append((describe(package), error))
    _require_one(packages, left_out)
    return Measurement(tuple(packages), tuple(left_out))


def measure_package(
    context: Context,
    package: InstalledPackage,
    number: int,
    *,
    without: Collection[str] = (),
    known: Baseline | None = None,
) -> MeasuredPackage:
    with context.recorder.step("baseline"):
        if (baseline := known) is None:
            test_map = current_map(context, package)
            context.progress("Running the existing tests, then against planted bugs")
            baseline = measure_baseline(package, without=without, test_map=test_map)
        keep_baseline(context.recorder, number, baseline)
        context.progress(
            f"Existing tests: {len(baseline.green)} passing, "
            f"{len(baseline.unguarded)} of {len(baseline.mutants)} planted bugs missed"
        )
    return MeasuredPackage(guided(package, baseline), baseline)


def _require_one(packages: Sequence[object], left_out: Sequence[tuple[str, SetupError]]) -> None:
    if left_out and not packages:
        raise left_out[0][1]
