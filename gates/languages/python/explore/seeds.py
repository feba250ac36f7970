"""Gathers the calls that the search starts from."""

import ast
import posixpath
from collections.abc import Sequence

from gates.contract.trials import file_of, id_of_test, name_of
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.examples import from_docstrings, from_pages
from gates.languages.python.explore.existing import TestModule
from gates.languages.python.explore.focus import ChangedFunction, Focus
from gates.languages.python.explore.nodes import is_private
from gates.languages.python.explore.search import in_turns
from gates.languages.python.explore.signatures import from_signatures, is_evident
from gates.languages.python.explore.stripping import spread
from gates.languages.python.project.modules import module_name
from gates.languages.python.syntax.names import bound, imported_by
from gates.languages.python.syntax.source import read_for_hints
from gates.repo.change import ChangedFile
from gates.repo.workspace import Workspace

_TESTS = 300
_FROM_TESTS = 1500
_FROM_SOURCE = 400


def from_tests(environment: Environment, ids: Sequence[str], nearest: Sequence[str]) -> list[Call]:
    """From the tests that reach the change. With few of those, from their neighbours too."""
    reaching = sorted({id_of_test(case_id) for case_id in ids})
    wanted: dict[str, set[str] | None] = {}
    for test in in_turns(reaching, file_of)[:_TESTS]:
        wanted[file_of(test)] = (wanted.get(file_of(test)) or set()) | {name_of(test)}
    if len(reaching) < _TESTS // 10:
        wanted |= dict.fromkeys(nearest)
    workspace = environment.project.workspace
    found = (TestModule(workspace, path).calls(names) for path, names in sorted(wanted.items()))
    return spread(list(dict.fromkeys(call for calls in found for call in calls)), _FROM_TESTS)


def from_examples(environment: Environment, sources: Sequence[ChangedFile]) -> list[Call]:
    workspace = environment.project.workspace
    calls: list[Call] = []
    all_imports = []
    for file in sources:
        imports = public_imports(workspace, file.path, _module(environment, file.path))
        all_imports += imports
        calls += from_docstrings(file.after, imports)
    calls += from_pages(workspace, environment.package, all_imports)
    return spread(calls, _FROM_SOURCE)


def made_up(
    environment: Environment, focus: Focus, unreached: Sequence[ChangedFunction]
) -> list[Call]:
    """Arguments are guessed only for a function that nothing else calls."""
    wanted = [each for each in focus.functions if each in unreached or is_evident(each)]
    workspace = environment.project.workspace
    calls: list[Call] = []
    for path in dict.fromkeys(function.path for function in wanted):
        imports = public_imports(workspace, path, _module(environment, path))
        own = [function for function in wanted if function.path == path]
        calls += from_signatures(own, read_for_hints(workspace.read(path)).tree, imports)
    return spread(calls, _FROM_SOURCE)


def public_imports(workspace: Workspace, path: str, module: str) -> list[ast.stmt]:
    """An import of each public name of the module and its packages, from the outermost one."""
    parts = module.split(".")
    if not all(part.isidentifier() for part in parts):
        return []
    folder = path.removesuffix(".py").removesuffix("/__init__")
    origins = dict.fromkeys(_public_names(read_for_hints(workspace.read(path)).tree), module)
    for depth in range(len(parts) - 1, 0, -1):
        folder = posixpath.dirname(folder)
        package = read_for_hints(workspace.read(f"{folder}/__init__.py")).tree
        imported = imported_by(package)
        passed_on = {item.name for item in imported if parts[depth] in item.module.split(".")}
        for name in (*_public_names(package), *(origins if "*" in passed_on else ())):
            if name not in origins or passed_on & {name, "*"}:
                origins[name] = ".".join(parts[:depth])
    named = (ast.ImportFrom(origin, [ast.alias(name)], 0) for name, origin in origins.items())
    return [ast.Import([ast.alias(parts[0])]), *named]


def _module(environment: Environment, path: str) -> str:
    return module_name(path, environment.source_roots, environment.package)


def _public_names(module: ast.Module) -> list[str]:
    own = (node for node in module.body if not isinstance(node, ast.Import))
    return [n for node in own for n in sorted(bound(node)) if n != "*" and not is_private(n)]
