"""What is read from a repository's CI."""

import pytest

from gates.ci.choosing import find_job
from gates.contract.options import ProjectOptions
from gates.errors import SetupError
from gates.languages.python.project.own_command import find_own_command, runs_tests
from tests.repos import make_change, source
from tests.workspaces import exported

WORKFLOW = ".github/workflows/ci.yml"
GITHUB = """
    env: {DEBUG: 0, TOKEN: "${{ secrets.TOKEN }}"}
    jobs:
      lint:
        runs-on: ubuntu-latest
        steps: [{run: ruff check}]
      test:
        runs-on: ${{ matrix.os }}
        strategy:
          matrix: {os: [windows-latest, ubuntu-latest], python: [3.10, "3.12"]}
        services:
          db:
            image: postgres:16
            ports: ["5433:5432"]
            env: {POSTGRES_USER: shop}
        steps:
          - uses: actions/setup-python@v5
            with: {python-version: "${{ matrix.python }}"}
          - run: pip install -r requirements.txt
          - run: mkdir data
          - run: uv run coverage run manage.py test --settings site.ci --parallel
            env: {DATABASE_URL: "postgres://shop@localhost:5433/shop"}
          - run: ./deploy.sh
"""
GITLAB = """
    .base:
      image: python:3.12-slim
      before_script: [mkdir data]
    tests:
      extends: .base
      services: [{name: "redis:7", alias: cache}]
      variables: {CACHE_URL: "redis://cache"}
      script: [make test]
"""


def workspace_with(folder, base, head=None):
    return exported(make_change(folder / "repo", base, head or {}), folder / "run")


def job_of(folder, base, head=None, package="."):
    return find_job(workspace_with(folder, base, head), package, runs_tests)


def test_a_workflow_gives_versions_variables_servers_and_steps(tmp_path):
    job = job_of(tmp_path, {WORKFLOW: GITHUB})

    assert job.versions["python"] == ("3.10", "3.12")
    assert job.variables == {"DEBUG": "0", "DATABASE_URL": "postgres://shop@localhost:5433/shop"}
    assert [(s.name, s.host, s.port) for s in job.servers] == [("PostgreSQL", "db", 5433)]
    assert [step.script for step in job.preparation] == ["mkdir data"]
    assert job.command.words[:2] == ("manage.py", "test")


def test_a_gitlab_job_is_followed_through_its_parent_and_a_makefile(tmp_path):
    job = job_of(tmp_path, {".gitlab-ci.yml": GITLAB, "Makefile": b"test:\n\tpytest -m quick\n"})

    assert (job.versions["python"], job.variables["CACHE_URL"]) == (("3.12",), "redis://cache")
    assert [(server.name, server.host) for server in job.servers] == [("Redis", "cache")]
    assert [step.script.strip() for step in job.preparation] == ["mkdir data"]
    assert job.command.words == ("pytest", "-m", "quick")


def test_a_pull_request_cannot_change_what_is_read(tmp_path):
    edited = {WORKFLOW: source(GITHUB).replace("mkdir data", "touch theirs")}

    job = job_of(tmp_path, {WORKFLOW: GITHUB}, edited)

    assert [step.script for step in job.preparation] == ["mkdir data"]


@pytest.mark.parametrize("text", ["jobs: [", "- a list", "jobs: {a: 1, b: {steps: 2}}", b"\xff\0"])
def test_a_file_that_is_no_workflow_gives_no_job(tmp_path, text):
    assert job_of(tmp_path, {WORKFLOW: text}) is None


def test_each_package_gets_the_job_that_runs_in_its_folder(tmp_path):
    workflow = """
        jobs:
          api: {steps: [{run: "cd api && pytest", env: {PART: api}}]}
          worker: {steps: [{run: pytest, working-directory: worker, env: {PART: worker}}]}
    """

    assert job_of(tmp_path, {WORKFLOW: workflow}, package="worker").variables == {"PART": "worker"}


UNITTEST = {"tests/test_a.py": "import unittest\nclass A(unittest.TestCase): ..."}
MANAGE = {"manage.py": "execute_from_command_line()", **UNITTEST}


@pytest.mark.parametrize(
    ("files", "configured", "command"),
    [
        (UNITTEST, "", "python -m unittest"),
        (UNITTEST | {"requirements.txt": "pytest"}, "", "python -m pytest"),
        (MANAGE, "", "python manage.py test"),
        (MANAGE | {WORKFLOW: GITHUB}, "", "python manage.py test --settings site.ci"),
        (
            MANAGE,
            "`which django-admin` test --pythonpath=.",
            "python -m django test --pythonpath=.",
        ),
        (MANAGE, "poetry run pytest -n 4 --cov -m quick tests", "python -m pytest -m quick"),
    ],
)
def test_the_project_s_own_command_is_found(tmp_path, files, configured, command):
    workspace = workspace_with(tmp_path, files)
    job = find_job(workspace, ".", runs_tests)
    options = ProjectOptions(test_command=configured)

    assert str(find_own_command(workspace, ".", options, job and job.command)) == command


def test_a_configured_command_whose_results_cannot_be_read_is_refused(tmp_path):
    with pytest.raises(SetupError, match="runs none of pytest"):
        find_own_command(
            workspace_with(tmp_path, UNITTEST), ".", ProjectOptions(test_command="nosetests"), None
        )


def test_the_packages_that_the_job_names_to_pip_are_noted(tmp_path):
    steps = [
        "python -m pip install -U docutils 'django>=5' -r requirements -e .",
        "uv pip install --index-url https://own.example private",
        "pytest",
        "pip install later",
    ]
    workspace = workspace_with(tmp_path, {".gitlab-ci.yml": f"test: {{script: {steps}}}"})

    assert find_job(workspace, ".", runs_tests).installs == ("docutils", "django")
