"""Where a finding is shown, and the name that it keeps when lines move."""

import hashlib

from gates.baseline.package import InstalledPackage
from gates.values import Place


def changed_line_near(package: InstalledPackage, path: str, line: int) -> Place:
    """A forge comments only on changed lines."""
    return path, min(_choices(package, path) or [line or 1], key=lambda each: abs(each - line))


def fingerprint(package: InstalledPackage, place: Place, *, passes_on_base: bool) -> str:
    """From the line's text. On one line, a regression and a promise never kept are two faults."""
    path, line = place
    lines = (package.workspace.read(path) or b"").split(b"\n")
    text = b"".join(b"".join(lines[line - 1 : line]).split())
    named = repr((path, package.function_at(path, line), text, passes_on_base))
    return hashlib.sha256(named.encode()).hexdigest()[:16]


def moved(package: InstalledPackage, name: str, path: str, line: int) -> Place:
    """The place of an earlier finding on this head."""
    for each in sorted(_choices(package, path), key=lambda each: abs(each - line)):
        if name in (fingerprint(package, (path, each), passes_on_base=on) for on in (True, False)):
            return path, each
    return changed_line_near(package, path, line)


def _choices(package: InstalledPackage, path: str) -> list[int]:
    added = next((file.lines for file in package.sources if file.path == path), frozenset())
    statements = package.statements.get(path, {})
    running = {*statements, *(n for lines in statements.values() for n in lines)}
    return sorted(running & added or running)
