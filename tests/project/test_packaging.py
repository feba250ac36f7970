"""Testwright, installed as a user would install it and run far from its checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.repos import commit, git

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture
def uv(data_dir):
    def run(*args):
        options = ("--system-certs", "--cache-dir", data_dir / "packaging")
        done = subprocess.run([find_uv_bin(), *options, *args], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def clone(tmp_path):
    """What the image is built from, so that this also tries `.dockerignore`'s list."""
    clone = tmp_path / "clone"
    clone.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], clone / line[1:])
    shutil.copy(ROOT / ".gitignore", clone)
    git(clone, "init", "-q")
    commit(clone, {})
    return clone


def built_wheel(clone, uv):
    uv("build", "--wheel", "--python", sys.executable, clone)
    return next((clone / "dist").glob("*.whl"))


def git_url(clone, _uv):
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_reviews_the_example(source, clone, uv, tmp_path, data_dir):
    venv, elsewhere = tmp_path / "venv", tmp_path / "elsewhere"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "-c", clone / "constraints.txt", source(clone, uv))
    shutil.rmtree(clone)
    # The folder that it is started in may hold packages with the names of ours.
    (elsewhere / "bot").mkdir(parents=True)
    (elsewhere / "bot/__init__.py").write_text("raise SystemExit('the wrong bot')")

    done = subprocess.run(
        [venv / "bin/testwright", "run", "--example", "--json"],
        cwd=elsewhere,
        env=os.environ | {"TESTWRIGHT_DATA_DIR": str(data_dir), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["outcome"] == "proposed"
    assert "fails" in {test["on_base"] for test in result["tests"] if test["offered"]}
    assert list(venv.glob("lib/*/site-packages/handlers/app.yml"))
