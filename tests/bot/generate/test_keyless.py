"""The keyless generator through the whole pipeline, in the real sandbox."""

import json
import subprocess
import sys

import pytest

from bot.generate.keyless import announces_no_change
from bot.pipeline import review
from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from bot.values.results import Outcome, WarningKind
from gates.judge.verdicts import OnBase
from tests.repos import make_change, source

PROJECT = """
    [project]
    name = "shop"
    version = "1.0"

    [dependency-groups]
    dev = ["pytest"]
"""


@pytest.fixture
def reviewed(tmp_path, data_dir):
    def run(before, after, tests, title="Fix the shop", isolate=True, new_tests=None):
        repo = tmp_path / "repo"
        if not repo.exists():
            base = {"pyproject.toml": PROJECT, "shop.py": before, "tests/test_shop.py": tests}
            make_change(repo, base, {"shop.py": after, "tests/test_shop.py": new_tests or tests})
        settings, recorder = Settings(data_dir=data_dir), Recorder()
        request = Request(
            repo=repo, base="main", repository="keyless-shop", title=title, generator="keyless"
        )
        result = review(
            request, Resources(settings, open_sandbox(settings, isolate=isolate), recorder)
        )
        assert result.outcome is not Outcome.FAILED, result.reason
        return result, json.loads(recorder.artifacts["exploration.json"])

    return run


def added(result):
    return "".join(part.text for file in result.proposal.files for part in file.insertions)


def changes(result):
    return [w for w in result.warnings if w.kind is WarningKind.BEHAVIOR_CHANGE]


@pytest.mark.slow
def test_a_moved_boundary_is_pinned_with_its_before_and_after_on_every_run(reviewed, tmp_path):
    before = "def shipping(total):\n    return 0 if total > 50 else 5\n"
    tests = "from shop import shipping\n\n\ndef test_small():\n    assert shipping(10) == 5\n"
    result, found = reviewed(before, before.replace(">", ">="), tests)
    assert "def test_shipping_at_50():\n    assert shipping(50) == 0\n" in added(result)
    first = result.proposal.tests[0]
    assert (first.on_base, first.pins) == (OnBase.FAILS, True)
    assert (first.difference.before, first.difference.after) == ("5", "0")
    assert result.mutants.caught == result.mutants.missed_by_suite
    assert changes(result) == []
    assert reviewed(None, None, None)[1] == found

    repo = tmp_path / "repo"
    subprocess.run(["git", "apply"], cwd=repo, input=result.proposal.patch, check=True)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=repo, check=True)


@pytest.mark.slow
def test_a_difference_that_the_authors_test_shows_is_not_asked_about(reviewed):
    before = "def is_adult(age):\n    return age > 18\n"
    tests = "from shop import is_adult\n\n\ndef test_child():\n    assert not is_adult(17)\n"
    own = tests + "\n\ndef test_eighteen():\n    assert is_adult(18)\n"
    result, found = reviewed(before, before.replace(">", ">="), tests, new_tests=own)
    assert [change["call"] for change in found["differences"]] == ["is_adult(18)"]
    assert (changes(result), result.outcome) == ([], Outcome.ALREADY_TESTED)


@pytest.mark.slow
def test_code_that_no_test_reaches_is_called_from_its_signature(reviewed):
    before = "def other():\n    return 1\n"
    after = before + source("""

        def discount(count: int) -> float:
            if count < 0:
                raise ValueError("a count cannot be negative")
            return 0.1 if count >= 12 else 0.0
    """)
    tests = "from shop import other\n\n\ndef test_other():\n    assert other() == 1\n"
    result, found = reviewed(before, after, tests)
    assert "assert discount(12) == 0.1" in added(result)
    assert result.mutants.caught == result.mutants.missed_by_suite
    assert 'pytest.raises(ValueError, match="a count cannot be negative")' in added(result)
    assert found["differences"] == []


@pytest.mark.slow
def test_a_new_method_is_called_on_an_object_that_a_test_has_filled(reviewed):
    before = source("""
        class Cart:
            def __init__(self):
                self.prices = []

            def add(self, price):
                self.prices.append(price)
    """)
    after = before + "\n    def total(self):\n        return sum(self.prices)\n"
    tests = """
        from shop import Cart


        def test_add():
            cart = Cart()
            cart.add(7)
            assert cart.prices == [7]
    """
    result, _ = reviewed(before, after, tests)
    assert "    cart.add(7)\n    assert cart.total() == 7\n" in added(result)


@pytest.mark.slow
def test_an_input_that_now_crashes_is_a_warning_and_no_test(reviewed):
    before = "def initial(name):\n    return name[:1].upper()\n"
    tests = "from shop import initial\n\n\ndef test_it():\n    assert initial('ann') == 'A'\n"
    result, found = reviewed(before, before.replace(":1", "0"), tests)
    [warning] = changes(result)
    assert warning.before == "''"
    assert warning.reproduction.startswith("from shop import initial\n\n\ndef test_initial_")
    assert warning.reproduction.endswith("    assert initial('') == ''\n")
    assert warning.summary.startswith("`initial` now raises an error for an input")
    assert warning.after == "raises IndexError: string index out of range"
    assert (warning.path, warning.line) == ("shop.py", 2)
    assert "IndexError" not in str(found["tests"])


@pytest.mark.slow
def test_a_difference_under_a_refactoring_title_is_asked_about_and_not_pinned(reviewed):
    before = "def label(count: float):\n    return '%d left' % count\n"
    after = "def label(count: float):\n    return f'{count} left'\n"
    tests = "from shop import label\n\n\ndef test_it():\n    assert label(3) == '3 left'\n"
    result, _ = reviewed(before, after, tests, title="refactor: use f-strings")
    assert [(w.before, w.after) for w in changes(result)] == [("'3 left'", "'3.5 left'")]
    assert result.proposal is None


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("perf(parser): skip a copy", True),
        ("Move the helpers (no functional change)", True),
        ("Refactor the parser and fix empty input", False),
        ("refactor!: return a tuple", False),
        ("Round to the nearest unit", False),
    ],
)
def test_a_title_announces_no_change_only_if_it_names_nothing_else(title, expected):
    assert announces_no_change(title) is expected


@pytest.mark.slow
def test_results_that_depend_on_the_clock_chance_or_hash_order_are_not_offered(reviewed):
    before = source("""
        import random
        import time

        def stamp():
            return time.time() + 1

        def token():
            return random.random() + 1

        def letters():
            return list({"a", "b", "c", "d", "e"}) + [1]
    """)
    _, found = reviewed(before, before.replace("1", "2"), "def test_nothing():\n    assert 1\n")
    assert (found["differences"], found["tests"]) == ([], {})


@pytest.mark.slow
def test_a_variant_that_hangs_exits_or_writes_costs_only_itself(reviewed, tmp_path):
    stray = tmp_path / "stray"
    before = source(f"""
        import itertools
        import os

        def fee(count):
            if count == 0:
                os._exit(1)
            if count == 1:
                sum(itertools.repeat(0))
            if count == 2:
                open({str(stray)!r}, "w").close()
            while count < 0:
                count -= 1
            return 9 if count > 20 else 4
    """)
    tests = "from shop import fee\n\n\ndef test_it():\n    assert fee(5) == 4\n"
    result, _ = reviewed(before, before.replace("> 20", ">= 20"), tests, isolate=False)
    assert "assert fee(20) == 9" in added(result)
    assert not stray.exists()


@pytest.mark.slow
def test_a_unittest_project_gets_methods_and_a_cache_hides_nothing(reviewed):
    before = source("""
        import functools

        @functools.cache
        def _separators():
            return ","

        def words(text):
            for separator in _separators():
                text = text.replace(separator, " ")
            return text.split()
    """)
    tests = """
        import unittest

        from shop import words


        class WordsTest(unittest.TestCase):
            def test_comma(self):
                self.assertEqual(words("red,blue"), ["red", "blue"])
    """
    result, _ = reviewed(before, before.replace('","', '",|"'), tests)
    assert 'self.assertEqual(words("red|blue"), ["red", "blue"])' in added(result)
    assert "class " not in added(result)


def test_a_call_whose_set_up_holds_a_line_that_never_runs_is_asked_about_and_not_written(reviewed):
    before = "def fee(count, on_error):\n    return 9 if count > 20 else 4\n"
    tests = """
        from shop import fee


        def test_it():
            errors = []

            def note(error):
                errors.append(error)

            assert fee(5, note) == 4
    """
    result, found = reviewed(before, before.replace(">", ">="), tests)
    assert [(w.before, w.after) for w in changes(result)] == [("4", "9")]
    assert found["tests"] == {}


@pytest.mark.slow
def test_a_helper_of_the_existing_file_need_not_run_in_full(reviewed):
    before = "def fee(count, on_error):\n    return 9 if count > 20 else 4\n"
    tests = """
        from shop import fee


        def note(error):
            print(error)


        def test_it():
            assert fee(5, note) == 4
    """
    _, found = reviewed(before, before.replace(">", ">="), tests)
    assert "assert fee(20, note) == 9" in found["tests"]["shop.py"]
