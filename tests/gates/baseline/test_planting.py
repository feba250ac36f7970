import pytest

from gates.baseline.planting import fate_of
from gates.baseline.result import Baseline
from gates.contract.mutants import Fate, MutantResult
from gates.contract.trials import CaseResult, Status, Trial, TrialReport
from tests.gates.judge.test_selection import bug


@pytest.mark.parametrize(
    ("statuses", "problem", "fate"),
    [
        ("passed failed", "", Fate.KILLED),
        ("crashed", "", Fate.KILLED),
        ("passed passed", "", Fate.SURVIVED),
        ("passed timed_out", "", Fate.TIMED_OUT),
        ("aborted", "", Fate.BROKEN),
        ("failed", "usage error", Fate.BROKEN),
        ("passed", "", Fate.NOT_RUN),
        ("", "", Fate.NOT_RUN),
    ],
)
def test_only_a_reported_failure_is_a_kill(statuses, problem, fate):
    cases = tuple(CaseResult("t.py::test", Status(status)) for status in statuses.split())
    assert fate_of(Trial(("one", "two")), TrialReport(cases, problem)) is fate


@pytest.mark.parametrize(
    ("fates", "guarded"),
    [("killed", True), ("", False), ("timed_out broken", False), ("killed not_run", False)],
)
def test_no_data_never_means_that_everything_is_guarded(fates, guarded):
    results = tuple(MutantResult(mutant=bug(1), fate=fate) for fate in fates.split())
    baseline = Baseline((), (), (), (), {}, frozenset(), frozenset(), results)
    assert baseline.guards_everything is guarded
