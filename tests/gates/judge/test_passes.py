import pytest

from gates.contract.trials import Status
from gates.judge.verdicts import Failure, Gate, OnBase
from tests.fakes.toolchain import case
from tests.gates.judge.judging import (
    IMPORT,
    NEW,
    SOURCE,
    TWO_TESTS,
    failed,
    gates_of,
    judged,
    passed,
    sound,
    verdict_on,
)


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (Status.FAILED, "It fails on this change: `why`."),
        (Status.CRASHED, "It crashes: `why`."),
        (Status.MISSING, "does not exist: `why`."),
        (Status.SKIPPED, "does not count as a pass: why."),
        (Status.TIMED_OUT, "It never ends: why."),
        (Status.ABORTED, "It was stopped: why."),
    ],
)
def test_only_a_pass_counts(tmp_path, status, said):
    verdict = verdict_on(tmp_path, lambda _: passed(status=status, message="why."))

    assert verdict.gate is Gate.PASSES
    assert said in verdict.reason


def test_a_message_cannot_close_the_code_span_that_quotes_it(tmp_path):
    assert "`no 'x'`" in verdict_on(tmp_path, lambda _: failed("no `x`")).reason


def test_one_failing_case_rejects_a_parametrized_test_and_is_named(tmp_path):
    verdict = verdict_on(tmp_path, lambda turn: [passed(), sound(turn), failed("third")])

    assert verdict.gate is Gate.PASSES
    assert verdict.failures == (
        Failure(
            case=2, message="third", by_assertion=True, reaches_change=True, passes_on_base=False
        ),
    )


def test_a_failure_says_whether_the_change_caused_it(tmp_path):
    verdict = verdict_on(
        tmp_path, lambda turn: passed() if turn.session.on_base else case(Status.CRASHED, "boom")
    )

    (failure,) = verdict.failures
    assert (verdict.on_base, failure.passes_on_base) == (OnBase.PASSES, True)
    assert (failure.case, failure.by_assertion, failure.reaches_change) == (None, False, False)


@pytest.mark.parametrize("status", [Status.TIMED_OUT, Status.ABORTED])
def test_a_test_that_hung_or_exited_is_not_run_again(tmp_path, status):
    turns = []

    judged(tmp_path, lambda turn: turns.append(turn) or case(status))

    assert len(turns) == 1


def test_a_test_that_the_runner_left_out_is_rejected(tmp_path):
    verdict = verdict_on(tmp_path, lambda _: None)

    assert verdict.gate is Gate.PASSES
    assert "did not run it" in verdict.reason


def test_a_pass_without_an_executed_assertion_is_rejected(tmp_path):
    code = f"{IMPORT}def test_new():\n    for total in []:\n        assert cost(total) == 0\n"

    verdict = verdict_on(tmp_path, lambda turn: sound(turn, lines={SOURCE: {2}, NEW: {3}}), code)

    assert verdict.gate is Gate.PASSES
    assert "None of its assertions was executed" in verdict.reason


def test_a_file_that_does_not_load_costs_only_its_own_tests(tmp_path):
    files = {NEW: TWO_TESTS, "tests/test_b.py": TWO_TESTS.replace("test_", "test_b_")}

    judgement = judged(tmp_path, code=files, load_error=lambda path, _: "no luck" * (path == NEW))

    assert [verdict.gate for verdict in judgement.verdicts] == [*[Gate.PASSES] * 2, None, None]
    assert "The file does not load: no luck." in judgement.verdicts[0].reason


def test_a_failing_test_does_not_fail_the_next(tmp_path):
    def script(turn):
        return failed() if turn.name == "test_new" or "test_new" in turn.earlier else sound(turn)

    judgement = judged(tmp_path, script, TWO_TESTS)

    assert gates_of(judgement) == {"test_new": Gate.PASSES, "test_other": None}


@pytest.mark.parametrize(
    "problem",
    [
        {"session_problem": lambda session: "no disk" * (NEW in session.test_files)},
        {"trial_problem": lambda trial: "no disk" * trial.observe},
    ],
    ids=["session", "trial"],
)
def test_a_run_that_could_not_start_is_neither_a_pass_nor_the_tests_fault(tmp_path, problem):
    verdict = verdict_on(tmp_path, **problem)

    assert verdict.gate is Gate.COULD_NOT_RUN
    assert "no disk" in verdict.reason
