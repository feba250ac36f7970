import pytest

from tests.fakes.model import FakeModel
from tests.handlers.cli.operating import command
from tests.repos import git, make_change
from tests.reviews import SHOP

pytestmark = pytest.mark.slow

NEEDS_A_FOLDER = SHOP | {"conftest.py": "import os\n\nos.listdir('data')\n"}


def test_no_file_is_written_where_none_is_needed(tmp_path, data_dir):
    repo = make_change(tmp_path, SHOP, {})

    done = command("init", repo, TESTWRIGHT_DATA_DIR=data_dir)

    assert (done.returncode, git(repo, "status", "--porcelain")) == (0, "")
    assert "No config is needed" in done.stdout


def test_a_missing_package_is_added_without_a_model_and_the_rest_is_kept(tmp_path, data_dir):
    kept = "# Ours.\nmax_tests = 3\n"
    files = SHOP | {"conftest.py": "import iniparse\n", ".testwright.toml": kept}
    repo = make_change(tmp_path, files, {})

    done = command("init", repo, TESTWRIGHT_DATA_DIR=data_dir)

    assert done.returncode == 0, done.stdout
    assert (repo / ".testwright.toml").read_text() == f'{kept}dependencies = ["iniparse"]\n'


def test_a_model_s_proposal_is_written_once_it_makes_the_tests_run(tmp_path, data_dir):
    repo = make_change(tmp_path, NEEDS_A_FOLDER, {})
    replies = [f'```toml\nmode = "shadow"\nsetup = "mkdir {name}"\n```' for name in ("a", "data")]
    with FakeModel(replies) as model:
        done = command("init", repo, TESTWRIGHT_DATA_DIR=data_dir, **model.env)

    assert done.returncode == 0, done.stdout
    assert (repo / ".testwright.toml").read_text() == 'setup = "mkdir data"\n'
    assert "FileNotFoundError" in model.prompts[0]
    # The second run takes the empty folder from the cache.
    assert command("doctor", repo, TESTWRIGHT_DATA_DIR=data_dir).returncode == 0


def test_nothing_is_written_that_was_not_proven(tmp_path, data_dir):
    repo = make_change(tmp_path, NEEDS_A_FOLDER, {})
    with FakeModel(always='```toml\nenv = { A = "1" }\n```') as model:
        done = command("init", repo, TESTWRIGHT_DATA_DIR=data_dir, **model.env)

    assert (done.returncode, len(model.requests)) == (1, 2)
    assert git(repo, "status", "--porcelain") == ""
    assert "does not know" in done.stdout
