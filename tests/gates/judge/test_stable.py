import pytest

from gates.contract.trials import Status
from gates.judge.stable import CONDITIONS
from gates.judge.verdicts import Gate
from tests.gates.judge.judging import (
    NEW,
    ONE_TEST,
    TWO_TESTS,
    failed,
    gates_of,
    judged,
    passed,
    sound,
    sound_unless,
    verdict_on,
)


@pytest.mark.parametrize(
    ("fails_under", "cause"),
    [
        (lambda conditions: conditions.hash_seed == 4, "the hash seed"),
        (lambda conditions: conditions.timezone == "Asia/Kathmandu", "zone (Asia/Kathmandu)"),
        (lambda conditions: conditions.days_ahead > 3650, "the date"),
    ],
    ids=["hash seed", "time zone", "date"],
)
def test_the_condition_that_fails_a_test_is_named(tmp_path, fails_under, cause):
    script = sound_unless(lambda turn: fails_under(turn.session.conditions), failed("no luck"))

    verdict = verdict_on(tmp_path, script)

    assert verdict.gate is Gate.STABLE
    assert cause in verdict.reason and verdict.reason.endswith("no luck")


@pytest.mark.parametrize("conditions", CONDITIONS, ids=lambda conditions: conditions.timezone)
@pytest.mark.parametrize(
    "result", [failed(), passed(status=Status.SKIPPED), None], ids=["failed", "skipped", "not run"]
)
def test_a_test_must_pass_under_each_set_of_conditions(tmp_path, conditions, result):
    script = sound_unless(lambda turn: turn.session.conditions == conditions, result)

    assert verdict_on(tmp_path, script).gate is Gate.STABLE


def test_a_test_that_fails_after_another_of_its_file_is_rejected(tmp_path):
    script = sound_unless(lambda turn: turn.earlier == ("test_new",), failed())

    judgement = judged(tmp_path, script, TWO_TESTS)

    assert gates_of(judgement) == {"test_new": None, "test_other": Gate.STABLE}
    assert "the order of the tests" in judgement.verdicts[1].reason


def test_a_test_that_passes_only_in_the_order_of_its_file_is_rejected(tmp_path):
    script = sound_unless(lambda turn: turn.earlier == ("test_other",), failed())

    judgement = judged(tmp_path, script, TWO_TESTS)

    assert gates_of(judgement) == {"test_new": Gate.STABLE, "test_other": None}


def test_a_failure_that_another_candidates_file_causes_counts_against_no_test(tmp_path):
    files = {NEW: ONE_TEST, "tests/test_b.py": ONE_TEST.replace("test_new", "test_b")}
    script = sound_unless(lambda turn: "test_b" in turn.earlier, failed())

    assert gates_of(judged(tmp_path, script, files)) == {"test_new": None, "test_b": None}


def test_a_test_that_draws_on_randomness_must_pass_every_repeat(tmp_path):
    def script(turn):
        return failed() if turn.trial.random_seed == 64 else sound(turn, random=True)

    verdict = verdict_on(tmp_path, script)

    assert verdict.gate is Gate.STABLE
    assert "unseeded randomness (1 of 64 runs failed)" in verdict.reason


@pytest.mark.parametrize(("random", "repeats"), [(True, 64), (False, 0)])
def test_only_a_test_that_draws_on_randomness_is_repeated(tmp_path, random, repeats):
    seeds = set()

    def script(turn):
        seeds.add(turn.trial.random_seed)
        return sound(turn, random=random)

    assert verdict_on(tmp_path, script).accepted
    assert len(seeds - {0}) == repeats


def test_a_test_that_fails_after_the_existing_tests_is_rejected(tmp_path):
    script = sound_unless(lambda turn: "test_small_order" in turn.earlier, failed())

    verdict = verdict_on(tmp_path, script)

    assert verdict.gate is Gate.STABLE
    assert "fails after the existing tests" in verdict.reason


@pytest.mark.parametrize(("seconds", "repeats"), [(0.001, 64), (0.3, 0)])
def test_a_test_that_draws_only_ids_or_salts_is_repeated_if_it_is_quick(tmp_path, seconds, repeats):
    seeds = set()

    def script(turn):
        seeds.add(turn.trial.random_seed)
        return sound(turn, draws_ids=True, seconds=seconds)

    assert verdict_on(tmp_path, script).accepted
    assert len(seeds - {0}) == repeats
