import pytest

from gates.baseline.measure import measure_baseline
from gates.baseline.result import Baseline
from gates.contract.trials import CaseResult, Status
from gates.judge.clean import neighbours
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import judge
from gates.judge.verdicts import Gate
from gates.values import TestFile as File
from tests.gates.judge.judging import (
    NEW,
    ONE_TEST,
    TWO_TESTS,
    failed,
    gates_of,
    judged,
    package_of,
    passed,
    sound,
    verdict_on,
)
from tests.repos import source


@pytest.mark.parametrize(
    ("left", "said"),
    [
        ({"leaks": ("os.environ",)}, "It leaves `os.environ` behind."),
        ({"litter": ("out.txt",)}, "It leaves files behind (`out.txt`)."),
        ({"litter": ("d", "c", "b", "a")}, "(`a`, `b`, `c`)"),
    ],
)
def test_what_a_test_leaves_behind_is_named(tmp_path, left, said):
    verdict = verdict_on(tmp_path, lambda turn: sound(turn, **left))

    assert verdict.gate is Gate.CLEAN
    assert said in verdict.reason


@pytest.mark.parametrize(
    ("leaks", "reason"), [(("rates",), ""), (("rates", "zone"), "It leaves `zone` behind.")]
)
def test_what_the_existing_tests_leave_too_is_excused(tmp_path, leaks, reason):
    judgement = judged(
        tmp_path, lambda turn: sound(turn, leaks=leaks), existing=lambda _: passed(leaks=("rates",))
    )

    assert judgement.verdicts[0].reason.partition(" Use")[0] == reason


def test_the_existing_tests_are_sampled_again_only_for_something_new(tmp_path):
    left, sampled = ["rates"], []

    def script(turn):
        if not turn.test.startswith(NEW):
            sampled.extend([turn.test] * turn.trial.observe)
            return passed(leaks=("rates",))
        return sound(turn, leaks=tuple(left))

    package = package_of(tmp_path, script)
    measured = MeasuredPackage(package, measure_baseline(package))
    file = File(path=NEW, content=source(ONE_TEST).encode())

    assert [judge(measured, [file]).verdicts[0].gate for _ in range(2)] == [None, None]
    assert len(sampled) == 1

    left.append("zone")
    assert judge(measured, [file]).verdicts[0].gate is Gate.CLEAN
    assert len(sampled) == 2


@pytest.mark.parametrize(
    ("path", "is_excused"), [("media/b/c", True), ("mediate/b", False), ("b.txt", False)]
)
def test_files_are_excused_in_a_folder_where_the_existing_tests_leave_some(
    tmp_path, path, is_excused
):
    verdict = verdict_on(
        tmp_path,
        lambda turn: sound(turn, litter=(path,)),
        existing=lambda _: passed(litter=("media/a", "a.txt")),
    )

    assert verdict.accepted is is_excused


@pytest.mark.parametrize("result", [failed(), None], ids=["fails", "does not run"])
def test_only_the_test_that_breaks_an_existing_one_is_rejected(tmp_path, result):
    def existing(turn):
        return result if "test_other" in turn.earlier else passed()

    judgement = judged(tmp_path, code=TWO_TESTS, existing=existing)

    assert gates_of(judgement) == {"test_new": None, "test_other": Gate.CLEAN}
    assert "`tests/test_shipping.py::test_small_order` fails" in judgement.verdicts[1].reason


def test_an_existing_test_that_also_fails_alone_is_blamed_on_no_new_test(tmp_path):
    def passes_only_the_first_time(turn):
        return passed() if turn.trial.cover or turn.trial.mutant else failed()

    assert verdict_on(tmp_path, existing=passes_only_the_first_time).accepted


def test_of_a_slow_suite_the_near_and_quick_tests_are_the_neighbours():
    seconds = {"far.py::quick": 0.5, "far.py::slow": 2, "near.py::slow": 3, "near.py::long": 5}
    green = tuple(CaseResult(test, Status.PASSED, seconds=took) for test, took in seconds.items())
    baseline = Baseline((), green, (), (), {}, frozenset(), frozenset(), (), (), ("near.py",))

    assert [case.id for case in neighbours(baseline)] == ["far.py::quick", "near.py::slow"]


@pytest.mark.parametrize(("load_seconds", "files"), [(5, "abcdef"), (15, "af")])
def test_of_files_that_are_slow_to_load_only_the_nearest_hold_neighbours(load_seconds, files):
    green = tuple(CaseResult(f"{name}::test", Status.PASSED) for name in "abcdef")
    times = {"start_seconds": 1, "load_seconds": load_seconds}
    baseline = Baseline((), green, (), (), {}, frozenset(), frozenset(), (), (), ("f",), **times)

    assert "".join(case.id[0] for case in neighbours(baseline)) == files
