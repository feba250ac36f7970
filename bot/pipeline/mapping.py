"""Brings a package's map from tests to code up to date, in a copy of the default branch.

No pull request's code runs there, so one map can serve them all.
"""

from concurrent.futures import wait
from dataclasses import replace

from bot.pipeline.context import Context
from bot.pipeline.options import options_for
from bot.pipeline.reading import copy_of
from bot.pipeline.sandbox import cache_folder
from gates.baseline.code_map import TestMap
from gates.baseline.on_head import covering_trial
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import untouched
from gates.contract.language import Project, Role
from gates.errors import DeadlineError, SetupError
from gates.repo.history import History
from gates.repo.workspace import DEFAULT_BRANCH
from gates.sandbox.cache import Cache, Reach
from gates.sandbox.output import remove_folder
from gates.sandbox.threads import command_threads

# With no more test files than this, running them all costs less than a second environment does.
FEW_FILES = 24
MEASURING_SECONDS = 120
# The map serves later runs too, so a run that is short of time leaves it to them.
MEASURING_SHARE = 0.25


def current_map(context: Context, package: InstalledPackage) -> TestMap:
    files = package.toolchain.test_files()
    if len(files) <= FEW_FILES:
        return TestMap()
    cache = Cache(cache_folder(context.settings), package.workspace)
    options = options_for(context, package.workspace, package.folder)
    key = [package.language.name, package.folder, options.model_dump()]
    with cache.writable("test-map", key, Reach.REPOSITORY) as folder:
        known = TestMap.read(folder)
        if not (stale := known.out_of_date(package.syntax, package.workspace, files)):
            return known
        unmeasured = TestMap(files={p: m for p, m in known.files.items() if p not in stale})
        if MEASURING_SHARE * context.deadline.seconds_left < MEASURING_SECONDS:
            return unmeasured
        context.progress(f"Measuring what {len(stale)} test files run on the default branch")
        try:
            with context.sandbox.until(context.deadline.share(2 * MEASURING_SHARE)):
                known = _measure(context, package, known, stale)
        except (SetupError, DeadlineError) as error:
            context.recorder.event("map_not_measured", reason=str(error))
            return unmeasured
        known.write(folder)
        return known


def _measure(
    context: Context, package: InstalledPackage, known: TestMap, stale: list[str]
) -> TestMap:
    commit, language = package.workspace.trusted_commit, package.language
    folder = context.folder / "default-branch"
    try:
        workspace = copy_of(context, History(context.request.repo), commit, commit, folder)
        workspace = replace(workspace, scope=DEFAULT_BRANCH)
        # The changed files come first, since they decide which dependencies are installed.
        paths = [*(file.path for file in package.sources), *sorted(workspace.tracked)]
        own = (
            path
            for path in paths
            if path in workspace.tracked and package.syntax.role(path) is Role.SOURCE
            if language.package_of(workspace, path) == package.folder
        )
        if (source := next(own, None)) is None:
            return known
        options = options_for(context, workspace, package.folder)
        cache = cache_folder(context.settings).resolve()
        sources = (untouched(workspace, source),)
        workspace.write_tree()
        tools = language.set_up(Project(workspace, sources, options, context.sandbox, cache))
        trial = covering_trial(package.limits, MEASURING_SECONDS)
        with command_threads(1) as beside:
            # Each pull request's type check then starts from the default branch's.
            warming = beside.submit(tools.toolchain.warm_up_linters, stale[0])
            measured = known.measured(package.syntax, workspace, tools.toolchain, stale, trial)
            wait([warming])
        return measured
    finally:
        remove_folder(folder)
