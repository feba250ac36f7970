"""Names what a suite lacks, from the errors that it gave."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gates.errors import SetupError
from gates.languages.servers.programs import why_absent
from gates.languages.servers.wanted import SIGNS, UNREACHABLE
from gates.repo.workspace import Workspace
from gates.sandbox.command import TREE

_SERVERS = {
    **{pattern: str(database) for database, pattern in SIGNS.items()},
    r"\b3306\b|mysql": "MySQL",
    r"\b27017\b|mongo": "MongoDB",
}
# Well-known Python modules that are installed under another name.
PROVIDED_BY = {
    "yaml": "pyyaml",
    "dateutil": "python-dateutil",
    "factory": "factory-boy",
    "attr": "attrs",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "rest_framework": "djangorestframework",
    "pkg_resources": "setuptools<81",
}
_NO_MODULE = (
    r"No module named ['\"]?([\w-]+)|Cannot find (?:module|package) '([^'./][^']*)'"
    r"|Error loading (\w+)"
)
_PLUGIN_OPTION = r"unrecognized arguments: .*?--(cov|timeout|benchmark|randomly|mypy|html|reruns)"


@dataclass(frozen=True)
class SetupProblem:
    cause: str
    config_line: str = ""


def diagnose(errors: str, workspace: Workspace) -> SetupProblem | None:
    if UNREACHABLE.search(errors):
        known = (name for pattern, name in _SERVERS.items() if re.search(pattern, errors, re.I))
        name = next(known, "a server")
        return SetupProblem(
            f"the tests need {name}, and could not reach it. {why_absent(name)}",
            'services = "<a command that starts it>"',
        )
    for path in workspace.absent:
        if path.rpartition("/")[2] in errors or "git-lfs" in errors:
            return SetupProblem(_not_fetched(path))
    if missing := re.search(_NO_MODULE, errors):
        name = next(filter(None, missing.groups()))
        # A package of that name on an index would be a stranger's.
        ends = (
            (f"/{name}.py", f"/{name}/__init__.py")
            if missing[1] and name not in PROVIDED_BY
            else ()
        )
        if own := [path for path in sorted(workspace.tracked) if f"/{path}".endswith(ends)]:
            folder = posixpath.dirname(own[0].removesuffix("/__init__.py"))
            return SetupProblem(
                f"the module `{name}` cannot be imported, though `{own[0]}` is in the repository",
                f"env = {{ PYTHONPATH = {json.dumps(posixpath.join(TREE, folder).rstrip('/'))} }}",
            )
        line = f'dependencies = ["{PROVIDED_BY.get(missing[1], name)}"]'
        return SetupProblem(f"the module `{name}` is not installed", line)
    if option := re.search(_PLUGIN_OPTION, errors):
        plugin = f"pytest-{option[1]}".replace("reruns", "rerunfailures")
        return SetupProblem(
            f"the plugin `{plugin}` is not installed", f'dependencies = ["{plugin}"]'
        )
    if variable := re.search(
        r"KeyError: '([A-Z][A-Z0-9_]{3,})'|variable ([A-Z][A-Z0-9_]{3,})", errors
    ):
        name = variable[1] or variable[2]
        return SetupProblem(f"the variable `{name}` is not set", f'env = {{ {name} = "..." }}')
    return None


def _not_fetched(path: str) -> str:
    return f"`{path}` is a submodule or a Git LFS file, and those are not fetched"


def setup_error(
    step: str, errors: str, workspace: Workspace, failed_steps: Sequence[str] = ()
) -> SetupError:
    # Code that reads a pointer in place of the real file fails without naming it.
    suspects = [*failed_steps, *map(_not_fetched, sorted(workspace.absent)[:1])]
    unknown = "no test could run, for a reason that Testwright does not know. See the output"
    found = diagnose(errors, workspace) or SetupProblem(". ".join([unknown, *suspects]))
    return SetupError(step, found.cause, output=errors[-3000:], config_line=found.config_line)
