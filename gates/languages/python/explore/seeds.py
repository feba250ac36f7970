"""Gathers the calls that the search starts from."""

from collections.abc import Sequence

from gates.contract.trials import file_of, id_of_test, name_of
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.examples import from_docstrings, from_pages
from gates.languages.python.explore.existing import TestModule
from gates.languages.python.explore.focus import ChangedFunction, Focus
from gates.languages.python.explore.modules import public_imports
from gates.languages.python.explore.search import in_turns
from gates.languages.python.explore.signatures import from_signatures, is_evident
from gates.languages.python.explore.stripping import spread
from gates.languages.python.explore.trees import parse
from gates.repo.change import ChangedFile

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
        imports = public_imports(workspace, file.path, environment.source_roots)
        all_imports += imports
        calls += from_docstrings(file.after, imports)
    calls += from_pages(workspace, environment.package, all_imports)
    return spread(calls, _FROM_SOURCE)


def made_up(
    environment: Environment, focus: Focus, unreached: Sequence[ChangedFunction]
) -> list[Call]:
    """Arguments are guessed only for a function that nothing else calls."""
    functions = [
        function for function in focus.functions if function in unreached or is_evident(function)
    ]
    workspace = environment.project.workspace
    calls: list[Call] = []
    for path in dict.fromkeys(function.path for function in functions):
        imports = public_imports(workspace, path, environment.source_roots)
        own = [function for function in functions if function.path == path]
        calls += from_signatures(own, parse(workspace.read(path)), imports)
    return spread(calls, _FROM_SOURCE)
