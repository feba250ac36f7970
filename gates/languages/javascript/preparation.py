"""Setting a package up, and proving that its tests load the copy under test."""

import posixpath
import re
import shlex
from dataclasses import replace

from gates.contract.language import Project, Tools
from gates.contract.trials import Session, Trial
from gates.errors import SetupError
from gates.languages.javascript.environment import Environment
from gates.languages.javascript.install import install
from gates.languages.javascript.launcher import Launcher
from gates.languages.javascript.manifest import (
    Manifest,
    install_root,
    members,
    package_of,
    read_manifest,
)
from gates.languages.javascript.runtime import choose_node
from gates.languages.javascript.script import (
    BUILDS,
    called_by,
    configured,
    generating_steps,
    runs_tests,
    scripted,
    unscripted,
)
from gates.languages.javascript.toolchain import JavaScriptToolchain
from gates.languages.javascript.trial import TrialRun
from gates.languages.javascript.writing.writer import JavaScriptWriter
from gates.languages.servers.wanted import usable_job
from gates.languages.setup_errors import setup_error
from gates.repo.generated import without_generated

_SAMPLES = 2
_SECONDS = 240
_BUILD_SCRIPTS = ("pretest", "build", "compile", "prepare")


def set_up(project: Project) -> Tools:
    package = package_of(project.workspace, project.sources[0].path)
    root = install_root(project.workspace, package)
    manifests = [read_manifest(project.workspace, folder) for folder in (package, root)]
    command = project.options.test_command
    # In a repository of two languages, the command may be the other's.
    is_ours = command and not re.search(r"pytest|unittest|manage\.py", command)
    script = configured(command, manifests[0]) if is_ours else scripted(manifests)
    job = usable_job(project, package, runs_tests)
    if job and not job.servers:
        # Its steps mostly build, and a build made once would hide every planted bug.
        job = replace(job, preparation=())
    node = choose_node(project, manifests, job.versions.get("node", ()) if job else ())
    installed = install(project, root, script.folder if script else package, node)
    environment = Environment(project, package, root, installed, job)
    if project.options.setup:
        _run_step(environment, project.options.setup, ".", "The `setup` command")
    launcher = Launcher(environment, script or unscripted(environment))
    try:
        toolchain = JavaScriptToolchain(launcher)
    except SetupError:
        # A `test` script that the CI never calls can be broken without anyone noticing.
        if is_ours or not job or not (in_ci := called_by(job.command, manifests)):
            raise
        launcher = Launcher(environment, in_ci)
        toolchain = JavaScriptToolchain(launcher)
    edited = without_generated(toolchain.test_files(), project.workspace)
    writer = JavaScriptWriter(environment, launcher.script, edited)
    _LoadCheck(launcher, toolchain, writer).run()
    return Tools(toolchain, writer)


def _run_step(environment: Environment, command: str, folder: str, step: str) -> None:
    done = environment.run(["/bin/sh", "-ec", command], cwd=folder, installing=True, timeout=1200)
    if not done.ok:
        cause = "it ran out of time" if done.timed_out else f"it ended with status {done.status}"
        raise SetupError(step, f"{cause}. Make it work in a fresh clone", output=done.tail())


class _LoadCheck:
    """Runs the tests nearest to the change, and builds what they turn out to need."""

    def __init__(
        self, launcher: Launcher, toolchain: JavaScriptToolchain, writer: JavaScriptWriter
    ) -> None:
        self._launcher, self._toolchain = launcher, toolchain
        self._environment = launcher.environment
        sources = self._environment.project.sources
        self._watch = {file.path: file.lines for file in sources}
        tests = toolchain.test_files()
        near = [
            path for file in sources for path in writer.nearest_tests(file.path) if path in tests
        ]
        self._files = tuple(dict.fromkeys([*near, *tests]))[:_SAMPLES]
        self._loads_copy = any(map(writer.layout.imports_another_copy, self._files))

    def run(self) -> None:
        """Files that still do not load may be red already, or broken: the baseline will tell."""
        launcher, own = self._launcher, self._environment.manifests[0]
        steps = [*self._sibling_builds(), *((step, own.folder) for step in generating_steps(own))]
        in_doubt = self._loads_copy or launcher.transpiles_typescript or steps
        if not self._files or not in_doubt or self._works(run := self._load()):
            return
        for command, folder in steps:
            _run_step(self._environment, command, folder, f"`{command}` in {folder}")
        if steps and self._works(run := self._load()):
            return
        if self._loads_copy:
            if not self._builds_before_each_run():
                raise self._explain(run)
        elif launcher.transpiles_typescript:
            launcher.transpile_only = False
            launcher.transpile_only = not self._works(self._load())

    def _builds_before_each_run(self) -> bool:
        own = self._environment.manifests[0]
        if not (build := self._build_command(own)):
            return False
        folder = posixpath.relpath(own.folder, self._launcher.script.folder)
        # A compiler that objects to a planted bug's types has still written its output.
        self._launcher.build = f"cd {shlex.quote(folder)}; {build} || true"
        notice = f"The tests load built code, so `{build}` ran before each run."
        self._toolchain.notices.append(notice)
        return len(self._load().load_errors) < len(self._files)

    def _load(self) -> TrialRun:
        # A name that no test has: the files are loaded, and nothing else is done.
        nothing = tuple(f"{file}::" for file in self._files)
        trial = Trial(None if self._loads_copy else nothing, cover=True, budget_seconds=_SECONDS)
        session = Session(self._files, (trial,), watch=self._watch)
        ((run,),) = self._toolchain.complete([self._toolchain.trials(session)])
        return run

    def _works(self, run: TrialRun) -> bool:
        if len(run.load_errors) == len(self._files):
            return False
        loaded = {*run.import_lines, *(path for case in run.cases.values() for path in case.lines)}
        return not self._loads_copy or not loaded.isdisjoint(self._watch)

    def _build_command(self, manifest: Manifest) -> str:
        scripts = manifest.table("scripts")
        builds = [
            n for n in _BUILD_SCRIPTS if re.search(BUILDS, f"{n} {scripts.get(n)}") and n in scripts
        ]
        return f"{self._environment.installed.manager.name} run {builds[0]}" if builds else ""

    def _sibling_builds(self) -> list[tuple[str, str]]:
        """The command and folder for each workspace that the package needs, innermost first."""
        environment = self._environment
        named = {m.name: m for m in members(environment.project.workspace, environment.root)}
        seen, order = {environment.package}, []

        def visit(manifest: Manifest) -> None:
            for needed in (named[name] for name in manifest.dependencies if name in named):
                if needed.folder not in seen:
                    seen.add(needed.folder)
                    visit(needed)
                    order.append(needed)

        for manifest in environment.manifests:
            visit(manifest)
        builds = [(command, m.folder) for m in order if (command := self._build_command(m))]
        # Where no member has a script of its own, the root's builds them all.
        root = environment.manifests[-1]
        if order and not builds and root.folder != environment.package:
            return [(command, root.folder)] if (command := self._build_command(root)) else []
        return builds

    def _explain(self, run: TrialRun) -> SetupError:
        if not run.load_errors:
            cause = (
                "the tests load a built or installed copy of the code, and no `build` script makes "
                "it from the changed files. Import the source in the tests, or add that script"
            )
            return SetupError("Loading the code under test", cause)
        file, output = next(iter(run.load_errors.items()))
        return setup_error(
            f"Loading {file}",
            output,
            self._environment.project.workspace,
            self._toolchain.failed_steps,
        )
