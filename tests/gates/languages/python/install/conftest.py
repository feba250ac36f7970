import hashlib
from itertools import count

import pytest

from bot.pipeline import gate
from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from bot.settings.repository import RepoConfig
from bot.values.recorder import Recorder
from bot.values.request import Request, Resources
from gates.contract.language import Project
from gates.contract.options import ProjectOptions
from gates.repo.change import ChangedFile
from tests.repos import write
from tests.workspaces import exported


@pytest.fixture(autouse=True)
def no_python_downloads(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


@pytest.fixture
def scope(request):
    return hashlib.sha256(request.node.nodeid.encode()).hexdigest()


@pytest.fixture
def judge(tmp_path, data_dir, scope):
    """Puts a shape's new test through the gates."""

    def run(shape, repo=None, isolate=True):
        repo = repo or shape.build(tmp_path / "repo")
        name = f"{shape.tests}/test_threshold.py"
        write(repo, {name: shape.new_test})
        settings = Settings(data_dir=data_dir)
        config = RepoConfig(**shape.config)
        request = Request(repo=repo, base="main", repository="shapes", scope=scope, config=config)
        resources = Resources(settings, open_sandbox(settings, isolate=isolate), Recorder())
        return gate(request, [repo / name], resources)

    return run


@pytest.fixture
def project_of(tmp_path, data_dir, scope):
    numbers = count()

    def make(
        repo, source="shop/fees.py", *, scope=scope, data_dir=data_dir, sandbox=None, **options
    ):
        workspace = exported(repo, tmp_path / f"run-{next(numbers)}", "shapes", scope)
        settings = Settings(data_dir=data_dir)
        changed = [ChangedFile(path=source, old_path=source, before=b"", after=b"")]
        sandbox = sandbox or open_sandbox(settings)
        return Project(
            workspace, changed, ProjectOptions(**options), sandbox, cache_folder(settings)
        )

    return make
