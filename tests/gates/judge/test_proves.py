import pytest

from gates.contract.trials import Status
from gates.judge.selection import select
from gates.judge.verdicts import Gate, OnBase
from tests.fakes.toolchain import case
from tests.gates.judge.judging import (
    NEW,
    SOURCE,
    TWO_TESTS,
    failed,
    judged,
    passed,
    sound,
    sound_unless,
    verdict_on,
)

COST = frozenset([f"{SOURCE}:cost"])


def catching_no_bug(on_base):
    """A script for a test that notices a wrong value, and gives this result on the base."""

    def script(turn):
        if turn.session.on_base:
            return on_base
        return passed() if turn.trial.mutant else sound(turn)

    return script


def test_a_sound_test_is_accepted_with_its_evidence(tmp_path):
    verdict = verdict_on(tmp_path)

    assert (verdict.accepted, verdict.on_base, verdict.behaviours) == (True, OnBase.FAILS, COST)
    assert verdict.base_message == "assert 4 == 0"
    assert len(verdict.catches) > 1
    assert verdict.new_lines == set()


def test_a_changed_line_that_no_existing_test_runs_is_evidence(tmp_path):
    assert verdict_on(tmp_path, existing=lambda _: case()).new_lines == {(SOURCE, 2)}


def test_each_way_on_from_a_changed_condition_keeps_a_test(tmp_path):
    def script(turn):
        lines = {SOURCE: {2, 3 if turn.name == "test_new" else 4}}
        return sound(turn, lines=lines)

    verdicts = judged(tmp_path, script, TWO_TESTS).verdicts

    assert [verdict.turns for verdict in verdicts] == [{(SOURCE, 3)}, {(SOURCE, 4)}]
    assert len(select(verdicts, 5)) == 2
    assert verdict_on(tmp_path / "unchanged", catching_no_bug(passed())).turns == set()


def test_catching_one_bug_is_enough(tmp_path):
    def script(turn):
        return failed() if b"total >= 51" in turn.read(SOURCE) else catching_no_bug(passed())(turn)

    verdict = verdict_on(tmp_path, script)

    assert (verdict.accepted, verdict.on_base, verdict.behaviours) == (True, OnBase.PASSES, set())
    assert [mutant.after for mutant in verdict.catches] == ["51"]


def test_a_bug_that_an_existing_test_catches_earns_nothing(tmp_path):
    def existing(turn):
        return failed() if b"total >= 51" in turn.read(SOURCE) else passed()

    caught = [mutant.after for mutant in verdict_on(tmp_path, existing=existing).catches]

    assert caught and "51" not in caught


@pytest.mark.parametrize("status", [Status.FAILED, Status.CRASHED, Status.TIMED_OUT])
def test_failing_on_the_base_is_enough(tmp_path, status):
    verdict = verdict_on(tmp_path, catching_no_bug(case(status)))

    assert (verdict.accepted, verdict.catches, verdict.behaviours) == (True, (), COST)


@pytest.mark.parametrize(
    ("result", "on_base", "said"),
    [
        (passed(), OnBase.PASSES, "it passes without this change"),
        (case(Status.MISSING), OnBase.MISSING, "it only lacks a name"),
        (case(Status.SKIPPED), None, "it could not be run on the base"),
        (case(Status.ABORTED), None, "it could not be run on the base"),
    ],
)
def test_any_other_result_on_the_base_proves_nothing(tmp_path, result, on_base, said):
    verdict = verdict_on(tmp_path, catching_no_bug(result))

    assert (verdict.gate, verdict.on_base) == (Gate.PROVES, on_base)
    assert said in verdict.reason


def test_a_file_that_does_not_load_on_the_base_only_lacks_a_name(tmp_path):
    verdict = verdict_on(
        tmp_path,
        catching_no_bug(failed()),
        load_error=lambda path, session: "no cost" * (path == NEW and session.on_base),
    )

    assert (verdict.gate, verdict.on_base) == (Gate.PROVES, OnBase.MISSING)


def test_a_behaviour_that_an_existing_test_shows_earns_nothing(tmp_path):
    verdict = verdict_on(
        tmp_path,
        catching_no_bug(failed()),
        existing=lambda turn: failed() if turn.session.on_base else passed(),
    )

    assert verdict.gate is Gate.PROVES
    assert "an existing test already shows this behaviour" in verdict.reason


@pytest.mark.parametrize("status", [Status.TIMED_OUT, Status.ABORTED, Status.SKIPPED])
def test_only_a_failure_catches_a_bug(tmp_path, status):
    script = sound_unless(lambda turn: turn.trial.mutant, case(status))

    verdict = verdict_on(tmp_path, script)
    assert verdict.catches == ()
    assert bool(verdict.hangs_on) is (status is Status.TIMED_OUT)


def test_a_bug_that_does_not_load_is_caught_by_no_test(tmp_path):
    def problem(trial):
        return "no module" * bool(trial.mutant and trial.tests == (f"{NEW}::test_new",))

    assert verdict_on(tmp_path, trial_problem=problem).catches == ()


def test_a_run_against_the_bugs_that_could_not_start_is_no_pass(tmp_path):
    def problem(session):
        return "no disk" * any(trial.distortion for trial in session.trials)

    assert verdict_on(tmp_path, session_problem=problem).gate is Gate.COULD_NOT_RUN


def test_a_rejected_test_holds_no_evidence(tmp_path):
    verdict = verdict_on(tmp_path, sound_unless(lambda t: t.session.conditions.hash_seed, failed()))

    assert (verdict.gate, verdict.catches, verdict.behaviours) == (Gate.STABLE, (), set())
