"""Finds the planted bugs that the old tests notice and the new ones do not."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gates.baseline.on_head import OnHead, require_a_working_suite
from gates.baseline.package import InstalledPackage
from gates.baseline.planting import mutant_trial, runs_it
from gates.contract.mutants import Fate, Mutant, MutantKind, choose
from gates.contract.trials import CaseResult, Status, Trial, TrialReport, file_of, name_of
from gates.errors import ExplainedError
from gates.existing.bugs import bugs_under, where_they_remain
from gates.existing.edits import TestEdits
from gates.existing.versions import Version, able_to_notice
from gates.repo.change import ChangedFile

# Each holds as many bugs as a change gets.
MOST_BATCHES = 2


@dataclass(frozen=True)
class Loss:
    test: str  # its id on the base
    bug: Mutant  # on the head, where no test notices it


@dataclass(frozen=True)
class Versions:
    head: Version
    old_tests: Version  # on the head's code
    base: Version | None  # None if the code is the same
    old_files: Sequence[str]  # the test files in doubt that the base's runner runs
    changed: Sequence[ChangedFile]


def find_losses(edits: TestEdits, versions: Versions) -> Iterator[Loss]:
    """Raises ExplainedError where it cannot tell. What it gave until then stands."""
    old_tests = versions.old_tests
    if edits.selection_changed and versions.old_files:
        # Every file is in doubt, and counting lines can make a whole suite many times slower.
        old, search = _run_both(edits, versions, count_lines=False)
        suspects = (case.id for case in (*search.in_doubt(old), *old.red))
        left = {*map(file_of, suspects), *old.load_errors}
        versions = replace(versions, old_files=[p for p in versions.old_files if p in left])
    if not versions.old_files:
        return
    old, search = _run_both(edits, versions, count_lines=True)
    doubted = search.in_doubt(old)
    yield from search.lost(
        old_tests, old, doubted, {b: b for b in bugs_under(old_tests, doubted, old)}
    )
    if versions.base and (old.red or old.load_errors):
        yield from search.lost_with_stale_tests(versions.base, old)


def _run_both(
    edits: TestEdits, versions: Versions, *, count_lines: bool
) -> tuple[OnHead, "_Search"]:
    head, old_tests = versions.head, versions.old_tests
    written = {*edits.new_files, *(edits.moved.get(path, path) for path in versions.old_files)}
    files = [path for path in head.package.toolchain.test_files() if path in written]
    old = old_tests.cover(versions.old_files, old_tests.sources if count_lines else ())
    new = head.cover(files, head.sources if count_lines else ())
    if unloaded := sorted(edits.new_files.intersection(new.load_errors) - old.load_errors.keys()):
        raise ExplainedError(f"`{unloaded[0]}` does not load")
    if not (old.green or new.green or versions.base):
        require_a_working_suite(head.package, old)
    return old, _Search(edits, versions, new, files)


@dataclass(frozen=True)
class _Search:
    edits: TestEdits
    versions: Versions
    new: OnHead  # the new versions of the files in doubt
    new_files: Sequence[str]

    def in_doubt(self, old: OnHead) -> list[CaseResult]:
        """A test that is red on the head is not among them: it speaks for itself."""
        ran = Counter(case.test for case in self.new.cases if case.status is not Status.SKIPPED)
        had, red = Counter(case.test for case in old.green), {case.test for case in self.new.red}
        return [
            case
            for case in old.green
            if ran[self.edits.successor(case.test) or ""] < had[case.test]
            if self._on_head(case) not in red
            if file_of(self._on_head(case)) not in self.new.load_errors
        ]

    def _on_head(self, case: CaseResult) -> str:
        path = file_of(case.id)
        return f"{self.edits.moved.get(path, path)}::{name_of(case.test)}"

    def lost(
        self,
        then: Version,
        run: OnHead,
        doubted: Sequence[CaseResult],
        bugs: Mapping[Mutant, Mutant],
    ) -> Iterator[Loss]:
        """`bugs` maps each bug as it is planted in `then` to the same bug on the head."""
        head, origin = self.versions.head, {twin: bug for bug, twin in bugs.items()}
        size, by_id = head.package.toolchain.mutant_budget, {case.id: case for case in doubted}
        # An edited test that is red may be the old one under another name.
        red = [case for case in self.new.red if file_of(case.id) in self.edits.new_files]
        ranked = [b for b in choose(origin, len(origin)) if not any(runs_it(b, c) for c in red)]
        # A loss is likeliest where few tests are left.
        ranked.sort(key=lambda bug: len(able_to_notice(bug, self.new.green, self.new)))
        for start in range(0, min(len(ranked), MOST_BATCHES * size), size):
            batch = [origin[bug] for bug in ranked[start : start + size]]
            # The tests in doubt are few, and what they notice their heirs mostly notice at once.
            fates = then.try_bugs({bug: able_to_notice(bug, doubted, run) for bug in batch})
            noticed = {
                bugs[bug]: by_id[failed[0].id]
                for bug, (fate, failed) in fates.items()
                if fate is Fate.KILLED and failed[0].id in by_id
            }
            fates = head.try_bugs({b: self._heirs_first(b, case) for b, case in noticed.items()})
            missed = [bug for bug, (fate, _) in fates.items() if fate is Fate.SURVIVED]
            lost = head.missed_by_the_rest(missed, self.new_files)
            for bug, case in _confirmed(then, {origin[bug]: noticed[bug] for bug in lost}):
                yield Loss(case.test, bugs[bug])

    def _heirs_first(self, bug: Mutant, old: CaseResult) -> list[CaseResult]:
        """The new tests that may notice a bug: the old test's namesake, then those like it."""
        name, ran = self._on_head(old), old.lines.get(bug.path, frozenset())

        def unlikeness(case: CaseResult) -> tuple[bool, bool, int]:
            lines = case.lines.get(bug.path, frozenset())
            return not runs_it(bug, case), case.test != name, len(lines ^ ran)

        return sorted(able_to_notice(bug, self.new.green, self.new), key=unlikeness)

    def lost_with_stale_tests(self, base: Version, on_head: OnHead) -> Iterator[Loss]:
        """An old test that the new code fails can show what it caught only on the base."""
        versions, red = self.versions, {case.id for case in on_head.red}
        files = sorted({*map(file_of, red), *on_head.load_errors}.intersection(versions.old_files))
        run = base.cover(files, base.sources)
        stale = [
            c for c in self.in_doubt(run) if c.id in red or file_of(c.id) in on_head.load_errors
        ]
        if not stale:
            return
        session = versions.old_tests.session([Trial(tuple(case.id for case in stale))])
        (report,) = versions.old_tests.package.toolchain.run([replace(session, on_base=True)])
        missing = {case.test for case in report.trials[0].cases if case.status is Status.MISSING}
        kept = {case.test for case in self.new.cases}
        # A test that is gone, and that asks for a name that is gone, was removed with its code.
        stale = [
            case
            for case in stale
            if self._on_head(case) in kept
            or not (case.test in missing or file_of(case.id) in report.load_errors)
        ]
        bugs = where_they_remain(bugs_under(base, stale, run), versions.changed, versions.head)
        yield from self.lost(base, run, stale, bugs)
        yield from self._silenced([c for c in stale if c.id in red and c.test not in missing])

    def _silenced(self, stale: Sequence[CaseResult]) -> Iterator[Loss]:
        """Edits to the code that an old test objects to, and that no new test notices."""
        head = self.versions.head
        undone = [*_rewrites_undone(head.package)] if stale else []
        missed = head.missed(undone, self.new)
        reports = self.versions.old_tests.run([mutant_trial(b, stale, stop=False) for b in missed])
        mended = {
            bug: case.test
            for bug, report in zip(missed, reports, strict=True)
            for case in reversed(report.cases)
            if case.status is Status.PASSED
        }
        for bug in head.missed_by_the_rest([*mended], self.new_files):
            yield Loss(mended[bug], bug)


def _rewrites_undone(package: InstalledPackage) -> Iterator[Mutant]:
    """Not where code was removed, since a test may go with its code."""
    for file in package.sources:
        for hunk, (removed, _) in zip(file.hunks, file.edits, strict=True):
            for bug in package.all_mutants if hunk.new_count >= hunk.old_count else ():
                if bug.path != file.path or bug.line not in hunk.new_lines:
                    continue
                # A small edit undone can be listed as another kind of bug.
                lines = bug.apply(file.after or b"").split(b"\n")
                if (
                    bug.kind is MutantKind.UNDO
                    or lines[hunk.new_start - 1 :][: hunk.new_count] == removed
                ):
                    yield bug.model_copy(update={"kind": MutantKind.UNDO})


def _confirmed(
    then: Version, noticed: Mapping[Mutant, CaseResult]
) -> Iterator[tuple[Mutant, CaseResult]]:
    """A flaky test, or one that needs others to run first, can fail whatever is planted."""
    cases = list({case.id: case for case in noticed.values()}.values())
    plain = [Trial((case.id,), seconds_per_test=10 + 5 * case.seconds) for case in cases]
    planted = [mutant_trial(bug, [case], stop=True) for bug, case in noticed.items()]
    reports = then.run([*plain, *planted])
    sound = {case.id for case, report in zip(cases, reports, strict=False) if _passed(report)}
    for (bug, case), report in zip(noticed.items(), reports[len(plain) :], strict=True):
        if case.id in sound and any(result.status.is_failure for result in report.cases):
            yield bug, case


def _passed(report: TrialReport) -> bool:
    return {case.status for case in report.cases} == {Status.PASSED}
