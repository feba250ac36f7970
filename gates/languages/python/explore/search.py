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
from gates.languages.python.explore.nodes import expression
from gates.languages.python.explore.runs import CallResult, CallRuns, Version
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
    def __init__(self, runs: CallRuns) -> None:
        self._runs, self._focus = runs, runs.focus
        self._seeds: list[Call] = []
        self._calls: list[Call] = []  # all that ran on the head and may have reached the change

    def add(self, seeds: Sequence[Call]) -> None:
        # A `repr` is a snapshot of internals, so it is observed only if it changed.
        repr_changed = any(function.called_as == "__repr__" for function in self._focus.functions)
        public = [
            call
            for call in dict.fromkeys(seeds)
            if call.is_public and (repr_changed or "repr(" not in call.observed)
        ]
        operands = {call: _operands(call) for call in public}
        self._runs.on("head", [*public, *itertools.chain(*operands.values())])
        usable = [call for call in public if self._adds_to(call, operands[call])]
        self._seeds += usable
        self._calls += self._reaching_change(usable)

    def holding(self, owner: str) -> list[tuple[Call, str]]:
        """Seeds that make an object of this class, plainest first, and how each refers to it."""
        seeds = in_turns(sorted(self._seeds, key=_plainness), _shape)
        found = ((seed, self._head(seed).instances.get(owner)) for seed in seeds)
        return [(seed, name.replace("@", seed.observed)) for seed, name in found if name]

    def unreached(self) -> list[ChangedFunction]:
        """The changed functions that no call so far runs to a result."""
        results = map(self._head, self._calls)
        reached = {arc[0] for result in results if not result.error for arc in result.arcs}
        return [function for n, function in enumerate(self._focus.functions) if n not in reached]

    def differences(self) -> list[Observation]:
        seeds = self._parents(self._calls)
        options = options_in(seeds, self._focus)
        novel: list[Call] = []
        for parent_count, variant_count in _ROUNDS:
            seen = {arc for call in self._calls for arc in self._head_arcs(call)}
            parents = [*novel[: parent_count // 2], *seeds][:parent_count]
            seeds = [seed for seed in seeds if seed not in parents]
            known = set(self._calls)
            made = dict.fromkeys(self._variants(parents, options, variant_count))
            fresh = self._reaching_change([call for call in made if call not in known])
            self._calls += fresh
            novel = self._parents([call for call in fresh if not self._head_arcs(call) <= seen])
            # With no new path to follow up, a boundary may need a second argument changed.
            novel += [] if seeds else self._parents([each for each in fresh if each not in novel])
        self._runs.on("base", self._calls)
        return [found for call in self._calls if (found := self.compare(call, "base"))]

    def kills(self, mutants: Sequence[Mutant], first: Sequence[Call]) -> list[Observation]:
        """For planted bugs that none of `first` notices, the calls that do."""
        chosen = in_turns(mutants, lambda mutant: (mutant.path, mutant.function))[:_MUTANTS]
        calls = sorted(filter(self._can_be_pinned, self._calls), key=_plainness)
        calls = in_turns(calls, lambda call: (_callee(call), self._head_arcs(call)))
        wanted = [(bug, call) for bug in chosen for call in (*first, *self._reaching(bug, calls))]
        self._runs.prepare(wanted)
        found = [kill for mutant, call in wanted if (kill := self.compare(call, mutant))]
        caught = {kill.against for kill in found if kill.call in first}
        return [kill for kill in found if kill.against not in caught]

    def compare(self, call: Call, version: Version) -> Observation | None:
        head, other = self._runs.result("head", call), self._runs.result(version, call)
        return contrasted(call, version, head, other, self._focus)

    def commonness(self) -> Counter[Place]:
        """How many calls run each changed line."""
        results = map(self._head, self._calls)
        return Counter(line for each in results for line in changed_lines(each, self._focus))

    def _head(self, call: Call) -> CallResult:
        return self._runs.result("head", call)

    def _head_arcs(self, call: Call) -> frozenset[tuple[int, int, int]]:
        return self._head(call).arcs

    def _can_be_pinned(self, call: Call) -> bool:
        head, base = self._head(call), self._runs.result("base", call)
        rejects = head.error is not None and head.error.deliberate and not head.in_setup
        return bool(head.views or head.warnings or head.printed or rejects) and base.finished

    def _reaching(self, mutant: Mutant, calls: Sequence[Call]) -> list[Call]:
        functions = self._focus.functions
        wanted = {
            (number, line)
            for number, function in enumerate(functions)
            for line in mutant.reached_by or function.lines
            if function.path == mutant.path
        }
        reaching = (
            call
            for call in calls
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
        lines = [self._head(each).direct for each in (call, *operands)]
        return not operands or bool(lines[0].difference(*lines[1:]))

    def _reaching_change(self, calls: Sequence[Call]) -> list[Call]:
        self._runs.on("head", calls)
        finished = [call for call in calls if self._head(call).finished]
        # A changed table or pattern may be used from anywhere.
        return [each for each in finished if self._head_arcs(each) or not self._focus.functions]

    def _parents(self, calls: Sequence[Call]) -> list[Call]:
        """Plain calls that between them take many paths, through every changed function."""
        working = [call for call in calls if not self._head(call).in_setup]
        lines = {call: changed_lines(self._head(call), self._focus) for call in working}
        commonness = Counter(line for reached in lines.values() for line in reached)

        def rarest_function(call: Call) -> Hashable:
            rarest = min(lines[call], key=lambda line: (commonness[line], line), default=None)
            return rarest and self._focus.function_at(rarest)

        def rank(call: Call) -> tuple[bool, bool, tuple[int, str]]:
            result = self._head(call)
            return not result.direct, result.error is not None, _plainness(call)

        ranked = in_turns(sorted(working, key=rank), _shape)
        ranked = in_turns(ranked, self._head_arcs)
        ranked = in_turns(ranked, lambda call: (lines[call], _callee(call)))
        return in_turns(ranked, rarest_function)

    def _weight(self, call: Call) -> int:
        return 1 + self._head(call).events // _ORDINARY_EVENTS

    def _variants(self, parents: Sequence[Call], options: KnownKeywords, count: int) -> list[Call]:
        """What one parent can't use of its share goes to those after it."""
        made: list[Call] = []
        for index, parent in enumerate(reversed(parents)):
            share = min(count // (len(parents) - index), _MOST_VARIANTS)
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
    match expression(call.observed):
        case ast.Compare(left=left, comparators=[right]):
            start = call.body.removesuffix(call.observed)
            return [call.with_body(start + ast.unparse(side)) for side in (left, right)]
    return []
