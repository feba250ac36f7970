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
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.contrasts import Observation, changed_lines, contrasted
from gates.languages.python.explore.focus import ChangedFunction
from gates.languages.python.explore.runs import Runs, Version
from gates.languages.python.explore.trees import parse
from gates.languages.python.explore.variants import KnownKeywords, options_in, variants
from gates.values import Place

# For each round: how many calls are varied, and how many variants they share.
_ROUNDS = ((40, 3200), (40, 2000), (20, 800))
_MOST_VARIANTS = 400
# A variant that does more work than this counts as several.
_ORDINARY_EVENTS = 1200
_MUTANTS = 20
_CALLS_PER_MUTANT = 120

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
        self._seeds: list[Call] = []
        self._pool: list[Call] = []  # all that ran on the head and may have met the change

    def add(self, seeds: Sequence[Call]) -> None:
        # A `repr` is a snapshot of internals, unless it is the very thing that changed.
        repr_changed = any(function.called_as == "__repr__" for function in self._focus.functions)
        presentable = [
            call
            for call in dict.fromkeys(seeds)
            if call.is_public and (repr_changed or "repr(" not in call.observed)
        ]
        operands = {call: _operands(call) for call in presentable}
        self._runs.on("head", [*presentable, *itertools.chain(*operands.values())])
        usable = [call for call in presentable if self._adds_to(call, operands[call])]
        self._seeds += usable
        self._pool += self._meeting_change(usable)

    def holding(self, owner: str) -> list[tuple[Call, str]]:
        """Seeds that make an object of this class, plainest first, and how each refers to it."""
        seeds = in_turns(sorted(self._seeds, key=_plainness), _shape)
        found = ((seed, self._runs.result("head", seed).instances.get(owner)) for seed in seeds)
        return [(seed, name.replace("@", seed.observed)) for seed, name in found if name]

    def unreached(self) -> list[ChangedFunction]:
        """The changed functions that no call so far runs to a result."""
        results = (self._runs.result("head", call) for call in self._pool)
        reached = {arc[0] for result in results if not result.error for arc in result.arcs}
        return [function for n, function in enumerate(self._focus.functions) if n not in reached]

    def differences(self) -> list[Observation]:
        seeds = self._parents(self._pool)
        options = options_in(seeds, self._focus)
        novel: list[Call] = []
        for parent_count, variant_count in _ROUNDS:
            seen = {arc for call in self._pool for arc in self._head_arcs(call)}
            parents = [*novel[: parent_count // 2], *seeds][:parent_count]
            seeds = [seed for seed in seeds if seed not in parents]
            known = set(self._pool)
            made = dict.fromkeys(self._variants(parents, options, variant_count))
            fresh = self._meeting_change([call for call in made if call not in known])
            self._pool += fresh
            novel = self._parents([p for p in fresh if not seen.issuperset(self._head_arcs(p))])
            # With no new path to follow up, a boundary may need a second argument changed.
            novel += [] if seeds else self._parents([p for p in fresh if p not in novel])
        self._runs.on("base", self._pool)
        return [found for call in self._pool if (found := self.compare(call, "base"))]

    def kills(self, mutants: Sequence[Mutant], first: Sequence[Call]) -> list[Observation]:
        """For planted bugs that none of `first` notices, the calls that do."""
        chosen = in_turns(mutants, lambda mutant: (mutant.path, mutant.function))[:_MUTANTS]
        pool = sorted(filter(self._can_be_pinned, self._pool), key=_plainness)
        pool = in_turns(pool, lambda call: (_callee(call), self._head_arcs(call)))
        jobs = [
            (mutant, call) for mutant in chosen for call in (*first, *self._reaching(mutant, pool))
        ]
        self._runs.prepare(jobs)
        found = [kill for mutant, call in jobs if (kill := self.compare(call, mutant))]
        caught = {kill.against for kill in found if kill.call in first}
        return [kill for kill in found if kill.against not in caught]

    def compare(self, call: Call, version: Version) -> Observation | None:
        head, other = self._runs.result("head", call), self._runs.result(version, call)
        return contrasted(call, version, head, other, self._focus)

    def commonness(self) -> Counter[Place]:
        """How many calls run each changed line."""
        results = (self._runs.result("head", call) for call in self._pool)
        return Counter(line for each in results for line in changed_lines(each, self._focus))

    def _head_arcs(self, call: Call) -> frozenset[tuple[int, int, int]]:
        return self._runs.result("head", call).arcs

    def _can_be_pinned(self, call: Call) -> bool:
        head, base = self._runs.result("head", call), self._runs.result("base", call)
        rejects = head.error is not None and head.error.meant and not head.early
        return bool(head.views or head.warnings or head.printed or rejects) and base.finished

    def _reaching(self, mutant: Mutant, pool: Sequence[Call]) -> list[Call]:
        functions = self._focus.functions
        wanted = {
            (number, line)
            for number, function in enumerate(functions)
            for line in mutant.reached_by or function.lines
            if function.path == mutant.path
        }
        reaching = (
            call
            for call in pool
            if mutant.at_import or any((n, line) in wanted for n, _, line in self._head_arcs(call))
        )
        chosen, work = [], 0
        for call in reaching:
            work += self._weight(call)
            if work > _CALLS_PER_MUTANT:
                break
            chosen.append(call)
        return chosen

    def _adds_to(self, call: Call, operands: Sequence[Call]) -> bool:
        """A comparison is worth observing only if the operator itself runs changed code."""
        lines = [self._runs.result("head", each).direct for each in (call, *operands)]
        return not operands or bool(lines[0].difference(*lines[1:]))

    def _meeting_change(self, calls: Sequence[Call]) -> list[Call]:
        results = dict(zip(calls, self._runs.on("head", calls), strict=True))
        finished = [call for call in calls if results[call].finished]
        # A changed table or pattern may be used from anywhere.
        return [p for p in finished if results[p].arcs or not self._focus.functions]

    def _parents(self, calls: Sequence[Call]) -> list[Call]:
        """Plain calls that between them take many paths, through every changed function."""
        working = [call for call in calls if not self._runs.result("head", call).early]
        lines = {p: changed_lines(self._runs.result("head", p), self._focus) for p in working}
        runners = Counter(line for reached in lines.values() for line in reached)

        def rarest_function(call: Call) -> Hashable:
            rarest = min(lines[call], key=lambda line: (runners[line], line), default=None)
            return rarest and self._focus.function_at(rarest)

        def promise(call: Call) -> tuple[bool, bool, tuple[int, str]]:
            result = self._runs.result("head", call)
            return not result.direct, result.error is not None, _plainness(call)

        ranked = in_turns(sorted(working, key=promise), _shape)
        ranked = in_turns(ranked, self._head_arcs)
        ranked = in_turns(ranked, lambda call: (lines[call], _callee(call)))
        return in_turns(ranked, rarest_function)

    def _weight(self, call: Call) -> int:
        return 1 + self._runs.result("head", call).events // _ORDINARY_EVENTS

    def _variants(self, parents: Sequence[Call], options: KnownKeywords, count: int) -> list[Call]:
        """What one parent can't use of its share goes to those after it."""
        made: list[Call] = []
        for place, parent in enumerate(reversed(parents)):
            share = min(count // (len(parents) - place), _MOST_VARIANTS)
            children = variants(parent, self._focus, options, share // self._weight(parent))
            count -= len(children) * self._weight(parent)
            made += children
        return sorted(made, key=lambda call: call.oddness)


def _plainness(call: Call) -> tuple[int, str]:
    return 40 * call.oddness + call.size, call.body


def _shape(call: Call) -> str:
    """The same for calls that differ only in the values of their literals."""
    return re.sub(r"[\d.]+", "0", re.sub(r"'[^']*'", "''", call.body))


def _callee(call: Call) -> str:
    return call.observed.partition("(")[0]


def _operands(call: Call) -> list[Call]:
    match parse(call.observed).body:
        case [ast.Expr(value=ast.Compare(left=left, comparators=[right]))]:
            start = call.body.removesuffix(call.observed)
            return [call.with_body(start + ast.unparse(side)) for side in (left, right)]
    return []
