"""The tests that a change adds, in new files and in existing ones."""

from bot.pipeline.reading import ScopedChange
from gates.contract.language import Role, TestShape
from gates.existing.parts import inspected
from gates.languages.registry import classify


def added_tests(scoped: ScopedChange) -> dict[str, list[str]]:
    """Their ids, by file. For a new file, whose every test counts, the list is empty.

    A test that was only edited, moved or renamed is not added.
    """
    files = scoped.change.files
    before = {file.path: _tests(file.old_path or file.path, file.before) or () for file in files}
    after = {file.path: _tests(file.path, file.after) for file in files}
    kept = {(path, s.name, s.fingerprint) for path, shapes in after.items() for s in shapes or ()}
    gone = {
        s.fingerprint
        for path, old in before.items()
        for s in old
        if (path, s.name, s.fingerprint) not in kept
    }
    added: dict[str, list[str]] = {}
    for path, shapes in after.items():
        names = {shape.name for shape in before[path]}
        renamed = gone & {s.fingerprint for s in shapes or () if s.name not in names}
        # A renamed test leaves its name free for a new one.
        known = {shape.name for shape in before[path] if shape.fingerprint not in renamed}
        new = [s.name for s in shapes or () if s.name not in known and s.fingerprint not in gone]
        if shapes is None or (new and len(new) == len(shapes)):
            added[path] = []
        elif new:
            added[path] = [f"{path}::{name}" for name in new]
    return added


def _tests(path: str, content: bytes | None) -> tuple[TestShape, ...] | None:
    """None for a test file that does not parse, which the gates then reject."""
    language, role = classify(path) or (None, None)
    if language is None or role is not Role.TEST or content is None or path.endswith(".snap"):
        return ()
    inspection = inspected(path, content)
    return None if inspection.error else inspection.tests
