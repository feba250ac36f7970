"""How a package's tests are run: the repository's config, and any lines learned for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.pipeline.context import Context
from bot.pipeline.sandbox import cache_folder
from gates.contract.options import ProjectOptions
from gates.repo.workspace import Workspace
from gates.sandbox.cache import Cache, Reach

LINES = "lines.toml"


@contextmanager
def remembered(context: Context, workspace: Workspace, package: str) -> Iterator[Path]:
    """What was learned no longer counts once the repository's own config changes."""
    key = [package, context.config.project_options(package=package).model_dump()]
    cache = Cache(cache_folder(context.settings), workspace)
    with cache.writable("learned-config", key, Reach.REPOSITORY) as folder:
        yield folder


def recall(folder: Path) -> str:
    return (folder / LINES).read_text(encoding="utf-8") if (folder / LINES).exists() else ""


def learned_lines(context: Context, workspace: Workspace, package: str) -> str:
    if not (context.uses_learned_config and context.sandbox.isolates):
        return ""
    with remembered(context, workspace, package) as folder:
        return recall(folder)


def options_for(context: Context, workspace: Workspace, package: str) -> ProjectOptions:
    config = context.config.with_lines(learned_lines(context, workspace, package), package)
    return config.project_options(context.request.use_environment, package=package)
