"""Choosing what to install for one package's tests."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from packaging.utils import canonicalize_name

from gates.contract.language import Project
from gates.languages.python.install import implied
from gates.languages.python.install.locks import find_lock
from gates.languages.python.install.manifest import Manifest, read_manifest
from gates.languages.python.install.requirements import Requirements, name_of
from gates.languages.python.install.tox_nox import Recipe, read_recipe
from gates.languages.python.project.files import Files, strings, upwards
from gates.languages.python.project.own_command import Framework, OwnCommand
from gates.languages.python.project.packages import owners
from gates.languages.python.project.pytest_settings import pytest_settings

_TEST_GROUP = re.compile(r"(dev-)?(unit-?|py)?test(s|ing)?(-(core|base|common))?|unit")
_DEV_GROUP = re.compile(r"dev(el(op(ment)?)?)?|local|ci")
# Found in lists for development, slow to install, and of no use to a test.
_NOT_FOR_TESTS = re.compile(
    r"(tox|nox|sphinx|mkdocs|mkdocstrings|flake8|pylint|pre-commit|jupyter|jupyterlab|types)(-.*)?"
    r"|sphinx.*|.*-sphinx.*|.*-stubs|ruff|black|isort|mypy|(based)?pyright|ty|pyrefly|prek|twine|furo"
    r"|myst-parser|ipython|ipdb|ipykernel|notebook|bump.*version|towncrier|codecov|coveralls|bandit"
    r"|hatch|pdm|poetry|uv|pip-tools|commitizen|python-semantic-release|codespell|pytest-runner"
)


@dataclass
class InstallPlan:
    found: Requirements
    runtime: list[str]
    tests: list[str]  # one that cannot be installed is left out, with a notice
    guessed: list[str]  # one that cannot be installed is left out silently
    overrides: list[str]
    lock: str
    extras: list[str]  # of the package under test, for metadata that only its build knows
    env: dict[str, str]
    pytest_args: list[str]
    tox_folder: str


def manifests_for(files: Files, package: str) -> list[Manifest]:
    """The package's own, then those above it: a workspace keeps shared tools at its root."""
    return [read_manifest(files, folder) for folder in upwards(package)]


def make_plan(
    project: Project,
    files: Files,
    manifests: list[Manifest],
    python: str,
    own: OwnCommand,
    in_ci: Iterable[str] = (),
) -> InstallPlan:
    home, *above = manifests
    sources = [source.path for source in project.sources]
    found = Requirements(files, home, above)
    runtime = found.project(home.folder)
    for path in sources:
        for owner in owners(files.workspace, path)[:1]:
            runtime += found.project(owner)
    for manifest in above if not home.installable else ():
        runtime += found.expand(manifest.runtime, manifest)

    recipe = read_recipe(files, home, python)
    imports = implied.Imports(files, home.folder, sources)
    tests = _test_dependencies(found, manifests, recipe, imports, runtime)

    _, settings = pytest_settings(files, home.folder)
    by_pytest = own.framework is Framework.PYTEST
    pytest_args = [*(own.options or recipe.pytest_args)] if by_pytest else []
    arguments = [*pytest_args, *project.options.test_args]
    guessed = [*implied.plugins_for(settings, arguments), *imports.well_known]
    # The CI's own tools, and names that stand for a folder or the project, are not for the tests.
    local = {name_of(part) for path in files.paths for part in path.split("/")[:2]}
    local |= {"pip", "setuptools", "wheel", "build", "virtualenv", "pipenv", name_of(home.name)}
    guessed += for_tests(name for name in map(name_of, in_ci) if name not in local)
    env = dict(recipe.env)
    configured = "django_settings_module" in map(str.lower, settings)
    if by_pytest and not configured and (module := implied.django_settings(files, home.folder)):
        env.setdefault("DJANGO_SETTINGS_MODULE", module)
    if not configured and (module := implied.settings_for_tests(files, own.folder)):
        env.setdefault("DJANGO_SETTINGS_MODULE", module)
    if by_pytest and "DJANGO_SETTINGS_MODULE" in env | project.options.env:
        guessed.append("pytest-django")
    declared = set(map(name_of, runtime + tests))
    # A guess with a version says more than the project's own bare name does.
    guessed = found.expand([line for line in guessed if line not in declared], home)

    overrides = []
    for manifest in manifests:
        found.constraints += strings(manifest.pyproject, "tool", "uv", "constraint-dependencies")
        overrides += strings(manifest.pyproject, "tool", "uv", "override-dependencies")
    extras = ["test", "tests", "testing", *re.findall(r"\.\[([\w.-]+)]", " ".join(recipe.lines))]
    lock = find_lock(files, home.folder)
    files.read(lock)
    return InstallPlan(
        found, runtime, tests, guessed, overrides, lock, extras, env, pytest_args, recipe.folder
    )


def _test_dependencies(
    found: Requirements,
    manifests: list[Manifest],
    recipe: Recipe,
    imports: implied.Imports,
    runtime: list[str],
) -> list[str]:
    home = manifests[0]
    groups = (home.groups.get(canonicalize_name(group), []) for group in recipe.groups)
    listed = found.expand(chain(recipe.lines, *groups), home)
    listed += [line for each in manifests for line in _lists(found, each, _TEST_GROUP)]
    others = [line for each in manifests for line in _lists(found, each, _DEV_GROUP)]
    if "pytest" not in map(name_of, listed):
        listed += others
    listed += found.expand(home.loose, home)
    tests = for_tests(listed)
    for line in chain(listed, others, *home.extras.values(), *home.groups.values()):
        if name_of(line) in imports and name_of(line) not in map(name_of, runtime + tests):
            tests += found.expand([line], home)
    return tests


def _lists(found: Requirements, manifest: Manifest, kind: re.Pattern[str]) -> list[str]:
    named = (*manifest.extras.items(), *manifest.groups.items())
    lines = [line for name, listed in named if kind.fullmatch(name) for line in listed]
    return found.expand(lines, manifest)


def for_tests(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if not _NOT_FOR_TESTS.fullmatch(name_of(line))]
