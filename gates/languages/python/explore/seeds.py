"""Gathers the probes that the search starts from."""

from collections.abc import Sequence

from gates.contract.trials import file_of, id_of_test, name_of
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Probe
from gates.languages.python.explore.examples import from_docstrings, from_pages
from gates.languages.python.explore.existing import TestModule
from gates.languages.python.explore.focus import Focus, Target
from gates.languages.python.explore.modules import public_imports
from gates.languages.python.explore.search import in_turns
from gates.languages.python.explore.signatures import from_signatures, is_evident
from gates.languages.python.explore.stripping import spread
from gates.languages.python.explore.trees import parse
from gates.repo.change import ChangedFile

_TESTS = 300
_FROM_TESTS = 1500
_FROM_SOURCE = 400


def from_tests(environment: Environment, ids: Sequence[str], nearest: Sequence[str]) -> list[Probe]:
    """From the tests that reach the change. With few of those, from their neighbours too."""
    reaching = sorted({id_of_test(case) for case in ids})
    wanted: dict[str, set[str] | None] = {}
    for test in in_turns(reaching, file_of)[:_TESTS]:
        wanted[file_of(test)] = (wanted.get(file_of(test)) or set()) | {name_of(test)}
    if len(reaching) < _TESTS // 10:
        wanted |= dict.fromkeys(nearest)
    workspace = environment.project.workspace
    found = (TestModule(workspace, path).probes(names) for path, names in sorted(wanted.items()))
    return spread(list(dict.fromkeys(probe for probes in found for probe in probes)), _FROM_TESTS)


def from_examples(environment: Environment, sources: Sequence[ChangedFile]) -> list[Probe]:
    workspace = environment.project.workspace
    probes: list[Probe] = []
    all_imports = []
    for file in sources:
        imports = public_imports(workspace, file.path, environment.source_roots)
        all_imports += imports
        probes += from_docstrings(file.after, imports)
    probes += from_pages(workspace, environment.package, all_imports)
    return spread(probes, _FROM_SOURCE)


def made_up(environment: Environment, focus: Focus, unreached: Sequence[Target]) -> list[Probe]:
    """Arguments are guessed only for a function that nothing else calls."""
    targets = [target for target in focus.targets if target in unreached or is_evident(target)]
    workspace = environment.project.workspace
    probes: list[Probe] = []
    for path in dict.fromkeys(target.path for target in targets):
        imports = public_imports(workspace, path, environment.source_roots)
        own = [target for target in targets if target.path == path]
        probes += from_signatures(own, parse(workspace.read(path)), imports)
    return spread(probes, _FROM_SOURCE)
