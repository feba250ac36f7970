"""pyproject.toml declares what the source imports, and constraints.txt agrees with it."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
OURS = ("bot", "gates", "handlers")
# It runs in the repository's environment, whose packages are pinned in pins.txt.
PROBE = ROOT / "gates/languages/python/probe"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def by_name(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    files = [p for top in OURS for p in (ROOT / top).rglob("*.py") if not p.is_relative_to(PROBE)]
    modules = {name for path in files for name in imported_by(path)}
    modules -= {*sys.stdlib_module_names, *OURS}
    declared, providers = by_name(PYPROJECT["project"]["dependencies"]), packages_distributions()
    undeclared = {
        module
        for module in modules
        if declared.keys().isdisjoint(map(canonicalize_name, providers.get(module, ())))
    }
    assert "pydantic" in modules
    assert undeclared == set()


def test_every_declared_package_is_pinned_within_its_range():
    pins = by_name((ROOT / "constraints.txt").read_text().splitlines())
    lines = [*PYPROJECT["project"]["dependencies"], *PYPROJECT["dependency-groups"]["dev"]]
    for name, wanted in by_name(lines).items():
        (pin,) = pins[name].specifier
        assert pin.operator == "==" and pin.version in wanted.specifier, name
