"""Which test files are about a changed source file, going by what they were seen to run."""

import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from gates.baseline.package import InstalledPackage
from gates.baseline.result import Baseline
from gates.contract.trials import file_of
from gates.repo.generated import without_generated


def guided(package: InstalledPackage, baseline: Baseline) -> InstalledPackage:
    """With a writer that goes by the baseline, wherever a test ran a changed file."""
    ranked = {file.path: related_tests(package, baseline, file.path) for file in package.sources}
    writer = package.writer.guided_by({path: tests for path, tests in ranked.items() if tests})
    return replace(package, tools=replace(package.tools, writer=writer))


def related_tests(package: InstalledPackage, baseline: Baseline, source: str) -> list[str]:
    """A namesake comes first, and then the files that are most taken up with the changed code."""
    loaded = [file.path for file in package.data] if not package.statements[source] else []
    changed = {package.function_at(source, line) for line in package.statements[source]}
    bodies = {
        line
        for found in package.definitions[source]
        if found.is_function and found.name in changed
        for line in range(found.first_line, found.last_line + 1)
    }
    sizes = Counter(file_of(case.id) for case in baseline.green)
    running, reaching = Counter[str](), Counter[str]()
    for case in baseline.green:
        lines = case.lines.get(source, frozenset())
        reaches = not bodies.isdisjoint(lines) or any(path in case.lines for path in loaded)
        if lines or reaches:
            running[file_of(case.id)] += 1
            reaching[file_of(case.id)] += reaches
    guessed = package.writer.nearest_tests(source)

    def rank(path: str) -> tuple[bool, float, int, float, str]:
        return (
            _subject(path) != _subject(source),
            -math.sqrt(reaching[path]) * reaching[path] / sizes[path],
            guessed.index(path) if path in guessed else len(guessed),
            -running[path] / sizes[path],
            path,
        )

    # A file that is named for the source belongs with it even if it runs none of it yet.
    namesakes = [path for path in guessed[:1] if _subject(path) == _subject(source)]
    ranked = sorted({*running, *(path for path in namesakes if path in sizes)}, key=rank)
    if +reaching:
        ranked = [path for path in ranked if reaching[path] or _subject(path) == _subject(source)]
    return without_generated(ranked, package.workspace)


def _subject(path: str) -> list[str]:
    file = PurePosixPath(path)
    words = re.findall(r"[^\W_]+", file.stem.lower())
    own = [word for word in words if word not in ("test", "tests", "spec", "index", "init")]
    return own or re.findall(r"[^\W_]+", file.parent.name.lower())
