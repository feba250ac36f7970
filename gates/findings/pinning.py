"""Which new tests would lock in a doubted result, where no fix is at hand to run them against."""

from gates.contract.mutants import Mutant, MutantKind
from gates.contract.trials import SessionReport, Trial
from gates.findings.fixes import NewTests
from gates.findings.versions import Ending, Versions, ending, failures
from gates.judge.verdicts import OnBase, Verdict
from gates.values import Place, TestFile

_MOST_EDITS = 16


def pinning(
    versions: Versions, reproduction: TestFile, at: Place, new_tests: NewTests
) -> list[Verdict]:
    """Those that fail on every version of the code on which the reproduction passes.

    The versions tried are the base, and the head with a hunk undone or one of the planted edits
    near `at`. Raises DeadlineError.
    """
    if not new_tests:
        return []
    package = versions.measured.package

    def distance(edit: Mutant) -> tuple[bool, bool, int]:
        return edit.kind is not MutantKind.UNDO, edit.path != at[0], abs(edit.line - at[1])

    ranked = sorted(package.all_mutants, key=distance)
    undone = [edit for edit in ranked if edit.kind is MutantKind.UNDO][: _MOST_EDITS // 2]
    edits = [*undone, *(e for e in ranked if e.kind is not MutantKind.UNDO)][:_MOST_EDITS]
    trials = [Trial(cover=True), *(Trial(mutant=edit) for edit in edits)]
    base, head = versions.run(
        [versions.on_base(reproduction), versions.on_head(reproduction, trials)]
    )
    cures = [edit for n, edit in enumerate(edits, 1) if ending(head, n) is Ending.PASSES]
    base_cures = ending(base) is Ending.PASSES
    suspects = {
        file: own
        for file, tests in new_tests.items()
        if (own := [t for t in tests if not (base_cures and t.on_base is OnBase.PASSES)])
    }
    if not suspects or not (cures or base_cures):
        return []
    sessions = []
    for file, tests in suspects.items():
        ids = tuple(test.id for test in tests)
        trials = [Trial(ids, cover=True), *(Trial(ids, mutant=cure) for cure in cures)]
        sessions.append(versions.on_head(file, trials))

    def reach(report: SessionReport, test: str = "") -> set[Place]:
        cases = (case for case in report.trials[0].cases if test in ("", case.test))
        return {place for case in cases for place in package.reached(case.lines)}

    def pins(test: Verdict, report: SessionReport) -> bool:
        if not cures:
            # The base undoes the whole change, most of which has nothing to do with this result.
            return not reach(head) or not reach(head).isdisjoint(reach(report, test.id))
        failing = ({case.test for case in failures(report, n + 1)} for n in range(len(cures)))
        return all(test.id in each for each in failing)

    reports = zip(suspects.values(), versions.run(sessions), strict=True)
    return [test for tests, report in reports for test in tests if pins(test, report)]
