"""Which of the project's tools apply to a file."""

import posixpath
from dataclasses import dataclass

from gates.languages.python.project.files import Files, Table, folders_above, join, listed, table
from gates.languages.python.style.invocations import TOOLS, Invocation, invocations
from gates.repo.patterns import glob_matches, search

_RUFF = ((".ruff.toml",), ("ruff.toml",), ("pyproject.toml", "tool", "ruff"))
_SECTIONS: dict[str, tuple[tuple[str, ...], ...]] = {
    "ruff check": _RUFF,
    "ruff format": tuple((*section, "format") for section in _RUFF),
    "black": (("pyproject.toml", "tool", "black"),),
    "isort": (
        (".isort.cfg", "settings"),
        (".isort.cfg", "isort"),
        ("pyproject.toml", "tool", "isort"),
        ("setup.cfg", "isort"),
        ("setup.cfg", "tool:isort"),
        ("tox.ini", "isort"),
    ),
    "flake8": ((".flake8", "flake8"), ("setup.cfg", "flake8"), ("tox.ini", "flake8")),
    "pycodestyle": (("setup.cfg", "pycodestyle"), ("tox.ini", "pycodestyle")),
    "mypy": (
        ("mypy.ini", "mypy"),
        (".mypy.ini", "mypy"),
        ("pyproject.toml", "tool", "mypy"),
        ("setup.cfg", "mypy"),
    ),
    "pyright": (("pyrightconfig.json",), ("pyproject.toml", "tool", "pyright")),
}
# Editors read these sections too, so they count only where the project also calls the tool.
_ONLY_WHEN_CALLED = ("pycodestyle",)


@dataclass(frozen=True)
class LintTool:
    name: str
    folder: str = "."  # where it runs
    options: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        return self.name.partition(" ")[0]

    def option(self, name: str) -> str:
        given = (option.partition("=") for option in self.options)
        return ",".join(value for key, _, value in given if key == name)


def tools_for(files: Files, path: str) -> list[LintTool]:
    """Fixers come first, in the order in which they should run."""
    calls = [
        (folder, call)
        for folder in folders_above(path)
        for call in invocations(files, folder, posixpath.relpath(path, folder))
    ]
    tools: list[LintTool] = []
    for name in TOOLS:
        home, settings = settings_of(files, name, path)
        called = [(folder, call) for folder, call in calls if call.tool == name]
        if not called and settings is not None and name not in _ONLY_WHEN_CALLED:
            called = [(home, Invocation(name))]
        relative = posixpath.relpath(path, home)
        for folder, call in called:
            tool = LintTool(name, folder, call.options, call.plugins)
            covers = _includes(name, settings, relative) if call.covers is None else call.covers
            if covers and not _excludes(tool, settings or {}, relative):
                tools.append(tool)
    names = {tool.name for tool in tools}
    if "black" not in names and any("flake8-black" in tool.plugins for tool in tools):
        tools.append(LintTool("black"))
    if "ruff format" in names:
        called_black = any(call.tool == "black" for _, call in calls)
        loser = "ruff format" if called_black else "black"
        tools = [tool for tool in tools if tool.name != loser]
    return list(dict.fromkeys(tools))


def settings_of(files: Files, name: str, path: str) -> tuple[str, Table | None]:
    for folder in folders_above(path):
        for file, *keys in _SECTIONS[name]:
            if (found := files.section(join(folder, file), *keys)) is not None:
                return folder, {str(key).replace("_", "-"): value for key, value in found.items()}
    return ".", None


def sorts_imports(files: Files, path: str) -> bool:
    for tool in tools_for(files, path):
        settings = settings_of(files, tool.name, path)[1] or {}
        rules = [
            rule
            for section in (settings, table(settings, "lint"))
            for key in ("select", "extend-select")
            for rule in (*listed(section.get(key)), *listed(tool.option(f"--{key}")))
        ]
        selects_sorting = {"I", "I0", "I00", "I001", "ALL"} & set(rules)
        if tool.name == "isort" or (tool.program == "ruff" and selects_sorting):
            return True
    return False


def _includes(name: str, settings: Table | None, path: str) -> bool:
    keys = {"mypy": ("files", "packages", "modules"), "pyright": ("include",)}.get(name, ())
    targets = [
        target.replace(".", "/") if key in ("packages", "modules") else target
        for key in keys
        for target in listed((settings or {}).get(key))
    ]
    return not targets or any(t == "." or glob_matches(f"/{t}", path) for t in targets)


def _excludes(tool: LintTool, settings: Table, path: str) -> bool:
    """These tools drop their own exclusions for a file that is named to them."""
    keys = ("ignore",) if tool.name == "pyright" else ("extend-exclude", "force-exclude")
    values = [
        value
        for key in ("exclude", *keys)
        for value in (tool.option(f"--{key}"), settings.get(key))
        if value
    ]
    if tool.name == "black":
        return any(search(f"(?x){value}", f"/{path}") for value in values)
    if tool.name == "mypy":
        patterns = [p for v in values for p in (v if isinstance(v, list) else [v])]
        return any(search(str(pattern).strip(), path) for pattern in patterns)
    return any(glob_matches(glob, path) for value in values for glob in listed(value))
