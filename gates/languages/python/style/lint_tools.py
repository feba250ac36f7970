"""Which of the project's tools apply to a file."""

import posixpath
from dataclasses import dataclass

from gates.languages.python.project.config_files import ConfigFiles, Table, folders_above, listed
from gates.languages.python.project.files import join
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
    tool: str
    folder: str = "."  # where it runs
    options: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        return self.tool.partition(" ")[0]

    def option(self, name: str) -> str:
        given = (option.partition("=") for option in self.options)
        return ",".join(value for key, _, value in given if key == name)


def checks_for(files: ConfigFiles, path: str) -> list[LintTool]:
    """Fixers come first, in the order in which they should run."""
    calls = [
        (folder, call)
        for folder in folders_above(path)
        for call in invocations(files, folder, posixpath.relpath(path, folder))
    ]
    checks: list[LintTool] = []
    for tool in TOOLS:
        home, settings = settings_of(files, tool, path)
        called = [(folder, call) for folder, call in calls if call.tool == tool]
        if not called and settings is not None and tool not in _ONLY_WHEN_CALLED:
            called = [(home, Invocation(tool))]
        relative = posixpath.relpath(path, home)
        for folder, call in called:
            check = LintTool(tool, folder, call.options, call.plugins)
            covers = _includes(tool, settings, relative) if call.covers is None else call.covers
            if covers and not _excludes(check, settings or {}, relative):
                checks.append(check)
    tools = {check.tool for check in checks}
    if "black" not in tools and any("flake8-black" in check.plugins for check in checks):
        checks.append(LintTool("black"))
    if "ruff format" in tools:
        called_black = any(call.tool == "black" for _, call in calls)
        loser = "ruff format" if called_black else "black"
        checks = [check for check in checks if check.tool != loser]
    return list(dict.fromkeys(checks))


def settings_of(files: ConfigFiles, tool: str, path: str) -> tuple[str, Table | None]:
    for folder in folders_above(path):
        for name, *keys in _SECTIONS[tool]:
            if (table := files.table(join(folder, name), *keys)) is not None:
                return folder, {str(key).replace("_", "-"): value for key, value in table.items()}
    return ".", None


def sorts_imports(files: ConfigFiles, path: str) -> bool:
    for check in checks_for(files, path):
        settings = settings_of(files, check.tool, path)[1] or {}
        lint = settings.get("lint")
        rules = [
            rule
            for table in (settings, lint if isinstance(lint, dict) else {})
            for key in ("select", "extend-select")
            for rule in (*listed(table.get(key)), *listed(check.option(f"--{key}")))
        ]
        selects_sorting = {"I", "I0", "I00", "I001", "ALL"} & set(rules)
        if check.tool == "isort" or (check.program == "ruff" and selects_sorting):
            return True
    return False


def _includes(tool: str, settings: Table | None, path: str) -> bool:
    keys = {"mypy": ("files", "packages", "modules"), "pyright": ("include",)}.get(tool, ())
    targets = [
        target.replace(".", "/") if key in ("packages", "modules") else target
        for key in keys
        for target in listed((settings or {}).get(key))
    ]
    return not targets or any(t == "." or glob_matches(f"/{t}", path) for t in targets)


def _excludes(check: LintTool, settings: Table, path: str) -> bool:
    """These tools drop their own exclusions for a file that is named to them."""
    keys = ("ignore",) if check.tool == "pyright" else ("extend-exclude", "force-exclude")
    values = [
        value
        for key in ("exclude", *keys)
        for value in (check.option(f"--{key}"), settings.get(key))
        if value
    ]
    if check.tool == "black":
        return any(search(f"(?x){value}", f"/{path}") for value in values)
    if check.tool == "mypy":
        patterns = [p for v in values for p in (v if isinstance(v, list) else [v])]
        return any(search(str(pattern).strip(), path) for pattern in patterns)
    return any(glob_matches(glob, path) for value in values for glob in listed(value))
