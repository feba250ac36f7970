"""Proves that updated tests pass, show the new behaviour, and are no weaker than they were."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gates.baseline.calibration import own_session
from gates.baseline.planting import runs_it
from gates.baseline.result import Baseline
from gates.contract.mutants import Fate, Mutant, choose
from gates.contract.trials import (
    CaseResult,
    Distortion,
    Session,
    SessionReport,
    Status,
    Trial,
    file_of,
    id_of_test,
    name_of,
)
from gates.errors import DeadlineError
from gates.existing.bugs import bugs_under, where_they_remain
from gates.existing.editing import edited
from gates.existing.parts import Parts
from gates.existing.versions import OUT_OF_TIME, Version, able_to_notice
from gates.repo.change import ChangedFile
from gates.values import IMPORTS

_MOST_FAILURES_TOLD = 8
_LONGEST_MESSAGE = 400

Faults = Iterator[tuple[str, str]]  # a test's id, and what is wrong with its update


@dataclass(frozen=True)
class Prover:
    """For one package. An update is a part's new text, by the id `path::name`."""

    head: Version
    baseline: Baseline
    changed: Sequence[ChangedFile]

    def parts(self, path: str) -> Parts:
        return Parts(self.head.package.syntax, path, self.head.read(path) or b"")

    def files(self, updates: Mapping[str, str]) -> dict[str, Parts]:
        return {
            path: edited(
                self.parts(path),
                {name_of(u): text for u, text in updates.items() if file_of(u) == path},
            )
            for path in sorted(set(map(file_of, updates)))
        }

    def faults(self, updates: Mapping[str, str]) -> dict[str, str]:
        """Empty only if the files hold with all these updates. Raises DeadlineError."""
        proof = _Proof(self, updates)
        for check in (proof.passes, proof.shows_the_change, proof.catches, proof.fits):
            found: dict[str, str] = {}
            for test, fault in check():
                # A test that was not edited can differ only through its file's imports.
                in_file = [u for u in updates if file_of(u) == file_of(test)]
                imports = [u for u in in_file if name_of(u) == IMPORTS]
                for blamed in [test] if test in updates else imports or in_file:
                    found.setdefault(blamed, fault)
            if found:
                return found
        return {}


class _Proof:
    def __init__(self, prover: Prover, updates: Mapping[str, str]) -> None:
        self.prover, self.updates, head = prover, updates, prover.head
        self.toolchain, self.files = head.package.toolchain, prover.files(updates)
        self.base = replace(head, overlay=head.package.base)
        self.updated = self._with(updates)
        self.paths = list(self.files)
        self.was = self.base.cover(self.paths, self.base.sources)
        self.now = self.updated.cover(self.paths, head.sources)
        broken = set(map(id_of_test, prover.baseline.broken))
        mended = {
            case.test
            for case in self.now.green
            if broken & {case.test, file_of(case.id)}
            if case.test not in {red.test for red in self.now.red}
        }
        self.edited = [test for test in updates if name_of(test) != IMPORTS]
        self.tests = sorted({*self.edited, *mended})

    def _with(self, updates: Mapping[str, str]) -> Version:
        files = self.prover.files(updates)
        return replace(self.prover.head, overlay={p: parts.content for p, parts in files.items()})

    def _run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        reports = self.toolchain.run(sessions)
        if any(trial.cut_short for report in reports for trial in report.trials):
            raise DeadlineError(OUT_OF_TIME)
        return reports

    def passes(self) -> Faults:
        yield from self._failures(self.now.cases, self.now.load_errors, "")
        for path in set(self.paths) - set(map(file_of, self.tests)):
            yield path, "It makes no test pass."

    def _failures(self, cases: Sequence[CaseResult], errors: Mapping[str, str], how: str) -> Faults:
        for path in self.files.keys() & errors.keys():
            for update in (u for u in self.updates if file_of(u) == path):
                yield update, f"The file does not load{how}: {errors[path][-_LONGEST_MESSAGE:]}"
        passed = Counter(case.test for case in cases if case.status is Status.PASSED)
        had = Counter(case.test for case in self.was.green)
        green = {case.test for case in self.prover.baseline.green if file_of(case.id) in self.files}
        known = {*self.prover.baseline.broken, *self.prover.baseline.already_red}
        for test in (*self.tests, *sorted(green - set(map(id_of_test, known)))):
            red = [
                c
                for c in cases
                if c.test == test and c.status not in (Status.PASSED, Status.SKIPPED)
            ]
            said = dict.fromkeys(case.message[:_LONGEST_MESSAGE] for case in red)
            if red:
                yield (
                    test,
                    f"`{name_of(test)}` fails{how}: " + "\n".join([*said][:_MOST_FAILURES_TOLD]),
                )
            elif test in self.tests and passed[test] < (1 if how else max(1, had[test])):
                yield test, f"Some of its cases no longer run{how}."

    def shows_the_change(self) -> Faults:
        """An edit that holds on the old code too has only stepped around what changed."""
        imports = {u: text for u, text in self.updates.items() if name_of(u) == IMPORTS}
        trial, base = Trial(tuple(self.edited), seconds_per_test=60), self.base.overlay
        on_base = replace(self.updated, overlay={**base, **self.updated.overlay}).session([trial])
        stale, old_code, was, now = self._run(
            [
                self._with(imports).session([trial]),
                replace(on_base, on_base=True),
                self._distorting(self.base),
                self._distorting(self.updated),
            ]
        )
        for test in self.edited:
            before, on_old = (_statuses(report, 0, test) for report in (stale, old_code))
            if before == {Status.PASSED}:
                yield test, "It passes without this edit."
            elif Status.FAILED in before and on_old and on_old <= {Status.PASSED, Status.SKIPPED}:
                yield test, "It passes without the change too, so it does not show the new result."
            for number in range(len(Distortion)):
                cases = [c for c in now.trials[number].cases if c.test == test and c.distorted]
                noticed = any(status.is_failure for status in _statuses(was, number, test))
                if noticed and cases and {case.status for case in cases} == {Status.PASSED}:
                    yield test, "It is looser: it passes with a wrong result, which it did not."

    def _distorting(self, version: Version) -> Session:
        trials = [Trial(tuple(self.edited), distortion=kind) for kind in Distortion]
        texts = {file.path: version.read(file.path) for file in version.package.sources}
        watch = {p: frozenset(range(1, text.count(b"\n") + 2)) for p, text in texts.items() if text}
        return replace(version.session(trials), watch=watch)

    def catches(self) -> Faults:
        old, new = ([c for c in run.green if c.test in self.tests] for run in (self.was, self.now))
        planted = bugs_under(self.base, old, self.was)
        twins = where_they_remain(planted, self.prover.changed, self.prover.head)

        def safety(bug: Mutant) -> tuple[bool, int]:
            """A loss is likeliest on a line that a test has left, and then where few tests go."""
            ran = {case.test for case in old if runs_it(bug, case)}
            still = ran <= {case.test for case in new if runs_it(twins[bug], case)}
            return still, len(able_to_notice(twins[bug], self.now.green, self.now))

        chosen = sorted(choose(twins, len(twins)), key=safety)[: self.toolchain.mutant_budget]
        fates = self.base.try_bugs(
            {b: able_to_notice(b, old, self.was) for b in chosen}, stop=False
        )
        caught = {twins[bug]: {case.test for case in failed} for bug, (_, failed) in fates.items()}
        able = {
            bug: able_to_notice(bug, (case for case in new if case.test in tests), self.now)
            for bug, tests in caught.items()
        }
        lost: list[tuple[str, Mutant]] = []
        for bug, (fate, failed) in self.updated.try_bugs(able, stop=False).items():
            if fate not in (Fate.TIMED_OUT, Fate.BROKEN):
                lost += ((test, bug) for test in sorted(caught[bug] - {c.test for c in failed}))
        # The change may have sent a test down another path. Then some other test has to do.
        diverted = {
            (test, bug)
            for test, bug in lost
            if self._is_in_edited_code(bug) or all(case.test != test for case in able[bug])
        }
        missed = self.updated.missed({bug for _, bug in diverted}, self.now)
        missed = self.updated.missed_by_the_rest(missed, self.paths)
        for test, bug in lost:
            if bug in missed or (test, bug) not in diverted:
                edit = f"`{bug.before}` → `{bug.after}`" if bug.after else f"`{bug.before}` dropped"
                yield test, f"It no longer catches {edit} at {bug.path}:{bug.line}, as it did."

    def _is_in_edited_code(self, bug: Mutant) -> bool:
        package = self.prover.head.package
        edited = {
            package.function_at(bug.path, line) for line in package.statements.get(bug.path, ())
        }
        return package.function_at(bug.path, bug.line) in edited

    def fits(self) -> Faults:
        session = own_session(self.paths, self.now.seconds)
        (own,) = self._run([replace(session, overlay=self.updated.overlay, until=self.base.until)])
        how = f" under `{self.toolchain.own_command}`"
        yield from self._failures(own.trials[0].cases, own.load_errors, how)
        for problem in self.toolchain.lint([parts.file for parts in self.files.values()]):
            spans = self.files[problem.path].spans if problem.path in self.files else {}
            inside = [name for name, span in spans.items() if (problem.line or 0) in span]
            test = f"{problem.path}::{inside[0] if inside else ''}"
            yield test, f"The repository's `{problem.tool}` check objects: {problem.message}"


def _statuses(report: SessionReport, trial: int, test: str) -> set[Status]:
    return {case.status for case in report.trials[trial].cases if case.test == test}
