import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gates.languages.setup_errors import START_POSTGRES
from tests.gates.languages.python.install.shapes import AFTER, DJANGO, NEEDS_REDIS, SHAPES, Shape
from tests.repos import git, source

POSTGRES = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"


def verdicts(result):
    found = [(test.accepted, test.on_base, test.reason) for test in result.tests]
    return [(accepted, on_base) if accepted else why for accepted, on_base, why in found] or result


@pytest.mark.parametrize("name", SHAPES)
def test_a_good_test_is_accepted(judge, name):
    if "Redis" in name and not shutil.which("redis-server", path="/usr/bin:/usr/local/bin"):
        pytest.skip("redis-server is not among the system's programs")
    assert verdicts(judge(SHAPES[name])) == [(True, "fails")]


def test_the_verdict_is_the_same_without_a_sandbox(judge):
    assert verdicts(judge(SHAPES["src, with a script"], isolate=False)) == [(True, "fails")]


@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
def test_postgresql_can_be_started_beside_the_tests(judge):
    files = {
        "tests/conftest.py": "import socket\n\nsocket.create_connection(('localhost', 5432))\n"
    }
    shape = Shape(files, config={"services": START_POSTGRES})
    assert verdicts(judge(shape)) == [(True, "fails")]


def test_a_missing_service_is_named_with_the_line_that_starts_it(judge):
    result = judge(Shape(NEEDS_REDIS))
    assert (result.outcome, "Redis" in result.reason) == ("failed", True)
    assert SHAPES["a suite that needs Redis"].config["services"] in result.failure.config_line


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


def test_a_missing_database_driver_is_named(judge):
    settings = DJANGO["config/settings.py"].replace("backends.sqlite3", "backends.postgresql")
    shape = replace(SHAPES["Django on SQLite"], files=DJANGO | {"config/settings.py": settings})
    result = judge(shape)
    assert (result.outcome, "psycopg" in result.failure.config_line) == ("failed", True)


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
