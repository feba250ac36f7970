import pytest

from bot.settings.repository import RepoConfig
from gates.baseline.measure import measure_baseline
from gates.baseline.suite_check import check_suite
from gates.contract.mutants import Fate
from gates.contract.trials import Status
from gates.errors import SetupError
from tests.fakes.toolchain import case
from tests.gates.judge.judging import (
    EXISTING,
    SOURCE,
    blind,
    failed,
    package_of,
    passed,
    sound,
)
from tests.repos import source
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP, gate, gates_by_test

NEAR = "tests/test_near.py"
OTHER = f"{NEAR}::test_other"
FILES = {NEAR: "import shop.shipping\ndef test_other(): assert shop.shipping.cost(50) == 4\n"}
CHANGED = {(SOURCE, 2)}


def baseline_with(folder, other, files=FILES, **toolchain_fields):
    """`other` is the script for each test beside the one that always passes."""

    def script(turn):
        return blind(turn) if turn.test.startswith(EXISTING) else other(turn)

    return measure_baseline(package_of(folder, script, files, **toolchain_fields))


def fates(baseline):
    return {result.fate for result in baseline.mutants}


def test_a_test_that_the_change_broke_is_named_with_its_message(tmp_path):
    baseline = baseline_with(tmp_path, lambda t: passed() if t.session.on_base else failed("why"))

    assert (baseline.broken, baseline.already_red, baseline.notices) == ({OTHER: "why"}, (), ())
    assert OTHER in baseline.reaching


def test_a_test_that_passes_among_the_same_tests_as_on_the_base_is_not_broken(tmp_path):
    def script(turn):
        return passed() if turn.trial.tests and len(turn.trial.tests) > 1 else failed()

    baseline = baseline_with(tmp_path, script)

    assert (baseline.broken, baseline.already_red) == ({}, ())


def test_a_test_that_was_red_before_is_left_out_and_catches_no_bug(tmp_path):
    baseline = baseline_with(tmp_path, lambda _: failed())

    assert (baseline.broken, baseline.already_red) == ({}, (OTHER,))
    assert fates(baseline) == {Fate.SURVIVED}
    assert f"`{OTHER}`. It says: `assert 4 == 0`" in baseline.notices[0]


def test_a_test_that_fails_only_while_lines_are_counted_is_not_called_red(tmp_path):
    baseline = baseline_with(tmp_path, lambda turn: failed() if turn.trial.cover else passed())

    assert (baseline.broken, baseline.already_red) == ({}, ())


def test_a_file_that_loads_only_on_the_base_was_broken_by_the_change(tmp_path):
    def load_error(path, session):
        return "no such name" * (path == NEAR and not session.on_base)

    assert baseline_with(tmp_path, blind, load_error=load_error).broken == {NEAR: "no such name"}


def test_a_test_that_fails_on_the_base_and_on_every_bug_guards_the_change(tmp_path):
    baseline = baseline_with(tmp_path, sound)

    assert (baseline.shown, baseline.unreached, fates(baseline)) == (CHANGED, set(), {Fate.KILLED})
    assert baseline.guards_everything


def test_a_test_that_fails_without_the_rest_of_the_suite_shows_nothing(tmp_path):
    baseline = baseline_with(tmp_path, lambda turn: passed() if turn.trial.cover else failed())

    assert baseline.shown == set()


def test_a_line_that_only_a_red_test_runs_is_unreached(tmp_path):
    def script(turn):
        return failed() if turn.test == OTHER else case()

    baseline = measure_baseline(package_of(tmp_path, script, FILES))

    assert (baseline.unreached, fates(baseline)) == (CHANGED, {Fate.SURVIVED})


def test_the_files_under_judgement_are_no_part_of_the_baseline(tmp_path):
    baseline = measure_baseline(package_of(tmp_path, sound, FILES), without=[NEAR])

    assert baseline.test_files == (EXISTING,)


def test_a_budget_that_leaves_bugs_unplanted_is_said_aloud(tmp_path):
    baseline = baseline_with(tmp_path, blind, mutant_budget=1)

    assert len(baseline.mutants) == 1
    assert baseline.notices[0].startswith("1 of ")


@pytest.mark.parametrize("measuring", [measure_baseline, check_suite])
def test_a_suite_in_which_no_test_reaches_an_assertion_is_a_fault_of_the_set_up(
    tmp_path, measuring
):
    with pytest.raises(SetupError, match="Running the existing tests"):
        measuring(package_of(tmp_path, lambda _: case(Status.CRASHED, "boom")))


def test_a_suite_that_only_fails_its_assertions_is_set_up_well(tmp_path):
    found = check_suite(package_of(tmp_path, lambda _: failed()))

    assert (found.passed, found.failed) == (0, 1)


def texts(result, kind):
    return [warning.text for warning in result.warnings if warning.kind == kind]


UNTIDY_SUITE = {
    "tests/test_red.py": """
        from shop.shipping import cost

        def test_always_red():
            assert cost(1) == 99

        def test_old_boundary():
            assert cost(50) == 4
    """,
    "tests/test_ordered.py": """
        from shop.shipping import cost
        seen = []

        def test_first():
            seen.append(1)

        def test_second():
            cost(50)
            assert seen
    """,
    "shop/orders.py": "_ids = iter(range(1, 99))\n\ndef next_id():\n    return next(_ids)\n",
    "tests/test_orders.py": """
        from shop.orders import next_id

        def test_id():
            assert next_id() == 1
    """,
}


@pytest.mark.slow
def test_in_an_untidy_suite_a_candidate_is_blamed_only_for_what_it_breaks(tmp_path, data_dir):
    spoiler = "\n\ndef test_spoiler():\n    next_id()\n    assert cost(50) == 0\n"
    tests = "from shop.orders import next_id\n" + source(BOUNDARY) + spoiler

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, base=SHOP | UNTIDY_SUITE)

    assert gates_by_test(result) == {"test_free_at_threshold": None, "test_spoiler": "clean"}
    assert "tests/test_orders.py::test_id" in result.tests[1].reason
    assert ["test_old_boundary" in text for text in texts(result, "breaks_existing_test")] == [True]
    assert any("test_always_red" in text for text in texts(result, "notice"))
    # `test_second` fails whenever it runs alone, which must not count as catching a bug.
    assert result.mutants.caught >= 3


@pytest.mark.slow
def test_what_the_author_s_tests_catch_earns_nothing(tmp_path, data_dir):
    head = INCLUSIVE | {"tests/test_author.py": BOUNDARY}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, head=head)

    assert gates_by_test(result) == {"test_free_at_threshold": "proves"}
    assert (result.outcome, result.mutants.missed_by_suite) == ("already_tested", 0)


@pytest.mark.slow
def test_a_slow_suite_is_cut_to_the_tests_near_the_change(tmp_path, data_dir):
    slow = {"tests/test_slow.py": "import time\n\ndef test_slow():\n    time.sleep(1200)\n"}

    result = gate(
        tmp_path,
        data_dir,
        {"test_new.py": BOUNDARY},
        base=SHOP | slow,
        config=RepoConfig(max_seconds=90),
    )

    assert gates_by_test(result) == {"test_free_at_threshold": None}
    assert result.partial and any("no time to run them" in text for text in texts(result, "notice"))
    assert not result.mutants.all_tests_ran
    assert all(text.startswith("Could not tell") for text in texts(result, "unguarded"))


@pytest.mark.slow
def test_a_suite_that_cannot_run_names_what_is_missing(tmp_path, data_dir):
    base = SHOP | {"conftest.py": "import absent_driver\n"}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=base)

    assert result.outcome == "failed"
    assert result.failure.config_line == 'dependencies = ["absent_driver"]'
