"""A changed package, without the pipeline: really installed, or on a scripted toolchain."""

from pathlib import Path

from bot.pipeline.sandbox import cache_folder, open_sandbox
from bot.settings import Settings
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import scope_of
from gates.contract.language import Project, Role, Tools
from gates.contract.options import ProjectOptions
from gates.languages.javascript.environment import Environment as JavaScriptEnvironment
from gates.languages.javascript.install import Installed
from gates.languages.javascript.runtime import Node
from gates.languages.javascript.script import TestScript
from gates.languages.javascript.writing.writer import JavaScriptWriter
from gates.languages.python.environment import Environment
from gates.languages.python.language import PYTHON
from gates.languages.python.writing import PythonWriter
from gates.languages.registry import classify, is_source
from gates.repo.change import Change
from gates.repo.diff import read_changed_files
from gates.repo.history import History
from tests.fakes.toolchain import ScriptedToolchain


def change_in(workspace):
    """The source files in which the head differs from `main`, and the overlay that undoes it."""
    history = History(workspace.repo)
    base, head = history.commit("main"), history.commit("HEAD")
    files, _ = read_changed_files(
        history, base, head, is_source=is_source, max_files=100, max_file_bytes=100_000
    )
    change = Change(base=base, head=head, files=tuple(files))
    scope = scope_of(change, workspace, lambda _: False)
    (package,) = scope.packages
    return package.sources, scope.base


def installed_package(workspace, data_dir, options=None):
    sources, base = change_in(workspace)
    settings = Settings(data_dir=data_dir)
    sandbox, cache = open_sandbox(settings), cache_folder(settings)
    tools = PYTHON.set_up(
        Project(workspace, sources, options or ProjectOptions(), sandbox, cache, base)
    )
    return InstalledPackage(workspace, PYTHON, tools, sources, base)


def scripted_package(workspace, sources, base, script, **toolchain_fields):
    """The parser and the writer are the real ones, since they run no code of the repository's."""
    language, _ = classify(sources[0].path)
    test_files = [
        path
        for path in sorted(workspace.tracked)
        if language.syntax.role(path) is Role.TEST and Path(path).name.startswith("test")
    ]
    project = Project(workspace, sources, ProjectOptions(), None, workspace.scratch)
    writer = (_python_writer if language is PYTHON else _javascript_writer)(project, test_files)
    toolchain = ScriptedToolchain(
        workspace, language.syntax, test_files, script, **toolchain_fields
    )
    return InstalledPackage(workspace, language, Tools(toolchain, writer), tuple(sources), base)


def _javascript_writer(project, test_files):
    environment = JavaScriptEnvironment(project, ".", ".", Installed((), (), None, Node("20"), ()))
    return JavaScriptWriter(environment, TestScript("jest", "."), test_files)


def _python_writer(project, test_files):
    environment = Environment(
        project=project,
        python=Path(),
        interpreter=None,
        installed={},
        instruments=Path(),
        package=".",
        source_roots=(".",),
        read_only=(),
        env={},
        versions={},
    )
    return PythonWriter(environment, test_files)
