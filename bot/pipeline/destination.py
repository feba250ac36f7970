"""Choosing the existing test file that a new test should join."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from gates.baseline.package import InstalledPackage
from gates.contract.language import Role
from gates.existing.parts import words
from gates.judge.evidence import MeasuredPackage
from gates.repo.generated import is_generated
from gates.repo.line_edits import line_edits
from gates.values import TestFile

# How much more alike a file must be to win over the one ranked before it.
_HEAD_START = 0.1
_PATCH_CONTEXT = 3  # lines


def clashes_with_updates(measured: MeasuredPackage, file: TestFile) -> bool:
    """The additions and the updates must apply in either order, and work together."""
    updated = measured.updated.get(file.path)
    if updated is None:
        return False
    before = measured.package.workspace.read(file.path) or b""
    additions, edits = line_edits(before, file.content), line_edits(before, updated)
    dropped = _names(before) - _names(updated)
    return any(
        dropped & _names(text) or start - _PATCH_CONTEXT <= at <= end + _PATCH_CONTEXT
        for at, _, text in additions
        for start, end, _ in edits
    )


def _names(content: bytes) -> set[str]:
    return words(content.decode(errors="replace"))


def destination_of(measured: MeasuredPackage, test: TestFile, source_path: str) -> TestFile | None:
    """`test` holds the tests of one function, with what they need."""
    package = measured.package
    paths = package.writer.nearest_tests(source_path)
    lines = package.statements.get(source_path, ())
    changed = {package.function_at(source_path, line).rpartition(".")[2] for line in lines}
    return most_alike(test, editable_tests(package, paths), changed)


def editable_tests(package: InstalledPackage, paths: Iterable[str]) -> list[TestFile]:
    """Those of the files that people write tests in, and that we can read."""
    workspace, runs = package.workspace, set(package.toolchain.test_files())
    files = (
        TestFile(path=path, content=workspace.read(path) or b"")
        for path in paths
        if path in runs and package.syntax.role(path) is Role.TEST
    )
    return [
        file
        for file in files
        if not is_generated(file.path, file.content, workspace)
        and not package.syntax.inspect(file).error
    ]


def most_alike(
    test: TestFile, options: Sequence[TestFile], changed: Iterable[str] = ()
) -> TestFile | None:
    """The `options` come best first. `changed` holds the names of the changed functions."""
    wanted = _vocabulary(test)
    called = wanted.keys() & map(str.encode, changed)
    # Most files that run a function only pass through it. One that names it is about it.
    options = [option for option in options if called & _vocabulary(option).keys()] or options
    vocabularies = [_vocabulary(option) for option in options]

    def likeness(rank: int) -> float:
        """The share of the test's names that this file uses more densely than the others do."""
        shares = []
        for name in wanted:
            densities = [_density(name, vocabulary) for vocabulary in vocabularies]
            if any(densities):
                shares.append(densities[rank] / sum(densities))
        return sum(shares) / (len(shares) or 1) - _HEAD_START * rank

    return options[max(range(len(options)), key=likeness)] if options else None


def _vocabulary(file: TestFile) -> Counter[bytes]:
    return Counter(re.findall(rb"[A-Za-z_]\w{2,}", file.content))


def _density(name: bytes, vocabulary: Counter[bytes]) -> float:
    return vocabulary[name] / math.sqrt(vocabulary.total() or 1)
