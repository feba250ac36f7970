import pytest

from gates.baseline.measure import measure_baseline
from gates.contract.mutants import Fate
from gates.contract.trials import Status
from gates.errors import SetupError
from tests.fakes.toolchain import case
from tests.gates.judge.judging import failed, package_of, passed, sound

OTHERS = "tests/test_others.py"
FILES = {OTHERS: "def test_a(): assert 1\ndef test_b(): assert 1\n"}


def baseline_with(folder, script_for_a):
    def script(turn):
        return script_for_a(turn) if turn.name == "test_a" else passed()

    return measure_baseline(package_of(folder, script, FILES))


def test_a_test_that_only_our_harness_fails_is_not_reported_as_theirs(tmp_path):
    def script(turn):
        return passed() if turn.session.as_configured or turn.session.on_base else failed()

    baseline = baseline_with(tmp_path, script)

    assert (baseline.broken, baseline.already_red, baseline.incomplete) == ({}, (), True)
    assert baseline.notices[0].startswith("Could not tell what 1 of the existing tests catch")


def test_a_test_that_their_command_fails_guards_nothing(tmp_path):
    baseline = baseline_with(tmp_path, lambda t: failed() if t.session.as_configured else sound(t))

    assert {result.fate for result in baseline.mutants} == {Fate.SURVIVED}
    assert "failing under `pytest`" in baseline.notices[0]


@pytest.mark.parametrize(("as_configured", "said"), [(True, "test_command"), (False, "report it")])
def test_the_run_stops_where_the_two_disagree_about_most_tests(tmp_path, as_configured, said):
    def script(turn):
        return case(Status.CRASHED) if turn.session.as_configured == as_configured else passed()

    with pytest.raises(SetupError, match=said):
        measure_baseline(package_of(tmp_path, script, FILES))
