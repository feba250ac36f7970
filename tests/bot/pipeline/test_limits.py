"""A deadline or an outage ends in a smaller review, and never takes away what is proven."""

import threading

import pytest

from bot.pipeline.context import TimedSandbox
from bot.pipeline.schedule import Schedule
from bot.settings.repository import RepoConfig
from gates.baseline.result import Baseline
from gates.contract.trials import CaseResult, Status
from gates.deadline import Deadline
from gates.errors import DeadlineError
from gates.sandbox.command import Command
from tests.bot.pipeline.test_reviewing import review
from tests.fakes.model import Step, answer, failure
from tests.repos import commit, make_change, source
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP, resources_for

SMOKE = """
    import time

    import pytest

    from shop.shipping import cost


    @pytest.mark.parametrize("total", range(300))
    def test_smoke(total):
        time.sleep(1)
        cost(total)
"""


def notices(result):
    return " ".join(warning.text for warning in result.warnings if warning.kind == "notice")


@pytest.mark.slow
def test_a_suite_far_longer_than_the_deadline_still_gets_a_proven_test(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP | {"tests/test_shipping.py": SMOKE}, INCLUSIVE)

    result, _ = review(repo, data_dir, [answer(BOUNDARY)], config=RepoConfig(max_seconds=75))

    assert result.outcome == "proposed", result.reason
    assert [file.is_new for file in result.proposal.files] == [True]
    assert result.partial and "no time to run" in notices(result)
    unguarded = [warning.text for warning in result.warnings if warning.kind == "unguarded"]
    assert all(text.startswith("Could not tell") for text in unguarded)


@pytest.mark.slow
def test_a_second_round_that_stalls_costs_only_itself(tmp_path, data_dir):
    wrong = f"{source(BOUNDARY)}\n\ndef test_broken():\n    assert cost(1) == 9\n"
    script = [answer(wrong), Step(wait_for=threading.Event())]
    repo = make_change(tmp_path, SHOP, INCLUSIVE)

    result, _ = review(repo, data_dir, script, config=RepoConfig(max_seconds=45))

    assert [test.name for test in result.proposal.tests] == ["test_free_at_threshold"]
    assert result.partial and result.cost.calls


@pytest.mark.slow
def test_an_outage_after_a_push_keeps_the_tests_that_were_offered(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP, INCLUSIVE)
    first, _ = review(repo, data_dir, [answer(BOUNDARY)])
    commit(repo, {"shop/tax.py": "def tax(total):\n    return total // 5\n"})

    result, _ = review(repo, data_dir, [failure(529)] * 4, earlier=first.proposal.tests)

    assert [test.name for test in result.proposal.tests] == ["test_free_at_threshold"]
    assert (result.partial, result.retry_after) == (True, "outage")
    assert "HTTP 529" in notices(result)


def test_a_command_ends_at_the_deadline_and_none_starts_after_it(tmp_path, data_dir):
    real = resources_for(data_dir).sandbox
    sandbox = TimedSandbox(real, lambda: None, Deadline.after(0.5))

    for argv in (["sleep", "600"], ["true"]):
        with pytest.raises(DeadlineError):
            sandbox.run(Command(argv, tmp_path))
    with sandbox.until(Deadline()):
        assert sandbox.run(Command(["true"], tmp_path)).ok


def test_the_time_kept_back_grows_with_what_the_baseline_took():
    green = (CaseResult("slow.py::test", Status.PASSED, seconds=100),)
    nothing = frozenset()
    measured = {"start_seconds": 2, "own_start_seconds": 10, "unfinished": ("cut.py",)}
    baseline = Baseline((), green, (), (), {}, nothing, nothing, (), **measured)
    schedule = Schedule(Deadline.after(120), baseline)

    assert schedule.for_writing < schedule.for_gates < schedule.deadline.earlier_by(10 + 2)
    assert schedule.can_prove(["quick.py"])
    assert not schedule.can_prove(["slow.py"]) and not schedule.can_prove(["cut.py"])
