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

_ADDITIONS = {"mypy": r"types-.*|.*-stubs", "flake8": r"flake8-.*|pep8-naming"}


@dataclass(frozen=True)
class InstalledTool:
    argv: tuple[str, ...]
    read_only: tuple[Path, ...]
    version: str


def install_tool(environment: Environment, name: str, extra: Sequence[str] = ()) -> InstalledTool:
    """It sees the project and its dependencies, as a type checker must. Raises SetupError."""
    interpreter, program = environment.interpreter, environment.python.with_name(name)
    own = environment.installed
    added = _declared_additions(environment, name)
    extra = [*(line for line in extra if name_of(line) not in added), *added.values()]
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
    # Stubs bring along their own copy of what they describe, which must not be seen.
    if added and name == "mypy":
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


def _declared_additions(environment: Environment, tool: str) -> dict[str, str]:
    """Requirements by name. The tests need no stubs or plugins, so their environment lacks them."""
    files = Files(environment.project.workspace)
    lock = find_lock(files, environment.package)
    return {
        name: f"{name}=={locked}"
        if (locked := locked_version(files, lock, name))
        else line.partition(";")[0].strip()
        for line in (_declared(files, environment.package) if tool in _ADDITIONS else ())
        if re.fullmatch(_ADDITIONS[tool], name := name_of(line))
    }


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
