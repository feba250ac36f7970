"""Which changed files the model is shown, and how they are shared among its calls."""

from collections import Counter
from dataclasses import dataclass

from gates.baseline.package import InstalledPackage
from gates.baseline.result import Baseline
from gates.repo.change import ChangedFile

_MOST_FILES = 20
_MOST_STATEMENTS = 600
_STATEMENTS_PER_CALL = 150
_MOST_CALLS = 4


@dataclass(frozen=True)
class Ranking:
    targets: tuple[ChangedFile, ...]  # the least guarded first
    left_out: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]  # the paths for each call; one group for a small change

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.targets]


def rank(package: InstalledPackage, baseline: Baseline) -> Ranking:
    gaps = Counter(mutant.path for mutant in baseline.unguarded)
    gaps.update(path for path, _ in baseline.unreached)
    size = {path: len(statements) for path, statements in package.statements.items()}
    ordered = sorted(package.sources, key=lambda f: (-gaps[f.path], -size[f.path], f.path))
    targets, left_out, total = list[ChangedFile](), [], 0
    for file in ordered:
        if targets and (len(targets) == _MOST_FILES or total + size[file.path] > _MOST_STATEMENTS):
            left_out.append(file.path)
        else:
            targets.append(file)
            total += size[file.path]
    calls = min(max(1, -(-total // _STATEMENTS_PER_CALL)), _MOST_CALLS, len(targets))
    groups: list[list[str]] = [[] for _ in range(calls)]
    for file in targets:
        min(groups, key=lambda group: sum(size[path] for path in group)).append(file.path)
    return Ranking(tuple(targets), tuple(left_out), tuple(tuple(g) for g in groups if g))
