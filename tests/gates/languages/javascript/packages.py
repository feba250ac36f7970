"""Small JavaScript repositories, set up with the real sandbox and the real package managers."""

import json
import shutil

from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from gates.baseline.measure import measure_baseline
from gates.baseline.package import InstalledPackage
from gates.contract.language import Project
from gates.contract.options import ProjectOptions
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import judge
from gates.languages.javascript.language import JAVASCRIPT
from gates.repo.workspace import Workspace
from gates.values import TestFile
from tests.repos import make_change, source, write

JEST = {"jest": "30.5.2"}
MOCHA = {"mocha": "12.0.3", "chai": "4.5.0", "sinon": "19.0.2"}
VITEST = {"vitest": "4.1.12"}


def manifest(test, dependencies=None, **others):
    data = {"name": "shop", "scripts": {"test": test}, "devDependencies": dependencies or {}}
    return json.dumps(data | others)


def project_of(folder, data_dir, files, change, **options):
    repo = make_change(folder / "repo", files | {change.path: change.before}, {})
    head = files | {change.path: change.after}
    write(folder / "tree", head)
    shutil.copytree(folder / "tree", folder / "pristine")
    (folder / "scratch").mkdir()
    workspace = Workspace(
        tree=folder / "tree",
        scratch=folder / "scratch",
        tracked=frozenset(head),
        absent=(),
        repo=repo,
        trusted_commit="main",
        repository="javascript-tests",
        scope="1",
    )
    settings = Settings(data_dir=data_dir)
    sandbox = open_sandbox(settings)
    return Project(workspace, [change], ProjectOptions(**options), sandbox, cache_folder(settings))


def set_up(folder, data_dir, files, change, **options):
    return JAVASCRIPT.set_up(project_of(folder, data_dir, files, change, **options))


def measured_package(folder, data_dir, files, change):
    project = project_of(folder, data_dir, files, change)
    tools, base = JAVASCRIPT.set_up(project), {change.path: change.before}
    package = InstalledPackage(project.workspace, JAVASCRIPT, tools, (change,), base)
    return MeasuredPackage(package, measure_baseline(package))


def rejections(measured, files):
    """By test name, the gate that rejected it, or None."""
    given = [TestFile(path=path, content=source(text).encode()) for path, text in files.items()]
    return {verdict.name: verdict.gate for verdict in judge(measured, given).verdicts}
