from gates.baseline import measure
from tests.repos import source
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP, gate, gates_by_test


def texts(result, kind):
    return [warning.text for warning in result.warnings if warning.kind == kind]


def test_red_tests_are_told_apart_and_blamed_on_no_candidate(tmp_path, data_dir):
    others = """
        from shop.shipping import cost

        def test_always_red():
            assert cost(1) == 99

        def test_old_boundary():
            assert cost(50) == 4
    """

    result = gate(
        tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=SHOP | {"tests/test_old.py": others}
    )

    assert gates_by_test(result) == {"test_free_at_threshold": None}
    assert ["test_old_boundary" in text for text in texts(result, "breaks_existing_test")] == [True]
    assert any("test_always_red" in text for text in texts(result, "notice"))


def test_what_the_author_s_tests_catch_earns_nothing(tmp_path, data_dir):
    head = INCLUSIVE | {"tests/test_author.py": BOUNDARY}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, head=head)

    assert gates_by_test(result) == {"test_free_at_threshold": "proves"}
    assert (result.outcome, result.mutants.missed_by_suite) == ("already_tested", 0)


def test_a_test_that_needs_another_to_run_first_catches_no_bug(tmp_path, data_dir):
    ordered = """
        from shop.shipping import cost
        seen = []

        def test_first():
            seen.append(1)

        def test_second():
            cost(50)
            assert seen
    """

    result = gate(
        tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=SHOP | {"tests/test_a.py": ordered}
    )

    assert gates_by_test(result) == {"test_free_at_threshold": None}
    assert result.mutants.caught >= 3


def test_a_slow_suite_is_cut_to_the_tests_near_the_change(tmp_path, data_dir, monkeypatch):
    monkeypatch.setattr(measure, "FAR_SECONDS", 2)
    slow = {"tests/test_slow.py": "import time\n\ndef test_slow():\n    time.sleep(1200)\n"}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=SHOP | slow)

    assert gates_by_test(result) == {"test_free_at_threshold": None}
    assert any("too slow to run whole" in text for text in texts(result, "notice"))


def test_a_candidate_that_breaks_an_existing_test_is_rejected(tmp_path, data_dir):
    counter = {
        "shop/orders.py": "_ids = iter(range(1, 99))\n\ndef next_id():\n    return next(_ids)\n",
        "tests/test_orders.py": """
            from shop.orders import next_id

            def test_id():
                assert next_id() == 1
        """,
    }
    spoiler = "\n\ndef test_spoiler():\n    next_id()\n    assert cost(50) == 0\n"
    tests = "from shop.orders import next_id\n" + source(BOUNDARY) + spoiler

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, base=SHOP | counter)

    assert gates_by_test(result) == {"test_free_at_threshold": None, "test_spoiler": "clean"}
    assert "tests/test_orders.py::test_id" in result.tests[1].reason


def test_a_suite_that_cannot_run_names_what_is_missing(tmp_path, data_dir):
    base = SHOP | {"conftest.py": "import absent_driver\n"}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=base)

    assert result.outcome == "failed"
    assert result.failure.config_line == 'dependencies = ["absent_driver"]'
