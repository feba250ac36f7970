"""Formatters, linters and type checkers, at the versions that the project uses."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gates.errors import SetupError
from gates.languages.python.environment import Environment
from gates.languages.python.install.dependencies import install_packages
from gates.languages.python.install.locks import find_lock, locked_version
from gates.languages.python.install.plan import manifests_for
from gates.languages.python.install.requirements import Requirements, name_of
from gates.languages.python.install.uv import Uv
from gates.languages.python.install.venvs import installed_versions, join_venvs, site_of
from gates.languages.python.project.files import Files
from gates.sandbox.cache import Reach


@dataclass(frozen=True)
class InstalledTool:
    argv: tuple[str, ...]
    read_only: tuple[Path, ...]
    version: str


def install_tool(environment: Environment, name: str, extra: Sequence[str] = ()) -> InstalledTool:
    """It sees the project and its dependencies, as a type checker must. Raises SetupError."""
    interpreter, program = environment.interpreter, environment.python.with_name(name)
    own = environment.installed
    # The tests need no stubs, so their environment lacks them, and the plugins that they hold.
    stubs = _declared_stubs(environment) if name == "mypy" else []
    extra = [*extra, *stubs]
    if name in own and program.exists() and all(name_of(line) in own for line in extra):
        return InstalledTool((str(program),), (), own[name])
    uv = Uv(environment.project)
    # What comes from an address of the pull request's choosing must not enter a shared cache.
    plugins = sorted(line for line in extra if re.fullmatch(r"\w[\w.\[\],<>=!~* -]*", line))
    wanted = f"{name}=={own[name]}" if name in own else _pinned(environment, name)
    tool = None
    if wanted != name:
        with suppress(SetupError):
            tool = install_packages(uv, "python-tool", [wanted, *plugins], interpreter)
    tool = tool or install_packages(uv, "python-tool", [name, *plugins], interpreter)
    sites = [site_of(venv, interpreter) for venv in (tool, environment.python.parents[1])]
    if stubs:  # They bring along their own copy of what they describe, which must not be seen.
        sites.reverse()
    joined = uv.cache.entry(
        "python-joined-tool",
        sites,
        Reach.PULL_REQUEST,
        lambda folder: join_venvs(folder, interpreter, sites=sites, scripts_of=[tool]),
    )
    version = installed_versions([site_of(tool, interpreter)]).get(name, "unknown")
    return InstalledTool((str(joined / "bin" / name),), (joined, tool), version)


def _declared(files: Files, package: str) -> list[str]:
    home, *above = manifests = manifests_for(files, package)
    found = Requirements(files, home, above)
    return [
        line
        for manifest in manifests
        for lines in (*manifest.groups.values(), *manifest.extras.values(), manifest.runtime)
        for line in found.expand(lines, manifest)
    ]


def _declared_stubs(environment: Environment) -> list[str]:
    files = Files(environment.project.workspace)
    lock = find_lock(files, environment.package)
    stubs = {
        name: f"{name}=={locked}" if (locked := locked_version(files, lock, name)) else line
        for line in _declared(files, environment.package)
        if re.fullmatch(r"types-.*|.*-stubs", name := name_of(line))
    }
    return list(stubs.values())


def _pinned(environment: Environment, name: str) -> str:
    files = Files(environment.project.workspace)
    if version := locked_version(files, find_lock(files, environment.package), name):
        return f"{name}=={version}"
    declared = [
        match[0]
        for line in _declared(files, environment.package)
        if name_of(line) == name and (match := re.match(r"[\w.-]+[<>=!~][^;@]*", line))
    ]
    hook = re.search(
        rf"""repo:\s*\S*/(?:mirrors-)?{re.escape(name)}(?:-pre-commit|-python)?(?:-mirror)?"""
        r"""(?:\.git)?["']?\s+rev:\s*["']?(?:\w{40}["']?\s*#\s*(?:frozen:)?\s*)?v?(\d+\.[\w.]+)""",
        files.text(".pre-commit-config.yaml"),
        re.IGNORECASE,
    )
    exact = [line for line in declared if "==" in line]
    return [*exact, *([f"{name}=={hook[1]}"] if hook else []), *declared, name][0]
