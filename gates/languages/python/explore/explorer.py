"""The steps of an exploration, in order."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gates.contract.language import Difference, Exploration
from gates.contract.mutants import Mutant
from gates.languages.python.environment import Environment
from gates.languages.python.explore.choosing import covering, distinct, place_of
from gates.languages.python.explore.contrasts import ContrastKind, Observation
from gates.languages.python.explore.focus import focus_on
from gates.languages.python.explore.modules import module_name
from gates.languages.python.explore.rendering import TestFileDraft, reproduction
from gates.languages.python.explore.runs import Runs
from gates.languages.python.explore.search import Search
from gates.languages.python.explore.seeds import from_examples, from_tests, made_up
from gates.languages.python.explore.shrinking import shrink
from gates.languages.python.explore.signatures import on_objects
from gates.languages.python.writing import PythonWriter
from gates.repo.change import ChangedFile
from gates.values import Overlay

_DIFFERENCES = 10
_PINS = 6
_NEAREST = 2


@dataclass(frozen=True)
class PythonExplorer:
    environment: Environment
    writer: PythonWriter

    def explore(
        self,
        sources: Sequence[ChangedFile],
        base: Overlay,
        seeds: Sequence[str],
        seconds: float,
        unguarded: Sequence[Mutant] = (),
    ) -> Exploration:
        focus = focus_on(sources)
        runs = Runs(self.environment, base, focus, time.monotonic() + seconds)
        search = Search(runs)
        nearest = [path for file in sources for path in self.writer.tests_for(file.path)[:_NEAREST]]
        calls = from_tests(self.environment, seeds, nearest)
        search.add([*calls, *from_examples(self.environment, sources)])
        methods = [function for function in search.unreached() if function.owner]
        search.add([p for each in methods for p in on_objects(each, search.holding(each.owner))])
        search.add(made_up(self.environment, focus, search.unreached()))
        differing = search.differences()
        commonness = search.commonness()
        changes = shrink(distinct(differing, focus, commonness, _DIFFERENCES), runs)
        changes = distinct(changes, focus, commonness, _DIFFERENCES)
        pinned = [change for change in changes if change.contrast.kind is not ContrastKind.CRASHES]
        kills = search.kills(unguarded, [change.call for change in pinned])
        pins = shrink(covering(kills, _PINS), runs)
        runs.on("base", [pin.call for pin in pins])
        also_changes = {pin: search.compare(pin.call, "base") for pin in pins}

        def place(observation: Observation) -> tuple[str, int]:
            first = sources[0]
            return place_of(observation, focus, commonness) or (
                first.path,
                min(first.lines, default=1),
            )

        def difference(change: Observation) -> Difference:
            (path, line), contrast = place(change), change.contrast
            return Difference(
                path=path,
                line=line,
                call=reproduction(change),
                before=contrast.before,
                after=contrast.after,
                crashes=contrast.kind is ContrastKind.CRASHES,
            )

        shown: dict[Observation, Observation | None] = {change: change for change in pinned}
        shown |= {
            p: c
            for p, c in also_changes.items()
            if not c or c.contrast.kind != ContrastKind.CRASHES
        }
        tests, names = self._written({observation: place(observation)[0] for observation in shown})
        return Exploration(
            differences=tuple(map(difference, changes)),
            tests=tests,
            shown_by={n: difference(change) for f, n in names.items() if (change := shown[f])},
            cut_short=runs.cut_short,
        )

    def _written(
        self, paths: Mapping[Observation, str]
    ) -> tuple[dict[str, str], dict[Observation, str]]:
        """A file for each source file, and each observation's name in it."""
        drafts = {path: self._draft(path) for path in sorted(set(paths.values()))}
        names: dict[Observation, str] = {}
        for observation, path in paths.items():
            is_new = all(observation.call != other.call for other in names)
            if is_new and (name := drafts[path].add(observation, list(names.values()))):
                names[observation] = name
        used = {paths[observation] for observation in names}
        return {path: draft.source() for path, draft in drafts.items() if path in used}, names

    def _draft(self, source_path: str) -> TestFileDraft:
        module = module_name(source_path, self.environment.source_roots)
        return TestFileDraft(
            self.writer.new_path(source_path), module, self.writer.habits_for(source_path)
        )
