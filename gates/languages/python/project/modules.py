"""The name under which a file is imported."""

import posixpath
from collections.abc import Sequence

from gates.languages.python.project.files import is_within, join


def root_of(path: str, roots: Sequence[str]) -> str | None:
    """The deepest of the source roots that holds the file."""
    holding = [folder for folder in map(join, roots) if is_within(path, folder)]
    return max(holding, key=lambda folder: (folder != ".", len(folder)), default=None)


def module_name(path: str, roots: Sequence[str], package: str = ".") -> str:
    """A file outside every source root is named from `package`, the folder where the tests run.

    The result is not always importable: `my-scripts/run.py` gives `my-scripts.run`.
    """
    relative = posixpath.relpath(path, root_of(path, roots) or root_of(path, [package]) or ".")
    return relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
