"""Names what a suite lacks, from the errors that it gave."""

import re
from dataclasses import dataclass

from gates.errors import SetupError
from gates.repo.workspace import Workspace

START_POSTGRES = (
    "PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; "
    "initdb -N -A trust -U postgres /tmp/db; pg_ctl -D /tmp/db -o '-k /tmp' -w start"
)
_SERVICES = {
    r"5432|postgres": ("PostgreSQL", START_POSTGRES),
    r"6379|redis": ("Redis", "redis-server --daemonize yes --dir /tmp"),
    r"3306|mysql": ("MySQL", "<a command that starts MySQL>"),
    r"27017|mongo": ("MongoDB", "<a command that starts MongoDB>"),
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
_REFUSED = (
    r"(?i)connection refused|ECONNREFUSED|(could not|can't) connect|error \d+ connecting"
    r"|connection to server"
)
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
    if re.search(_REFUSED, errors):
        known = (found for pattern, found in _SERVICES.items() if re.search(pattern, errors, re.I))
        name, command = next(known, ("a server", "<a command that starts it>"))
        return SetupProblem(
            f"the tests need {name}, and none is running", f'services = "{command}"'
        )
    for path in workspace.absent:
        if path.rpartition("/")[2] in errors or "git-lfs" in errors:
            return SetupProblem(_not_fetched(path))
    if missing := re.search(_NO_MODULE, errors):
        name = next(filter(None, missing.groups()))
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


def setup_error(step: str, errors: str, workspace: Workspace) -> SetupError:
    # Code that reads a pointer in place of the real file fails without naming it.
    suspect = f"; {_not_fetched(min(workspace.absent))}" if workspace.absent else ""
    found = diagnose(errors, workspace) or SetupProblem(
        f"no test could run{suspect}", 'setup = "<the command that prepares the tests>"'
    )
    return SetupError(step, found.cause, output=errors[-3000:], config_line=found.config_line)
