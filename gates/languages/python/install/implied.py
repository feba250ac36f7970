"""What the tests plainly need, though no file lists it.

Only packages named below or by the project itself: installing whatever an import is called would
fetch strangers' code.
"""

import posixpath
import re
from collections.abc import Sequence

from gates.languages.python.project.files import Files, is_within, join, strings
from gates.languages.python.project.roles import is_test
from gates.languages.setup_errors import PROVIDED_BY

_BY_SETTING = {
    r"--(no-)?cov\b": "pytest-cov",
    r"(^|\s)(-n\s*(\d|auto|logical)|--numprocesses|--dist\b)": "pytest-xdist",
    r"asyncio[-_](mode|default)": "pytest-asyncio",
    r"--timeout|^timeout ": "pytest-timeout",
    r"--randomly-|-p randomly": "pytest-randomly",
    r"--random-order": "pytest-random-order",
    r"--benchmark-": "pytest-benchmark",
    r"--reruns": "pytest-rerunfailures",
    r"--disable-socket": "pytest-socket",
    r"^env ": "pytest-env",
    r"(?i:django_settings_module)|--ds\b|--reuse-db|--no-?migrations": "pytest-django",
}
_BY_USE = {
    rb"mark\.asyncio\b": "pytest-asyncio",
    rb"def test\w*\([^)]*\bmocker\b": "pytest-mock",
}
_SAME_NAME = (
    *("mock", "freezegun", "hypothesis", "responses", "requests_mock", "pytz", "parameterized"),
    *("pyfakefs", "testfixtures", "pretend", "faker", "time_machine", "respx", "six", "setuptools"),
    *("pytest_asyncio", "pytest_mock", "typing_extensions", "requests", "httpx", "numpy", "pandas"),
    *("django", "flask", "fastapi", "pydantic", "sqlalchemy", "click", "redis", "jinja2", "attrs"),
)
_BY_IMPORT = {name: name.replace("_", "-") for name in _SAME_NAME} | PROVIDED_BY
_ANY_IMPORT = re.compile(rb"^[ \t]*(?:from|import) (\w+)|importorskip\(.(\w+)", re.MULTILINE)
_TOP_IMPORT = re.compile(rb"^(?:from|import) (\w+)", re.MULTILINE)
_TEST_SETTINGS = re.compile(r"(^|/)(settings[/_]test(s|ing)?|test_settings)\.py$")
_MOST_FILES = 1500


def plugins_for(settings: dict[str, object], arguments: Sequence[str]) -> list[str]:
    options = " ".join([*strings(settings, "addopts"), *arguments])
    text = "".join(f"{key} \n" for key in settings) + options
    plugins = [name for sign, name in _BY_SETTING.items() if re.search(sign, text, re.MULTILINE)]
    return plugins + " ".join(strings(settings, "required_plugins")).split()


def django_settings(files: Files, folder: str) -> str:
    """For a project whose tests are run by pytest, or by a script that sets Django up."""
    names = ("manage.py", "src/manage.py", "runtests.py", "tests/manage.py", "tests/runtests.py")
    for name in names:
        script = files.workspace.read(join(folder, name)) or b""
        if found := re.search(rb"""DJANGO_SETTINGS_MODULE["'][\]\s,=]+["']([\w.]+)["']""", script):
            return found[1].decode()
    return ""


def settings_for_tests(files: Files, folder: str) -> str:
    """For a manage.py that names no settings, and leaves that to a task runner or a .env file."""
    if join(folder, "manage.py") not in files or django_settings(files, folder):
        return ""
    for path in sorted(files.workspace.tracked):
        is_named_so = is_within(path, folder) and _TEST_SETTINGS.search(path)
        if is_named_so and b"def test" not in (files.workspace.read(path) or b""):
            return posixpath.relpath(path, folder).removesuffix(".py").replace("/", ".")
    return ""


class Imports:
    """The outside packages that the tests and the changed files import."""

    def __init__(self, files: Files, folder: str, sources: Sequence[str]) -> None:
        workspace = files.workspace
        modules = [path for path in workspace.tracked if path.endswith(".py")]
        tests = sorted(path for path in modules if is_within(path, folder) and is_test(path))
        text = b"\n".join(workspace.read(path) or b"" for path in tests[:_MOST_FILES])
        found = {plain or optional for plain, optional in _ANY_IMPORT.findall(text)}
        for path in sources:
            found.update(_TOP_IMPORT.findall(workspace.read(path) or b""))
        # Every environment once had pkg_resources, so libraries use it without declaring it.
        inside = [p for p in sorted(modules) if join(posixpath.dirname(p), "__init__.py") in files]
        for path in [path for path in inside if is_within(path, folder)][:_MOST_FILES]:
            found.update({b"pkg_resources"} & {*_TOP_IMPORT.findall(workspace.read(path) or b"")})
        # A module inside a package, such as `lib/yaml.py`, hides no outside one of that name.
        own = {
            posixpath.basename(path).removesuffix(".py")
            for module in modules
            for path in (module.removesuffix("/__init__.py"),)
            if join(posixpath.dirname(path), "__init__.py") not in files
        }
        names = {name.decode() for name in found} - own
        self.well_known = sorted({_BY_IMPORT[name] for name in names if name in _BY_IMPORT})
        self.well_known += [name for sign, name in _BY_USE.items() if re.search(sign, text)]
        self._names = {name.lower().replace("_", "-") for name in names} | {*self.well_known}

    def __contains__(self, package: str) -> bool:
        return not self._names.isdisjoint((package, re.sub(r"^(python-|py)|-?py$", "", package)))
