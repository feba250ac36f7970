"""Changes and suites as Python applications have them."""

import pytest

from bot import pipeline
from bot.pipeline import mapping
from tests.repos import make_change, source
from tests.reviews import BOUNDARY, INCLUSIVE, SHOP, gate, gates_by_test, request_for, resources_for

pytestmark = pytest.mark.slow


def test_a_changed_sql_file_is_code(tmp_path, data_dir):
    base = SHOP | {
        "shop/fee.sql": "select 4",
        "shop/fees.py": """
            import sqlite3
            from pathlib import Path


            def fee():
                query = Path(__file__).with_name("fee.sql").read_text()
                return sqlite3.connect(":memory:").execute(query).fetchone()[0]
        """,
    }
    tests = {"test_new.py": "from shop.fees import fee\n\ndef test_fee():\n    assert fee() == 5\n"}

    result = gate(tmp_path, data_dir, tests, base=base, head={"shop/fee.sql": "select 5"})

    assert [(test.accepted, test.on_base) for test in result.tests] == [(True, "fails")]


def test_tests_can_commit_if_the_ci_tells_git_who_it_is(tmp_path, data_dir):
    workflow = """
        jobs:
          test:
            runs-on: ubuntu-latest
            steps:
              - run: git config --global user.email ci@example.org
              - run: pytest
    """
    test = """
        import subprocess

        from shop.shipping import cost


        def test_free_at_threshold(tmp_path):
            script = "git init -q && git commit --allow-empty -m first"
            subprocess.run(script, shell=True, cwd=tmp_path, check=True)
            assert cost(50) == 0
    """
    base = SHOP | {".github/workflows/ci.yml": workflow}

    result = gate(tmp_path, data_dir, {"test_new.py": test}, base=base)

    assert gates_by_test(result) == {"test_free_at_threshold": None}


def test_sql_that_no_code_names_is_said_to_be_unsupported(tmp_path, data_dir):
    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, head={"views.sql": "select 5"})

    assert (result.outcome, "SQL" in result.reason) == ("unsupported", True)


def test_a_limit_in_an_annotation_can_be_tested(tmp_path, data_dir):
    model = source("""
        from typing import Annotated

        from pydantic import BaseModel, Field


        class Booking(BaseModel):
            nights: Annotated[int, Field(ge=1)]
    """)
    test = """
        import pytest

        from booking import Booking


        def test_too_long():
            with pytest.raises(ValueError, match="28"):
                Booking(nights=29)
    """
    base = {"requirements.txt": "pydantic\npytest\n", "booking.py": model}
    head = {"booking.py": model.replace("ge=1", "ge=1, le=28")}

    result = gate(tmp_path, data_dir, {"test_new.py": test}, base=base, head=head)

    assert gates_by_test(result) == {"test_too_long": None}


def test_tests_that_draw_unique_names_each_get_their_own(tmp_path, data_dir):
    suite = """
        import random

        import pytest

        NAMES = set()


        @pytest.mark.parametrize("n", range(3))
        def test_register(n):
            NAMES.add(random.getrandbits(64))
            assert len(NAMES) == n + 1
    """
    repo = make_change(tmp_path, SHOP | {"tests/test_users.py": suite}, {})

    (found,) = pipeline.check_setup(request_for(repo), resources_for(data_dir)).packages.values()

    assert (found.passed, found.failed) == (4, 0)


def test_the_map_is_measured_once_and_spares_the_tests_that_cannot_matter(
    tmp_path, data_dir, monkeypatch
):
    monkeypatch.setattr(mapping, "FEW_FILES", 1)
    through_a_registry = f"""
        from importlib import import_module


        def test_by_name():  # {tmp_path}
            assert import_module("shop.ship" + "ping").cost(50) in (0, 4)
    """
    base = SHOP | {"tests/test_a.py": through_a_registry, "tests/test_b.py": "def test_b(): pass"}
    repo = make_change(tmp_path, base, INCLUSIVE | {"tests/test_new.py": BOUNDARY})

    def said():
        resources = resources_for(data_dir)
        pipeline.gate(request_for(repo), [], resources)
        return " ".join(str(event.get("text")) for event in resources.recorder.events)

    first, second = said(), said()

    assert ("on the default branch" in first, "on the default branch" in second) == (True, False)
    assert "Existing tests: 2 passing" in second


def test_what_is_read_off_a_library_s_object_is_a_result(tmp_path, data_dir):
    code = """
        from configparser import RawConfigParser


        def settings(text):
            parser = RawConfigParser()
            parser.read_string(text)
            return parser
    """
    tests = """
        from shop.settings import settings


        def test_value():
            assert settings("[a]\\nb = c").get("a", "b") == "c"


        def test_kind():
            assert isinstance(settings("[a]\\nb = c").get("a", "b"), str)
    """

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, head={"shop/settings.py": code})

    assert gates_by_test(result) == {"test_value": None, "test_kind": "content"}


def test_the_last_row_is_not_blamed_for_tearing_down_a_shared_fixture(tmp_path, data_dir):
    conftest = """
        import pytest


        @pytest.fixture(scope="session")
        def region():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("SHOP_REGION", "north")
                yield
    """
    test = """
        import pytest

        from shop.shipping import cost


        @pytest.mark.parametrize("total", [50, 51])
        def test_free(region, total):
            assert cost(total) == 0
    """
    base = SHOP | {"tests/conftest.py": conftest}

    result = gate(tmp_path, data_dir, {"test_new.py": test}, base=base)

    assert gates_by_test(result) == {"test_free": None}


def test_tests_that_ask_git_about_the_checkout_get_a_repository(tmp_path, data_dir):
    test = """
        import subprocess

        from shop.shipping import cost


        def test_%s():
            done = subprocess.run(["git", "ls-files"], capture_output=True, text=True)
            assert "shop/shipping.py" in done.stdout, done.stderr
            assert cost(%d) == 0
    """
    base = SHOP | {"tests/test_shipping.py": test % ("large_order", 90)}

    result = gate(tmp_path, data_dir, {"test_new.py": test % ("threshold", 50)}, base=base)

    assert gates_by_test(result) == {"test_threshold": None}


def test_pytest_starts_where_tox_starts_it(tmp_path, data_dir):
    test = """
        import os
        from pathlib import Path

        from shop.shipping import cost


        def test_threshold():
            assert cost(int(Path("total.txt").read_text())) == int(os.environ["FEE"])
    """
    base = SHOP | {
        ".gitlab-ci.yml": "test:\n  script: tox\n",
        "tox.ini": "[testenv]\nchangedir = {toxinidir}/tests\nsetenv =\n  sqlite: FEE=0\n",
        "tests/total.txt": "50",
    }

    result = gate(tmp_path, data_dir, {"test_new.py": test}, base=base)

    assert gates_by_test(result) == {"test_threshold": None}


def test_a_module_of_the_repository_is_not_looked_for_on_an_index(tmp_path, data_dir):
    base = SHOP | {"site/demo/__init__.py": "", "tests/conftest.py": "import demo\n"}

    result = gate(tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=base)

    assert result.failure.config_line == 'env = { PYTHONPATH = "{tree}/site" }'


def test_unittest_s_report_is_read_for_a_test_of_any_name(tmp_path, data_dir):
    tests = """
        import unittest

        from shop.shipping import cost


        class Costs(unittest.TestCase):
            def test_small(self): self.assertEqual(cost(1), 4)
            pass


        setattr(Costs, "test_order-1.5", lambda self: self.assertEqual(cost(10), 4))
    """
    base = SHOP | {"tests/__init__.py": "", "tests/test_shipping.py": tests}
    new = tests.replace("pass", "def test_free(self): self.assertEqual(cost(50), 0)")

    result = gate(
        tmp_path, data_dir, {}, base=base, head=INCLUSIVE | {"tests/test_shipping.py": new}
    )

    assert gates_by_test(result) == {"Costs::test_free": None}
    assert not [w.text for w in result.warnings if w.text.startswith("Left out")]


def test_a_new_test_under_the_name_of_a_renamed_one_is_the_one_that_is_judged(tmp_path, data_dir):
    path = "tests/test_shipping.py"
    tests = source(SHOP[path]).replace("small", "tiny")
    tests += "\n\ndef test_small_order():\n    assert cost(50) == 0\n"

    result = gate(tmp_path, data_dir, {}, head=INCLUSIVE | {path: tests})

    assert gates_by_test(result) == {"test_small_order": None}
