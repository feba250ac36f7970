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
from gates.languages.python.explore.rendering import ObservedTests, reproduction
from gates.languages.python.explore.runs import CallRuns
from gates.languages.python.explore.search import Search
from gates.languages.python.explore.seeds import from_examples, from_tests, made_up
from gates.languages.python.explore.shrinking import shrink
from gates.languages.python.explore.signatures import on_objects
from gates.languages.python.project.modules import module_name
from gates.languages.python.writing import PythonWriter
from gates.repo.change import ChangedFile
from gates.values import Overlay, Place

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
        merged_into = [path for file in sources for path in self.writer.tests_for(file.path)[:1]]
        runs = CallRuns(self.environment, base, focus, merged_into, time.monotonic() + seconds)
        search = Search(runs)
        nearest = [path for file in sources for path in self.writer.tests_for(file.path)[:_NEAREST]]
        calls = from_tests(self.environment, seeds, nearest)
        search.add([*calls, *from_examples(self.environment, sources)])
        methods = [function for function in search.unreached() if function.owner]
        search.add([c for each in methods for c in on_objects(each, search.holding(each.owner))])
        search.add(made_up(self.environment, focus, search.unreached()))
        differing = search.differences()
        commonness = search.commonness()
        changes = shrink(distinct(differing, focus, commonness, _DIFFERENCES), runs)
        changes = distinct(changes, focus, commonness, _DIFFERENCES)
        pinned = list(filter(_can_be_a_test, changes))
        kills = search.kills(unguarded, [change.call for change in pinned])
        pins = list(filter(_can_be_a_test, shrink(covering(kills, _PINS), runs)))
        runs.on("base", [pin.call for pin in pins])
        first_change = sources[0].path, min(sources[0].lines, default=1)

        def place(observation: Observation) -> Place:
            return place_of(observation, focus, commonness) or first_change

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

        # For each observation to write as a test, the difference from the base that it shows.
        shown: dict[Observation, Observation | None] = {change: change for change in pinned}
        on_base = {pin: search.compare(pin.call, "base") for pin in pins}
        shown |= {pin: each for pin, each in on_base.items() if not each or _can_be_a_test(each)}
        tests, names = self._written({observation: place(observation)[0] for observation in shown})

        def alone(*, of_base: bool) -> dict[str, str]:
            files = {change: self._file_for(place(change)[0]) for change in changes}
            written = (c for c, file in files.items() if file.add(c, (), of_base=of_base))
            return {reproduction(change): files[change].text() for change in written}

        return Exploration(
            differences=tuple(map(difference, changes)),
            tests=tests,
            shown_by={names[key]: difference(each) for key in names if (each := shown[key])},
            cut_short=runs.cut_short,
            reproductions=alone(of_base=True),
            pins=alone(of_base=False),
        )

    def _written(
        self, paths: Mapping[Observation, str]
    ) -> tuple[dict[str, str], dict[Observation, str]]:
        """A file for each source file, and each observation's name in it."""
        files = {path: self._file_for(path) for path in sorted(set(paths.values()))}
        names: dict[Observation, str] = {}
        for observation, path in paths.items():
            is_new = all(observation.call != other.call for other in names)
            if is_new and (name := files[path].add(observation, list(names.values()))):
                names[observation] = name
        used = {paths[observation] for observation in names}
        return {path: file.text() for path, file in files.items() if path in used}, names

    def _file_for(self, source: str) -> ObservedTests:
        module = module_name(source, self.environment.source_roots, self.environment.package)
        return ObservedTests(self.writer.new_path(source), module, self.writer.habits_for(source))


def _can_be_a_test(observation: Observation) -> bool:
    """A crash is only reported, and a test may add no line that does not run."""
    crashes = observation.contrast.kind is ContrastKind.CRASHES
    return not crashes and not observation.head.has_unrun_lines
