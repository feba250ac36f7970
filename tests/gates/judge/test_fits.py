import pytest

from gates.contract.language import LintProblem
from gates.judge.fits import FORMATTER
from gates.judge.verdicts import Gate
from tests.gates.judge.judging import (
    EXISTING,
    NEW,
    TWO_TESTS,
    failed,
    gates_of,
    judged,
    passed,
    sound,
    sound_unless,
    verdict_on,
)
from tests.repos import source
from tests.reviews import SHOP

BOTH = (f"{NEW}::test_new", f"{NEW}::test_other")
IMPORT_LINE, LINE_OF_TEST_NEW = 1, 5


def problem(tool, line):
    return LintProblem(tool=tool, path=NEW, line=line, message="too long")


@pytest.mark.parametrize(
    ("tool", "final"), [("flake8", ()), ("flake8", BOTH), (FORMATTER, BOTH)], ids=str
)
def test_a_problem_inside_a_test_rejects_that_test_alone(tmp_path, tool, final):
    problems = [problem(tool, LINE_OF_TEST_NEW)]

    judgement = judged(tmp_path, code=TWO_TESTS, final=final, lint_problems=problems)

    assert gates_of(judgement) == {"test_new": Gate.FITS, "test_other": None}
    assert judgement.verdicts[0].reason == f"The repository's `{tool}` check objects: too long"
    assert judgement.complaints == []


@pytest.mark.parametrize(
    "found", [problem("flake8", IMPORT_LINE), problem(FORMATTER, LINE_OF_TEST_NEW)], ids=str
)
def test_in_a_draft_shared_lines_and_layout_count_against_no_test(tmp_path, found):
    judgement = judged(tmp_path, code=TWO_TESTS, lint_problems=[found])

    assert gates_of(judgement) == {"test_new": None, "test_other": None}
    assert judgement.complaints == [found]


@pytest.mark.parametrize("line", [IMPORT_LINE, None])
def test_in_the_bytes_to_be_pushed_a_problem_outside_the_tests_rejects_them_all(tmp_path, line):
    problems = [problem("flake8", line)]

    judgement = judged(tmp_path, code=TWO_TESTS, final=BOTH, lint_problems=problems)

    assert gates_of(judgement) == {"test_new": Gate.FITS, "test_other": Gate.FITS}


def test_a_file_that_other_gates_reject_draws_no_complaint(tmp_path):
    problems = [problem("flake8", IMPORT_LINE)]

    judgement = judged(tmp_path, lambda _: failed(), lint_problems=problems)

    assert (gates_of(judgement), judgement.complaints) == ({"test_new": Gate.PASSES}, [])


def test_the_bytes_to_be_pushed_must_pass_under_the_projects_own_settings(tmp_path):
    script = sound_unless(lambda turn: turn.session.as_configured, failed("a warning"))

    verdict = verdict_on(tmp_path, script, final=BOTH[:1])

    assert verdict.gate is Gate.FITS
    assert "own test command, `pytest`: a warning" in verdict.reason


@pytest.mark.parametrize(("is_red_without_it", "gate"), [(False, Gate.CLEAN), (True, None)])
def test_an_existing_test_that_turns_red_under_the_own_command_is_laid_to_the_new_one(
    tmp_path, is_red_without_it, gate
):
    joined = {EXISTING: f"{source(SHOP[EXISTING])}\n\ndef test_new():\n    assert cost(50) == 0\n"}
    has_joined = []

    def script(turn):
        if turn.name == "test_new":
            has_joined.append(True)
            return sound(turn)
        is_red = turn.session.overlay or (is_red_without_it and has_joined)
        return failed() if turn.session.as_configured and is_red else passed()

    assert verdict_on(tmp_path, script, joined, final=[f"{EXISTING}::test_new"]).gate is gate
