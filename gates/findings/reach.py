"""Which existing tests can notice a fix."""

from collections.abc import Mapping

from gates.contract.trials import file_of
from gates.judge.evidence import MeasuredPackage
from gates.repo.line_edits import line_edits

# Passing tests that take no longer than this together are all run.
_QUICK_SECONDS = 10


def cases_to_try(measured: MeasuredPackage, fixed: Mapping[str, bytes]) -> list[str]:
    """Whole files are kept, since a test can rely on a fixture that an earlier one ran."""
    green = measured.baseline.green
    bodies = {path: _edited_bodies(measured, path, content) for path, content in fixed.items()}
    if not all(bodies.values()) or sum(case.seconds for case in green) <= _QUICK_SECONDS:
        return [case.id for case in green]
    files = {
        file_of(case.id)
        for case in green
        if case.spawns or any(bodies[path] & case.lines.get(path, frozenset()) for path in bodies)
    }
    return [case.id for case in green if file_of(case.id) in files or not files]


def _edited_bodies(measured: MeasuredPackage, path: str, fixed: bytes) -> set[int]:
    """The lines of the edited functions, or none if the baseline cannot tell who runs them.

    It counts lines only in changed functions, and lays those that run on import to no test.
    """
    package, on_import = measured.package, measured.baseline.import_lines
    edits = line_edits(package.workspace.read(path) or b"", fixed)
    # An insertion counts as an edit of the line before it.
    edited = {line for start, end, _ in edits for line in range(min(start + 1, end), end + 1)}
    names = {package.function_at(path, line) for line in edited}
    changed = {package.function_at(path, line) for line in package.statements[path]} - {""}
    if on_import is None or not names <= changed:
        return set()
    functions = [found for found in package.definitions[path] if found.name in names]
    bodies = {line for f in functions for line in range(f.first_line + 1, f.last_line + 1)}
    return bodies if edited <= bodies and bodies.isdisjoint(on_import.get(path, ())) else set()
