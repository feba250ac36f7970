"""Two steps: install each changed package, and measure what its existing tests already do.

A package that cannot be set up is left out, so that it does not cost the others their tests.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.pipeline.context import Context
from bot.pipeline.mapping import current_map
from bot.pipeline.options import learned_lines, options_for
from bot.pipeline.reading import ScopedChange
from bot.pipeline.recorded import keep_baseline
from bot.pipeline.sandbox import cache_folder
from bot.settings.repository import CONFIG_FILE
from gates.baseline.measure import measure_baseline
from gates.baseline.memory import Memory, memory_of
from gates.baseline.package import InstalledPackage
from gates.baseline.related import guided
from gates.baseline.result import Baseline
from gates.baseline.scope import ChangedPackage, edits_to_tests
from gates.contract.language import Project
from gates.errors import SetupError
from gates.judge.evidence import MeasuredPackage
from gates.sandbox.cache import Cache, Reach


@dataclass(frozen=True)
class LeftOut:
    package: ChangedPackage | InstalledPackage
    error: SetupError


@dataclass(frozen=True)
class Installation:
    packages: tuple[InstalledPackage, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measurement:
    packages: tuple[MeasuredPackage, ...] = ()
    left_out: tuple[LeftOut, ...] = ()  # by this step or the one before


def describe(package: ChangedPackage | InstalledPackage) -> str:
    return f"The {package.language.name} code in `{package.folder}`"


def install(context: Context, scoped: ScopedChange) -> Installation:
    packages, left_out = [], []
    for changed in scoped.scope.packages:
        try:
            packages.append(install_package(context, scoped, changed))
        except SetupError as error:
            left_out.append(LeftOut(changed, error))
    return Installation(tuple(packages), tuple(left_out), learned_notices(context, packages))


def learned_notices(context: Context, packages: Sequence[InstalledPackage]) -> tuple[str, ...]:
    notices = []
    for package in packages:
        if lines := learned_lines(context, package.workspace, package.folder).strip():
            heading = [] if package.folder == "." else [f'[packages."{package.folder}"]']
            quoted = ", ".join(
                f"`{line.replace('`', chr(39))}`" for line in [*heading, *lines.splitlines()]
            )
            notices.append(
                "The tests run only with config that Testwright worked out on the default branch. "
                f"To keep it, read these lines and add them to `{CONFIG_FILE}`: {quoted}"
            )
    return tuple(notices)


def install_package(
    context: Context, scoped: ScopedChange, changed: ChangedPackage
) -> InstalledPackage:
    recorder, workspace = context.recorder, scoped.workspace
    with recorder.step("environment"):
        place = "" if changed.folder == "." else f" in {changed.folder}"
        context.progress(f"Preparing the {changed.language.name} test environment{place}")
        options = options_for(context, workspace, changed.folder)
        cache = cache_folder(context.settings).resolve()
        workspace.write_tree()
        tools = changed.language.set_up(
            Project(workspace, changed.sources, options, context.sandbox, cache, scoped.scope.base)
        )
    recorder.note(tools={**recorder.table("tools"), **tools.toolchain.versions})
    key = [
        changed.language.name,
        changed.folder,
        options.model_dump(),
        dict(tools.toolchain.versions),
    ]
    with Cache(cache, workspace).writable("earlier-runs", key, Reach.PULL_REQUEST) as folder:
        memory = memory_of(scoped.change, changed.sources, changed.language.syntax, folder)
    # A developer's own environment can change without any file showing it.
    return InstalledPackage(
        workspace,
        changed.language,
        tools,
        changed.sources,
        scoped.scope.base,
        changed.data,
        context.limits,
        Memory() if options.use_environment else memory,
        edits_to_tests(scoped.change),
    )


def measure(
    context: Context,
    installation: Installation,
    known: Callable[[int], Baseline | None] = lambda number: None,
) -> Measurement:
    """A baseline that is `known` by its number is not measured again."""
    packages: list[MeasuredPackage] = []
    left_out = list(installation.left_out)
    for done, package in enumerate(installation.packages):
        number = len(packages)
        # Packages share the time, and one that is quick leaves its rest to the others.
        waiting = len(installation.packages) - done
        share = replace(package.limits, deadline=context.deadline.share(1 / waiting))
        try:
            packages.append(
                measure_package(
                    context, replace(package, limits=share), number, known=known(number)
                )
            )
        except SetupError as error:
            left_out.append(LeftOut(package, error))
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
