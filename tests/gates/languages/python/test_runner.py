import pytest

from bot.settings.repository import RepoConfig
from gates.baseline.planting import fate_of
from gates.contract.trials import Session, Trial
from tests.packages import installed_package
from tests.repos import make_change, source
from tests.reviews import BOUNDARY, SHOP, gate, gates_by_test
from tests.workspaces import exported

TRICKY = """
    from __future__ import annotations

    import functools

    LIMIT = 3


    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args) * 2
        return wrapper


    class Base:
        def size(self):
            return 1


    class Box(Base):
        __hidden = 5

        def size(self, extra=1):
            return super().size() + self.__hidden + extra

        @property
        def full(self):
            return self.size() > LIMIT

        @staticmethod
        @doubled
        def count(items):
            return len([item for item in items if item >= 0])


    def table():
        return {"a": 1}


    TABLE = table()


    def countdown(n):
        while n != 0:
            n -= 1
        return n
"""
TRICKY_TESTS = """
    from shop.tricky import TABLE, Box, countdown

    def test_box():
        assert (Box().size(), Box().full, Box.count([1, -1])) == (7, True, 2)

    def test_table():
        assert TABLE == {"a": 1}

    def test_countdown():
        assert countdown(2) == 0
"""


def test_a_fork_and_a_fresh_process_give_the_same_fates(tmp_path, data_dir):
    head = {"shop/tricky.py": TRICKY, "tests/test_tricky.py": TRICKY_TESTS}
    repo = make_change(tmp_path / "repo", SHOP, head)
    package = installed_package(exported(repo, tmp_path / "run", "tests"), data_dir)
    tests = tuple(f"tests/test_tricky.py::test_{name}" for name in ("box", "table", "countdown"))
    fates = {}

    for way in ({}, {"at_import": True}):
        mutants = [mutant.model_copy(update=way) for mutant in package.all_mutants]
        trials = [
            Trial(tests, mutant=m, stop_at_failure=True, seconds_per_test=0.5) for m in mutants
        ]
        (report,) = package.toolchain.run([Session(("tests/test_tricky.py",), tuple(trials))])
        fates[bool(way)] = list(map(fate_of, trials, report.trials))

    assert fates[False] == fates[True]
    assert set(fates[False]) >= {"killed", "survived", "timed_out"}


@pytest.mark.parametrize(
    ("options", "plugins"),
    [
        ("--cov=shop --cov-fail-under=100 -n 2 -W error", ["pytest-cov", "pytest-xdist"]),
        ("-p randomly --import-mode=importlib -x -W error", ["pytest-randomly"]),
    ],
)
@pytest.mark.slow
def test_the_project_s_options_spoil_no_measurement(tmp_path, data_dir, options, plugins):
    base = SHOP | {"pytest.ini": f"[pytest]\naddopts = {options}\n"}
    warns = (
        "\n\ndef test_warns():\n    __import__('warnings').warn('x')\n    assert cost(50) == 0\n"
    )
    config = RepoConfig(dependencies=tuple(plugins))

    result = gate(
        tmp_path, data_dir, {"test_new.py": source(BOUNDARY) + warns}, base=base, config=config
    )

    assert gates_by_test(result) == {"test_free_at_threshold": None, "test_warns": "passes"}
    assert result.mutants.caught == result.mutants.missed_by_suite > 0


def test_a_name_that_the_base_lacks_costs_only_the_tests_that_use_it(tmp_path, data_dir):
    code = (
        source(SHOP["shop/shipping.py"]).replace(">", ">=")
        + "\n\ndef double(n):\n    return n * 2\n"
    )
    tests = """
        from shop.shipping import cost, double

        def test_fixed():
            assert cost(50) == 0

        def test_new():
            assert double(3) == 6
    """

    result = gate(tmp_path, data_dir, {"test_new.py": tests}, head={"shop/shipping.py": code})

    assert [(test.accepted, test.on_base) for test in result.tests] == [
        (True, "fails"),
        (True, "missing"),
    ]


def test_a_copy_that_shadows_the_change_is_reported(tmp_path, data_dir):
    conftest = """
        import pathlib, shutil, sys, tempfile

        elsewhere = pathlib.Path(tempfile.mkdtemp(), "site-packages")
        shutil.copytree("shop", elsewhere / "shop")
        sys.path.insert(0, str(elsewhere))
        import shop
    """

    result = gate(
        tmp_path, data_dir, {"test_new.py": BOUNDARY}, base=SHOP | {"conftest.py": conftest}
    )

    assert result.outcome == "failed"
    assert "another installed copy shadows `shop/shipping.py`" in result.reason
