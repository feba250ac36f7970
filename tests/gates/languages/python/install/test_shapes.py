import shutil
from dataclasses import replace
from pathlib import Path
from posixpath import normpath

import pytest

from gates.contract.mutants import MutantKind
from gates.contract.options import ProjectOptions
from gates.contract.trials import Session, Status, Trial, file_of
from tests.gates.languages.python.install.shapes import AFTER, DJANGO, NEEDS_REDIS, SHAPES, Shape
from tests.marks import slow_except
from tests.packages import installed_package
from tests.repos import git, source
from tests.workspaces import exported

POSTGRES = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
START_POSTGRES = (
    "PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; "
    "initdb -N -A trust -U postgres /tmp/db; pg_ctl -D /tmp/db -o '-k /tmp' -w start"
)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"


def verdicts(result):
    found = [(test.accepted, test.on_base, test.reason) for test in result.tests]
    return [(accepted, on_base) if accepted else why for accepted, on_base, why in found] or result


@pytest.fixture
def tried(tmp_path, data_dir, scope):
    """Installs a shape, and runs its new test on the head, on a planted bug and on the base."""

    def run(shape):
        workspace = exported(shape.build(tmp_path / "repo"), tmp_path / "run", "shapes", scope)
        package = installed_package(workspace, data_dir, ProjectOptions(**shape.config))
        path = normpath(f"{shape.tests}/test_threshold.py")
        new = {path: shape.new_test.encode()}
        bug = next(mutant for mutant in package.all_mutants if mutant.kind is MutantKind.BOUNDARY)
        files = (*package.toolchain.test_files(), path)
        head, base = package.toolchain.run(
            [
                Session(files, (Trial(cover=True), Trial(mutant=bug)), new, watch=package.watch),
                Session((path,), overlay=package.base | new, on_base=True),
            ]
        )
        on_head, on_bug, on_base = (
            next((case for case in trial.cases if file_of(case.id) == path), None)
            for trial in (*head.trials, *base.trials)
        )
        assert on_head and on_bug and on_base, (head, base)
        return {
            "old test": [case.status for case in head.trials[0].cases if case.id.endswith("small")],
            "new test": [on_head.status, on_bug.status, on_base.status],
            "changed statements reached": len(package.reached(on_head.lines)),
        }

    return run


WORKS = {
    "old test": [Status.PASSED],
    "new test": [Status.PASSED, Status.FAILED, Status.FAILED],
    "changed statements reached": 1,
}
THROUGH_ALL_GATES = ["Django on SQLite", "no tests at all", "a suite that is partly red"]
BY_DEFAULT = ["flat, declaring nothing", "src, with a script", "a uv workspace"]


@pytest.mark.parametrize(
    "name", slow_except([name for name in SHAPES if name not in THROUGH_ALL_GATES], *BY_DEFAULT)
)
def test_tests_run_against_the_copy_under_test(tried, name):
    if "Redis" in name and not shutil.which("redis-server", path="/usr/bin:/usr/local/bin"):
        pytest.skip("redis-server is not among the system's programs")
    assert tried(SHAPES[name]) == WORKS


@pytest.mark.slow
@pytest.mark.parametrize("name", THROUGH_ALL_GATES)
def test_a_good_test_is_accepted(judge, name):
    assert verdicts(judge(SHAPES[name])) == [(True, "fails")]


@pytest.mark.slow
def test_the_verdict_is_the_same_without_a_sandbox(judge):
    assert verdicts(judge(SHAPES["src, with a script"], isolate=False)) == [(True, "fails")]


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
@pytest.mark.slow
def test_postgresql_can_be_started_beside_the_tests(tried):
    files = {
        "tests/conftest.py": "import socket\n\nsocket.create_connection(('localhost', 5432))\n"
    }
    shape = Shape(files, config={"services": START_POSTGRES})
    assert tried(shape) == WORKS


@pytest.mark.slow
def test_redis_is_started_for_tests_that_cannot_reach_it(tried):
    assert tried(Shape(NEEDS_REDIS)) == WORKS


@pytest.mark.slow
def test_a_server_that_we_cannot_start_is_named(judge):
    refused = 'raise OSError("Can\'t connect to MySQL server")\n'
    result = judge(Shape({"tests/conftest.py": refused}))
    assert (result.outcome, "need MySQL" in result.reason) == ("failed", True)
    assert result.failure.config_line.startswith("services")


@pytest.mark.slow
def test_a_new_import_that_nothing_installs_is_named_with_the_line_that_would(judge):
    lazy = source("""
        def zone(name):
            import json
            import pytz
            try:
                import numpy
            except ImportError:
                return pytz.timezone(name)
    """)
    result = judge(Shape(head={"shop/fees.py": AFTER + lazy}))
    (said,) = (warning.text for warning in result.warnings if "imports" in warning.text)
    assert 'dependencies = ["pytz"]' in said


@pytest.mark.slow
def test_a_missing_database_driver_is_named(judge):
    settings = DJANGO["config/settings.py"].replace("backends.sqlite3", "backends.postgresql")
    shape = replace(SHAPES["Django on SQLite"], files=DJANGO | {"config/settings.py": settings})
    result = judge(shape)
    assert (result.outcome, "psycopg" in result.failure.config_line) == ("failed", True)


@pytest.mark.slow
def test_an_absent_submodule_and_an_lfs_pointer_do_not_stop_unrelated_code(judge, tmp_path):
    shape = Shape({"tests/data.bin": LFS_POINTER, "requirements.txt": "-e ./vendor/lib\n"})
    repo = shape.build(tmp_path / "repo")
    (repo / "vendor/lib").mkdir(parents=True)
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    git(repo, "commit", "-qm", "Add a submodule")
    result = judge(shape, repo)
    assert verdicts(result) == [(True, "fails")]
    assert any("`vendor/lib` is a submodule" in warning.text for warning in result.warnings)


def test_code_that_needs_an_lfs_file_says_so(judge):
    reader = "import json\n\nRATES = json.load(open('shop/rates.json'))\n"
    result = judge(Shape({"shop/rates.json": LFS_POINTER, "shop/__init__.py": reader}))
    assert "LFS" in result.reason, result.failure
