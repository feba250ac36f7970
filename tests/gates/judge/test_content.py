import pytest

from gates.contract.trials import Distortion, Status
from gates.judge import content
from gates.judge.verdicts import Gate
from tests.gates.judge.judging import (
    IMPORT,
    SOURCE,
    blind,
    failed,
    passed,
    sound,
    sound_unless,
    verdict_on,
)
from tests.reviews import SHOP, gate, gates_by_test
from tests.workspaces import changed

# Each new function only hands on a result, so no planted bug gives a wrong one of the same type.
TYPES = """
from dataclasses import dataclass


class Key(tuple):
    pass


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __eq__(self, other):
        return self.cents == other.cents


@dataclass
class Answer:
    is_free: bool
"""
MAKERS = """
from shop.types import Answer, Key, Money


def key(parts):
    return Key(parts)


def money(cents):
    return Money(cents)


def answer(is_free):
    return Answer(is_free)


def labels(parts):
    return map(str, parts)
"""
TESTS = """
from shop.makers import answer, key, labels, money
from shop.types import Money


def test_subclass():
    assert key([1, 2]) == (1, 2)


def test_own_equality():
    assert money(5) == Money(5)


def test_flag_in_a_dataclass():
    assert answer(True).is_free


def test_iterator():
    assert list(labels([1])) == ["1"]


def test_compared_with_itself():
    first, second = money(5), money(5)
    assert first == second


def test_only_has_an_attribute():
    assert "cents" in dir(money(5))
"""


@pytest.mark.slow
def test_a_check_of_a_value_counts_whatever_its_type(tmp_path, data_dir):
    base, head = SHOP | {"shop/types.py": TYPES}, {"shop/makers.py": MAKERS}

    result = gate(tmp_path, data_dir, {"test_makers.py": TESTS}, base=base, head=head)

    assert gates_by_test(result) == {
        "test_subclass": None,
        "test_own_equality": None,
        "test_flag_in_a_dataclass": None,
        "test_iterator": None,
        "test_compared_with_itself": "proves",
        "test_only_has_an_attribute": "content",
    }


@pytest.mark.parametrize(
    ("code", "name", "said"),
    [
        ("def test_new(:", "", "The file does not parse"),
        ("def helper():\n    assert cost(50) == 0", "", "holds no test"),
        ("def test_new():\n    pass", "test_new", "Its body is empty"),
    ],
)
def test_what_the_text_alone_shows_is_rejected_whatever_a_run_says(tmp_path, code, name, said):
    verdict = verdict_on(tmp_path, sound, IMPORT + code)

    assert (verdict.name, verdict.gate) == (name, Gate.CONTENT)
    assert said in verdict.reason


def crashing_on_bugs(turn):
    """It catches planted bugs, but never by an assertion."""
    return passed(status=Status.CRASHED) if turn.trial.mutant else passed()


def crashing_unless(condition, result):
    return lambda turn: result if condition(turn) else crashing_on_bugs(turn)


def distorting(kind):
    return lambda turn: turn.trial.distortion is kind


@pytest.mark.parametrize(
    "script",
    [
        crashing_unless(distorting(Distortion.MORE), failed(distorted=True)),
        crashing_unless(distorting(Distortion.LESS), failed(distorted=True)),
        crashing_unless(
            distorting(Distortion.ERRORS), passed(status=Status.CRASHED, distorted=True)
        ),
        crashing_unless(lambda turn: turn.trial.mutant, failed()),
        crashing_unless(lambda turn: turn.session.on_base, failed()),
    ],
    ids=["a larger value", "a smaller value", "another error", "a planted bug", "the base"],
)
def test_noticing_one_wrong_result_is_enough(tmp_path, script):
    assert verdict_on(tmp_path, script).accepted


@pytest.mark.parametrize(
    "script",
    [
        blind,
        crashing_on_bugs,
        crashing_unless(distorting(Distortion.MORE), passed(status=Status.CRASHED, distorted=True)),
        crashing_unless(distorting(Distortion.MORE), failed(distorted=False)),
        crashing_unless(lambda turn: turn.session.on_base, passed(status=Status.CRASHED)),
    ],
    ids=[
        "never fails",
        "crashes on bugs",
        "crashes on a wrong value",
        "fails though it was given nothing wrong",
        "crashes on the base",
    ],
)
def test_a_test_whose_assertions_notice_no_wrong_result_is_rejected(tmp_path, script):
    verdict = verdict_on(tmp_path, script)

    assert (verdict.gate, verdict.reason) == (Gate.CONTENT, content.INSENSITIVE.reason)


def test_noticing_only_that_a_value_is_gone_is_not_enough(tmp_path):
    script = crashing_unless(lambda turn: turn.trial.mutant and turn.trial.mutant.blanks, failed())
    code = "def cost(total):\n    return %s(total)\n"

    verdict = verdict_on(tmp_path, script, change=changed(SOURCE, code % "abs", code % "round"))

    assert (verdict.gate, verdict.reason) == (Gate.CONTENT, content.INSENSITIVE.reason)


def test_a_test_that_takes_any_error_is_rejected(tmp_path):
    verdict = verdict_on(
        tmp_path, crashing_unless(distorting(Distortion.ERRORS), passed(distorted=True))
    )

    assert (verdict.gate, verdict.reason) == (Gate.CONTENT, content.ANY_ERROR.reason)


def test_an_assertion_may_show_its_worth_on_a_bug_that_existing_tests_catch(tmp_path):
    def at_51(turn):
        return b"total >= 51" in turn.read(SOURCE)

    def existing(turn):
        return failed() if at_51(turn) else passed()

    assert verdict_on(tmp_path, crashing_unless(at_51, failed()), existing=existing).accepted


@pytest.mark.parametrize(
    ("on_base", "reason"), [(passed(), content.TYPE_ONLY.reason), (failed(), "")]
)
def test_a_check_of_the_type_counts_only_if_the_type_changed(tmp_path, on_base, reason):
    code = f"{IMPORT}def test_new():\n    assert isinstance(cost(50), int)\n"
    script = sound_unless(lambda turn: turn.session.on_base, on_base)

    assert verdict_on(tmp_path, script, code).reason == reason
