"""Brings a package's map from tests to code up to date, in a copy of the default branch.

No pull request's code runs there, so one map can serve them all.
"""

from dataclasses import replace

from bot.pipeline.context import Context
from bot.pipeline.reading import copy_of
from bot.pipeline.sandbox import cache_folder
from gates.baseline.code_map import TestMap
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import untouched
from gates.contract.language import Project, Role
from gates.errors import SetupError
from gates.repo.history import History
from gates.sandbox.cache import Cache, Reach
from gates.sandbox.output import remove_folder

# With no more test files than this, running them all costs less than a second environment does.
FEW_FILES = 24


def current_map(context: Context, package: InstalledPackage) -> TestMap:
    files = package.toolchain.test_files()
    if len(files) <= FEW_FILES:
        return TestMap()
    cache = Cache(cache_folder(context.settings), package.workspace)
    key = [package.language.name, package.folder, context.config.project_options().model_dump()]
    with cache.writable("test-map", key, Reach.REPOSITORY) as folder:
        known = TestMap.read(folder)
        if not (stale := known.out_of_date(package.syntax, package.workspace, files)):
            return known
        context.progress(f"Measuring what {len(stale)} test files run on the default branch")
        try:
            known = _measure(context, package, known, stale)
        except SetupError as error:
            context.recorder.event("map_not_measured", reason=str(error))
            return TestMap(files={p: m for p, m in known.files.items() if p not in stale})
        known.write(folder)
        return known


def _measure(
    context: Context, package: InstalledPackage, known: TestMap, stale: list[str]
) -> TestMap:
    commit, language = package.workspace.trusted_commit, package.language
    folder = context.folder / "default-branch"
    try:
        workspace = copy_of(context, History(context.request.repo), commit, commit, folder)
        workspace = replace(workspace, scope="the default branch")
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
        options = context.config.project_options(context.request.use_environment)
        cache = cache_folder(context.settings).resolve()
        sources = (untouched(workspace, source),)
        tools = language.set_up(Project(workspace, sources, options, context.sandbox, cache))
        return known.measured(package.syntax, workspace, tools.toolchain, stale)
    finally:
        remove_folder(folder)
