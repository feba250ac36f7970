"""Runs probes on the base and the head, and turns a difference into tests of the two results."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from gates.contract.language import RAISES
from gates.contract.probes import MARK, Result, Site
from gates.contract.trials import SessionReport, Status, Trial, name_of
from gates.findings.inputs import resembling, size, smaller
from gates.findings.versions import Versions, complaint
from gates.languages.editors import editor_for
from gates.values import TestFile

MOST_PROBES = 20  # in one file
_MOST_SHRINKS = 5
_ONE_SITE = "A probe is one test, without parameters, that has one `observe`."


@dataclass(frozen=True)
class Comparison:
    """How one probe did."""

    file: TestFile
    name: str  # empty when the whole file is at fault
    call: str = ""
    base: Result | None = None
    head: Result | None = None
    problem: str = ""  # why it shows nothing
    agreeing: int = 0  # for one that varies its input and found no difference: how many it tried

    @property
    def differs(self) -> bool:
        return not self.problem and self.base != self.head

    @property
    def works_on_base(self) -> bool:
        return bool(self.agreeing or (self.base and not self.base.error))


@dataclass(frozen=True)
class _Search:
    """For the smallest input on which the two versions differ."""

    inputs: Sequence[JsonValue]
    best: JsonValue = None
    kind: str = ""  # of the head's result for `best`, which shrinking must keep


class Prober:
    def __init__(self, versions: Versions) -> None:
        self._versions, self._package = versions, versions.measured.package
        self._editor = editor_for(self._package.language, self._package.toolchain.versions)

    def compare(self, file: TestFile) -> list[Comparison]:
        """Raises DeadlineError."""
        try:
            return self._compare(file)
        except ValueError as error:
            return [Comparison(file, "", problem=str(error))]

    def _compare(self, file: TestFile) -> list[Comparison]:
        sites = self._sites(file)
        usable = {name: own[0] for name, own in sites.items() if len(own) == 1}
        found = {n: Comparison(file, n, problem=_ONE_SITE) for n in sites if n not in usable}
        searches = {n: _Search(resembling(s.examples)) for n, s in usable.items() if s.examples}
        base, head = self._observe(file, usable, searches)
        for name, site in usable.items():
            if name not in searches:
                found[name] = _compared(Comparison(file, name, site.call), base, head)
            elif not (old := _hashes(base, name)) or not (new := _hashes(head, name)):
                found[name] = _unfinished(Comparison(file, name, site.call), base, head)
                del searches[name]
            elif narrowed := _narrowed(searches.pop(name), old, new):
                searches[name] = narrowed
            else:
                worked = sum(each.startswith("v") for each in old)
                problem = "" if worked else "Every input raises an error on the base."
                found[name] = Comparison(file, name, site.call, problem=problem, agreeing=worked)
        if searches:
            found |= self._shrunk(file, usable, searches)
        return [found[name] for name in sites]

    def as_tests(self, comparison: Comparison) -> tuple[TestFile, TestFile | None] | None:
        """A test of the base's result, and one of the head's if that can be written."""
        base, head = comparison.base, comparison.head
        if not comparison.differs or not base or not head:
            return None
        reproduction = self._asserting(comparison, base, head)
        return (reproduction, self._asserting(comparison, head, base)) if reproduction else None

    def _asserting(self, probe: Comparison, result: Result, unlike: Result) -> TestFile | None:
        try:
            alone = self._package.writer.prune(probe.file, [probe.name])
            return None if result.is_opaque else self._editor.asserting(alone, result, unlike)
        except ValueError:
            return None

    def _sites(self, file: TestFile) -> dict[str, list[Site]]:
        inspection = self._package.syntax.inspect(file)
        if inspection.error:
            raise ValueError(f"The file does not parse: {inspection.error}")
        if not inspection.tests:
            raise ValueError("The file holds no test that the runner finds.")
        sites = self._editor.sites(file)
        return {
            test.name: [site for site in sites if test.first_line <= site.line <= test.last_line]
            for test in inspection.tests[:MOST_PROBES]
        }

    def _observe(
        self, file: TestFile, sites: Mapping[str, Site], searches: Mapping[str, _Search]
    ) -> list[SessionReport]:
        """On the base, then on the head."""
        if not sites:
            return [SessionReport(())] * 2
        inputs = {sites[name].line: search.inputs for name, search in searches.items()}
        observing, versions = self._editor.observing(file, inputs), self._versions
        trials = [Trial(tuple(f"{file.path}::{name}" for name in sites))]
        return versions.run([on(observing, trials) for on in (versions.on_base, versions.on_head)])

    def _shrunk(
        self, file: TestFile, sites: Mapping[str, Site], searches: Mapping[str, _Search]
    ) -> dict[str, Comparison]:
        best = {name: search.best for name, search in searches.items()}
        for _ in range(_MOST_SHRINKS):
            searches = {name: search for name, search in searches.items() if search.inputs}
            base, head = self._observe(file, {name: sites[name] for name in searches}, searches)
            searches = {
                name: narrowed
                for name, search in searches.items()
                if (narrowed := _narrowed(search, _hashes(base, name), _hashes(head, name)))
            }
            best |= {name: search.best for name, search in searches.items()}
        file = self._editor.with_inputs(file, {sites[name].line: best[name] for name in best})
        fixed = {name: own[0] for name, own in self._sites(file).items() if name in best}
        base, head = self._observe(file, fixed, {})
        return {
            n: _compared(Comparison(file, n, site.call), base, head) for n, site in fixed.items()
        }


def _narrowed(search: _Search, base: Sequence[str], head: Sequence[str]) -> _Search | None:
    """An input that the base refused is no use: a variant can be nonsense."""
    differing = [
        (value, new[0])
        for value, old, new in zip(search.inputs, base, head, strict=False)
        if old != new and old.startswith("v") and new.startswith(search.kind)
    ]
    if not differing:
        return None
    best, kind = min(differing, key=lambda each: size(each[0]))
    return _Search(smaller(best), best, kind)


def _reported(report: SessionReport, name: str) -> object:
    """The code under test could have written it."""
    cases = [case for case in report.trials[0].cases if name_of(case.test) == name]
    marked = re.search(f"{MARK}(.*){MARK}", cases[0].message) if len(cases) == 1 else None
    try:
        return json.loads(marked[1]) if marked else None
    except ValueError:
        return None


def _hashes(report: SessionReport, name: str) -> list[str]:
    said = _reported(report, name)
    return re.findall("....", said) if isinstance(said, str) else []


def _result(report: SessionReport, name: str) -> Result | None:
    try:
        return Result.model_validate_json(json.dumps(_reported(report, name)))
    except ValueError:
        return None


def _compared(probe: Comparison, base: SessionReport, head: SessionReport) -> Comparison:
    old, new = _result(base, probe.name), _result(head, probe.name) or _stopped(head, probe.name)
    if not old or not new:
        return _unfinished(probe, base, head)
    problem = ""
    if old.error == "ImportError" and old.message.endswith("does not exist"):
        problem = "It uses a name that the base lacks."
    elif old.is_opaque and old != new:
        problem = (
            f"The base gives {old.shown} and the head {new.shown}, which no test can assert. "
            "Observe a short, plain part of the result."
        )
    return replace(probe, base=old, head=new, problem=problem)


def _stopped(report: SessionReport, name: str) -> Result | None:
    """The result of a probe that never got as far as its call, or never came back from it."""
    cases = [case for case in report.trials[0].cases if name_of(case.test) == name]
    if len(cases) != 1 or cases[0].status in (Status.PASSED, Status.SKIPPED):
        return None
    said = re.sub(r" \(\S+:\d+\)$", "", cases[0].message).partition("\n")[0][:200]
    shown = RAISES + said if cases[0].status.is_failure else "no result, as it hangs or exits"
    return Result(value=shown, is_opaque=True)


def _unfinished(probe: Comparison, base: SessionReport, head: SessionReport) -> Comparison:
    side, report = ("head", head) if _reported(base, probe.name) else ("base", base)
    own = [case for case in report.trials[0].cases if name_of(case.test) == probe.name]
    if len(own) > 1:
        return replace(probe, problem=_ONE_SITE)
    why = complaint(replace(report, trials=(replace(report.trials[0], cases=tuple(own)),)))
    return replace(probe, problem=f"On the {side} it reported nothing: {why}")
