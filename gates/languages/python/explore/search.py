"""The search: replay the seeds, then vary those that reach the change, guided by coverage.

Every bound is a count, so that the result is the same on any machine under any load.
"""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from gates.contract.mutants import Mutant
from gates.languages.python.explore.calls import Probe
from gates.languages.python.explore.contrasts import Finding, changed_lines, finding
from gates.languages.python.explore.focus import Place, Target
from gates.languages.python.explore.runs import Runs, Version
from gates.languages.python.explore.trees import parse
from gates.languages.python.explore.variants import Options, options_in, variants

# For each round: how many probes are varied, and how many variants they share.
_ROUNDS = ((40, 3200), (40, 2000), (20, 800))
_MOST_VARIANTS = 400
# A variant that does more work than this counts as several.
_ORDINARY_EVENTS = 1200
_MUTANTS = 20
_PROBES_PER_MUTANT = 120

Item = TypeVar("Item")


def in_turns(items: Iterable[Item], group: Callable[[Item], Hashable]) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(group(item), []).append(item)
    turns = itertools.zip_longest(*groups.values())
    return [item for turn in turns for item in turn if item is not None]


class Search:
    def __init__(self, runs: Runs) -> None:
        self._runs, self._focus = runs, runs.focus
        self._seeds: list[Probe] = []
        self._pool: list[Probe] = []  # all that ran on the head and may have met the change

    def add(self, seeds: Sequence[Probe]) -> None:
        # A `repr` is a snapshot of internals, unless it is the very thing that changed.
        repr_changed = any(target.called_as == "__repr__" for target in self._focus.targets)
        presentable = [
            probe
            for probe in dict.fromkeys(seeds)
            if probe.is_public and (repr_changed or "repr(" not in probe.observed)
        ]
        operands = {probe: _operands(probe) for probe in presentable}
        self._runs.on("head", [*presentable, *itertools.chain(*operands.values())])
        usable = [probe for probe in presentable if self._adds_to(probe, operands[probe])]
        self._seeds += usable
        self._pool += self._meeting_change(usable)

    def holding(self, owner: str) -> list[tuple[Probe, str]]:
        """Seeds that make an object of this class, plainest first, and how each refers to it."""
        seeds = in_turns(sorted(self._seeds, key=_plainness), _shape)
        found = ((seed, self._runs.outcome("head", seed).instances.get(owner)) for seed in seeds)
        return [(seed, name.replace("@", seed.observed)) for seed, name in found if name]

    def unreached(self) -> list[Target]:
        """The changed functions that no probe so far runs to a result."""
        outcomes = (self._runs.outcome("head", probe) for probe in self._pool)
        reached = {arc[0] for outcome in outcomes if not outcome.error for arc in outcome.arcs}
        return [target for n, target in enumerate(self._focus.targets) if n not in reached]

    def differences(self) -> list[Finding]:
        seeds = self._parents(self._pool)
        options = options_in(seeds, self._focus)
        novel: list[Probe] = []
        for parent_count, variant_count in _ROUNDS:
            seen = {arc for probe in self._pool for arc in self._head_arcs(probe)}
            parents = [*novel[: parent_count // 2], *seeds][:parent_count]
            seeds = [seed for seed in seeds if seed not in parents]
            known = set(self._pool)
            made = dict.fromkeys(self._variants(parents, options, variant_count))
            fresh = self._meeting_change([probe for probe in made if probe not in known])
            self._pool += fresh
            novel = self._parents([p for p in fresh if not seen.issuperset(self._head_arcs(p))])
            # With no new path to follow up, a boundary may need a second argument changed.
            novel += [] if seeds else self._parents([p for p in fresh if p not in novel])
        self._runs.on("base", self._pool)
        return [found for probe in self._pool if (found := self.compare(probe, "base"))]

    def kills(self, mutants: Sequence[Mutant], first: Sequence[Probe]) -> list[Finding]:
        """For planted bugs that none of `first` notices, the probes that do."""
        chosen = in_turns(mutants, lambda mutant: (mutant.path, mutant.function))[:_MUTANTS]
        pool = sorted(filter(self._can_be_pinned, self._pool), key=_plainness)
        pool = in_turns(pool, lambda probe: (_callee(probe), self._head_arcs(probe)))
        jobs = [
            (mutant, probe)
            for mutant in chosen
            for probe in (*first, *self._reaching(mutant, pool))
        ]
        self._runs.prepare(jobs)
        found = [kill for mutant, probe in jobs if (kill := self.compare(probe, mutant))]
        caught = {kill.against for kill in found if kill.probe in first}
        return [kill for kill in found if kill.against not in caught]

    def compare(self, probe: Probe, version: Version) -> Finding | None:
        head, other = self._runs.outcome("head", probe), self._runs.outcome(version, probe)
        return finding(probe, version, head, other, self._focus)

    def commonness(self) -> Counter[Place]:
        """How many probes run each changed line."""
        outcomes = (self._runs.outcome("head", probe) for probe in self._pool)
        return Counter(line for each in outcomes for line in changed_lines(each, self._focus))

    def _head_arcs(self, probe: Probe) -> frozenset[tuple[int, int, int]]:
        return self._runs.outcome("head", probe).arcs

    def _can_be_pinned(self, probe: Probe) -> bool:
        head, base = self._runs.outcome("head", probe), self._runs.outcome("base", probe)
        rejects = head.error is not None and head.error.meant and not head.early
        return bool(head.views or head.warnings or head.printed or rejects) and base.finished

    def _reaching(self, mutant: Mutant, pool: Sequence[Probe]) -> list[Probe]:
        targets = self._focus.targets
        wanted = {
            (number, line)
            for number, target in enumerate(targets)
            for line in mutant.reached_by or target.lines
            if target.path == mutant.path
        }
        reaching = (
            probe
            for probe in pool
            if mutant.at_import or any((n, line) in wanted for n, _, line in self._head_arcs(probe))
        )
        chosen, work = [], 0
        for probe in reaching:
            work += self._weight(probe)
            if work > _PROBES_PER_MUTANT:
                break
            chosen.append(probe)
        return chosen

    def _adds_to(self, probe: Probe, operands: Sequence[Probe]) -> bool:
        """A comparison is worth observing only if the operator itself runs changed code."""
        lines = [self._runs.outcome("head", each).direct for each in (probe, *operands)]
        return not operands or bool(lines[0].difference(*lines[1:]))

    def _meeting_change(self, probes: Sequence[Probe]) -> list[Probe]:
        outcomes = dict(zip(probes, self._runs.on("head", probes), strict=True))
        finished = [probe for probe in probes if outcomes[probe].finished]
        # A changed table or pattern may be used from anywhere.
        return [p for p in finished if outcomes[p].arcs or not self._focus.targets]

    def _parents(self, probes: Sequence[Probe]) -> list[Probe]:
        """Plain probes that between them take many paths, through every changed function."""
        working = [probe for probe in probes if not self._runs.outcome("head", probe).early]
        lines = {p: changed_lines(self._runs.outcome("head", p), self._focus) for p in working}
        runners = Counter(line for reached in lines.values() for line in reached)

        def rarest_function(probe: Probe) -> Hashable:
            rarest = min(lines[probe], key=lambda line: (runners[line], line), default=None)
            return rarest and self._focus.target_at(rarest)

        def promise(probe: Probe) -> tuple[bool, bool, tuple[int, str]]:
            outcome = self._runs.outcome("head", probe)
            return not outcome.direct, outcome.error is not None, _plainness(probe)

        ranked = in_turns(sorted(working, key=promise), _shape)
        ranked = in_turns(ranked, self._head_arcs)
        ranked = in_turns(ranked, lambda probe: (lines[probe], _callee(probe)))
        return in_turns(ranked, rarest_function)

    def _weight(self, probe: Probe) -> int:
        return 1 + self._runs.outcome("head", probe).events // _ORDINARY_EVENTS

    def _variants(self, parents: Sequence[Probe], options: Options, count: int) -> list[Probe]:
        """What one parent can't use of its share goes to those after it."""
        made: list[Probe] = []
        for place, parent in enumerate(reversed(parents)):
            share = min(count // (len(parents) - place), _MOST_VARIANTS)
            children = variants(parent, self._focus, options, share // self._weight(parent))
            count -= len(children) * self._weight(parent)
            made += children
        return sorted(made, key=lambda probe: probe.oddness)


def _plainness(probe: Probe) -> tuple[int, str]:
    return 40 * probe.oddness + probe.size, probe.body


def _shape(probe: Probe) -> str:
    """The same for probes that differ only in the values of their literals."""
    return re.sub(r"[\d.]+", "0", re.sub(r"'[^']*'", "''", probe.body))


def _callee(probe: Probe) -> str:
    return probe.observed.partition("(")[0]


def _operands(probe: Probe) -> list[Probe]:
    match parse(probe.observed).body:
        case [ast.Expr(value=ast.Compare(left=left, comparators=[right]))]:
            start = probe.body.removesuffix(probe.observed)
            return [probe.with_body(start + ast.unparse(side)) for side in (left, right)]
    return []
