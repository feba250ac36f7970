"""Which package of a repository owns a file, and where its code is imported from."""

import posixpath
import re
from collections.abc import Sequence

from gates.languages.python.project.files import folders_above, is_within, join
from gates.languages.python.project.roles import is_test
from gates.repo.workspace import Workspace

_DECLARES_PROJECT = re.compile(rb"^\[(project|build-system|metadata|tool\.(poetry|flit))\b", re.M)
_APPLICATION_FILES = ("manage.py", "requirements.txt", "Pipfile", "pyproject.toml", "tox.ini")


def is_project(workspace: Workspace, folder: str) -> bool:
    if join(folder, "setup.py") in workspace.tracked:
        # A setup.py inside a package is an ordinary module.
        inside = folder != "." and join(folder, "__init__.py") in workspace.tracked
        if not inside and b"setup(" in (workspace.read(join(folder, "setup.py")) or b""):
            return True
    settings = (workspace.read(join(folder, name)) for name in ("pyproject.toml", "setup.cfg"))
    return any(
        _DECLARES_PROJECT.search(content.removeprefix(b"\xef\xbb\xbf"))
        for content in settings
        if content
    )


def owners(workspace: Workspace, path: str) -> list[str]:
    """The projects above a file, nearest first."""
    folders = folders_above(path)
    return [folder for folder in folders if is_project(workspace, folder)] or [
        folder
        for folder in folders
        if join(folder, "__init__.py") not in workspace.tracked
        and any(join(folder, name) in workspace.tracked for name in _APPLICATION_FILES)
    ]


def package_of(workspace: Workspace, path: str) -> str:
    """The nearest project that has tests: several packages may share one suite at the root."""
    candidates = owners(workspace, path)
    if candidates in ([], ["."]):
        return "."
    tested = {(owners(workspace, folder + "/x") or ["."])[0] for folder in _test_folders(workspace)}
    return next((folder for folder in (*candidates, ".") if folder in tested), candidates[0])


def _test_folders(workspace: Workspace) -> set[str]:
    return {posixpath.dirname(path) or "." for path in workspace.tracked if is_test(path)}


def guess_roots(workspace: Workspace, folder: str, sources: Sequence[str]) -> list[str]:
    """For a project that no build describes."""
    roots = []
    src = join(folder, "src")
    if join(src, "__init__.py") not in workspace.tracked and any(
        path.endswith(".py") and is_within(path, src) for path in workspace.tracked
    ):
        roots.append(src)
    for source in sources:
        if is_within(source, folder) and not is_within(source, src):
            above = folders_above(source)
            packages = [path for path in above if join(path, "__init__.py") in workspace.tracked]
            if packages and packages[-1] not in (".", folder):
                roots.append(posixpath.dirname(packages[-1]) or ".")
    return list(dict.fromkeys([*roots, folder]))
