"""The CI jobs and hooks in examples/, run as their hosts run them.

Only what would change this machine is replaced: sudo, pip and pipx write down what they are asked.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.fakes.model import FakeModel, answer
from tests.repos import git, make_change, write

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SOURCE = "git+https://example.invalid/testwright@abc"
BASE = {"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n", "fee.py": ""}
CODE = {"fee.py": "def fee(total):\n    return total + 5\n"}
GOOD = "from fee import fee\n\n\ndef test_fee():\n    assert fee(10) == 15\n"
BAD = GOOD.replace("15", "16")


@pytest.fixture
def shell(tmp_path, data_dir):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("sudo", "pip", "pipx"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/asked\n')
        (programs / name).chmod(0o755)
    (programs / "testwright").symlink_to(Path(sys.executable).with_name("testwright"))
    usual = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "TESTWRIGHT_DATA_DIR": str(data_dir),
    }

    def run(argv, folder, variables, text=""):
        env = os.environ | usual | variables
        return subprocess.run(argv, cwd=folder, env=env, input=text, capture_output=True, text=True)

    return run


def checked_out(origin, depth):
    """As a runner leaves it: detached, and with other branches only if the history is whole."""
    clone = origin.with_name("clone")
    shallow = ["--depth", str(depth)] if depth else []
    git(origin.parent, "clone", "-q", *shallow, origin.as_uri(), clone)
    git(clone, "switch", "-q", "--detach")
    return clone


def github(shell, origin, depth=None):
    workflow = yaml.safe_load((EXAMPLES / "github-workflow.yml").read_text())
    checkout, *steps = workflow["jobs"]["gate"]["steps"]
    clone = checked_out(origin, depth or checkout["with"].get("fetch-depth", 1))
    flags = ["-eo", "pipefail"] if workflow["defaults"]["run"]["shell"] == "bash" else ["-e"]
    summary = origin.with_name("summary.md")
    for step in steps:
        variables = {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": str(summary)}
        variables |= dict.fromkeys(step.get("env", ()), SOURCE)
        if (done := shell(["bash", *flags, "-c", step["run"]], clone, variables)).returncode:
            break
    return done, summary


def gitlab(shell, origin, depth=None):
    job = yaml.safe_load((EXAMPLES / "gitlab-job.yml").read_text())["testwright"]
    clone = checked_out(origin, depth or int(job["variables"]["GIT_DEPTH"]))
    variables = {
        "INSTALL_TESTWRIGHT_FROM": SOURCE,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": git(origin, "rev-parse", "main"),
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "",
    }
    done = shell(["bash", "-eo", "pipefail", "-c", "\n".join(job["script"])], clone, variables)
    return done, clone / job["artifacts"]["paths"][0]


@pytest.mark.parametrize("job", [github, gitlab])
def test_a_job_fails_aloud_on_a_shallow_clone(shell, tmp_path, job):
    origin = make_change(tmp_path / "origin", BASE, CODE | {"test_fee.py": BAD})
    done, _ = job(shell, origin, depth=1)
    assert done.returncode == 2
    assert "Fetch it" in done.stderr
    assert f"install {SOURCE}" in (tmp_path / "asked").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "test", "status"),
    [(github, GOOD, 0), (github, BAD, 1), (gitlab, BAD, 1)],
    ids=["github passes", "github fails", "gitlab fails"],
)
def test_a_job_judges_the_added_tests_and_nothing_else(shell, tmp_path, job, test, status):
    added = {"fee_test.py": test, "latest_version.py": ""}
    done, summary = job(shell, make_change(tmp_path / "origin", BASE, CODE | added))
    assert done.returncode == status, done.stderr
    assert "test_fee" in summary.read_text()


def stop(shell, repo, hook, *arguments, active=False, **variables):
    settings = json.loads((EXAMPLES / "claude-code/settings.json").read_text())
    command = settings["hooks"]["Stop"][0]["hooks"][0]["command"].replace("gate-tests", hook)
    shutil.copytree(EXAMPLES / "claude-code", repo / ".claude/hooks", dirs_exist_ok=True)
    (repo / ".git/info/exclude").write_text(".claude\n")
    event = json.dumps({"hook_event_name": "Stop", "stop_hook_active": active})
    argv = ["sh", "-c", " ".join([command, *arguments])]
    return shell(argv, repo.parent, {"CLAUDE_PROJECT_DIR": str(repo), **variables}, event)


@pytest.fixture
def repo(tmp_path):
    return make_change(tmp_path / "my project", BASE, CODE)


@pytest.mark.parametrize("hook", ["gate-tests", "write-tests"])
def test_a_hook_that_cannot_run_says_so_without_blocking(shell, repo, tmp_path, hook):
    write(repo, {"test_fee.py": BAD})
    (tmp_path / "programs/bwrap").write_text("#!/bin/sh\n")
    (tmp_path / "programs/bwrap").chmod(0o755)
    done = stop(shell, repo, hook)
    assert done.returncode == 1
    assert done.stderr.startswith("Testwright could not")
    assert "--no-sandbox" in done.stderr
    assert stop(shell, repo, hook, active=True).returncode == 0


@pytest.mark.slow
def test_the_gate_hook_blocks_only_for_a_rejected_test(shell, repo):
    write(repo, {"test_fee.py": BAD})
    done = stop(shell, repo, "gate-tests")
    assert (done.returncode, "test_fee" in done.stderr) == (2, True)
    write(repo, {"test_fee.py": GOOD})
    assert stop(shell, repo, "gate-tests", "--no-sandbox").returncode == 0


@pytest.mark.slow
def test_the_writing_hook_blocks_only_if_it_added_tests(shell, repo):
    with FakeModel([answer(GOOD)]) as model:
        unchanged = stop(shell, repo, "write-tests", "--generator claude --base HEAD", **model.env)
        done = stop(shell, repo, "write-tests", "--generator claude", **model.env)
    assert (unchanged.returncode, unchanged.stderr) == (0, "")
    assert (done.returncode, "test_fee" in done.stderr) == (2, True), done.stderr
    assert "test_fee.py" in git(repo, "status", "--porcelain", "--untracked-files=all")


@pytest.mark.parametrize(
    ("linter", "files"), [("actionlint", "github-workflow.yml"), ("shellcheck", "*/*.sh")]
)
def test_a_linter_finds_nothing(linter, files):
    path = f"{ROOT}/.tools/linters/bin:{os.environ['PATH']}"
    if not (program := shutil.which(linter, path=path)):
        pytest.skip(f"{linter} is not installed; `script/test --all` gets it with micromamba")
    argv = [program, *EXAMPLES.glob(files)]
    done = subprocess.run(argv, env={"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
