"""From a repository to an environment in which its tests run.

Three layers, cached apart: the dependencies, which pull requests can share; each of the
repository's own packages; and a thin environment that joins them, with the tree in front.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from gates.ci.choosing import TestJob
from gates.contract.language import Project
from gates.errors import SetupError
from gates.languages.python.environment import Environment, Interpreter
from gates.languages.python.install.dependencies import install_dependencies, install_packages
from gates.languages.python.install.editable import build_package, required_by
from gates.languages.python.install.generated import digest, keeping_generated, restore_generated
from gates.languages.python.install.interpreters import (
    choose_interpreter,
    interpreter_of,
)
from gates.languages.python.install.pins import pins_for
from gates.languages.python.install.plan import InstallPlan, for_tests, make_plan, manifests_for
from gates.languages.python.install.requirements import name_of
from gates.languages.python.install.uv import INSTALL_MEMORY_MB, INSTALL_SECONDS, Uv
from gates.languages.python.install.venvs import (
    TREE_VARIABLE,
    installed_versions,
    join_venvs,
    scripts_in,
    site_of,
)
from gates.languages.python.project.files import Files, is_within
from gates.languages.python.project.own_command import Framework, find_own_command, runs_tests
from gates.languages.python.project.packages import guess_roots, package_of
from gates.languages.servers.wanted import usable_job
from gates.sandbox.cache import Reach
from gates.sandbox.command import TREE, Command
from gates.sandbox.threads import command_threads

_INSTRUMENTS = ("coverage", "time-machine")
_NEEDS_PYTHON = re.compile(r"does not satisfy Python ?([<>=!~][\d.,<>=!~*]+)")


@dataclass
class _Layers:
    interpreter: Interpreter
    venvs: list[Path] = field(default_factory=list)
    sites: list[Path] = field(default_factory=list)
    roots: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def add(self, venv: Path) -> None:
        self.venvs.append(venv)
        self.sites.append(site_of(venv, self.interpreter))

    @property
    def read_only(self) -> tuple[Path, ...]:
        outside = (s for s in self.sites if not any(map(s.is_relative_to, self.venvs)))
        return (self.interpreter.prefix, *self.venvs, *outside)


def build_environment(project: Project) -> Environment:
    """Raises SetupError."""
    workspace, options = project.workspace, project.options
    package = package_of(workspace, project.sources[0].path) if project.sources else "."
    job = usable_job(project, package, runs_tests)
    try:
        return _build(project, package, job, "")
    except SetupError as error:
        # Sometimes only a dependency says which Python is needed.
        needed = _NEEDS_PYTHON.search(" ".join(error.output.split()))
        if not needed or options.python or options.use_environment:
            raise
        return _build(project, package, job, needed[1].rstrip(",."))


def _build(project: Project, package: str, job: TestJob | None, needed: str) -> Environment:
    workspace, options = project.workspace, project.options
    own = find_own_command(workspace, package, options, job.command if job else None)
    uv, files = Uv(project), Files(workspace)
    manifests = manifests_for(files, package)
    if options.use_environment:
        layers = _Layers(interpreter_of(options.use_environment))
    else:
        in_ci = job.versions["python"] if job else ()
        interpreter, notices = choose_interpreter(uv, files, manifests, in_ci, needed)
        layers = _Layers(interpreter, notices=notices)
    interpreter = layers.interpreter
    plan = make_plan(project, files, manifests, interpreter.minor, own, job.installs if job else ())
    by_tox = job and job.command.program == "tox" and not options.test_command
    if by_tox and plan.tox_folder and own.framework is Framework.PYTEST:
        own = replace(own, folder=plan.tox_folder)

    # The probe reads coverage.py's private data, so no other version will do.
    exact = [*pins_for(_INSTRUMENTS, interpreter).values()]
    with command_threads(1) as beside:
        installing = beside.submit(install_packages, uv, "python-instruments", exact, interpreter)
        shareable = _add_own_packages(uv, plan, layers, package)
        if options.use_environment:
            _add_existing(uv, options.use_environment, layers)
        else:
            installed = install_dependencies(uv, files, plan, interpreter, shareable=shareable)
            layers.add(installed.venv)
            layers.notices += installed.notices
        instruments = installing.result()
    env = {**plan.env, **(job.variables if job else {}), **options.env, TREE_VARIABLE: TREE}
    venv = _join(uv, layers, package, env)
    versions = installed_versions([site_of(venv, interpreter), *layers.sites])
    return Environment(
        project=project,
        python=venv / "bin/python",
        instruments=site_of(instruments, interpreter),
        package=package,
        source_roots=tuple(layers.roots),
        read_only=(venv, *layers.read_only),
        env=_activated(env, venv),
        versions={"python": interpreter.version, "pytest": versions.get("pytest", "unknown")},
        interpreter=interpreter,
        installed=versions,
        pytest_args=tuple(plan.pytest_args),
        notices=tuple(layers.notices),
        own_command=own,
        ci_job=job,
    )


def _activated(env: dict[str, str], venv: Path) -> dict[str, str]:
    path = ":".join(filter(None, (str(venv / "bin"), env.get("PATH"))))
    return env | {"VIRTUAL_ENV": str(venv), "PATH": path}


def _add_own_packages(uv: Uv, plan: InstallPlan, layers: _Layers, package: str) -> bool:
    """Returns false if a build, which is the pull request's code, added to the plan."""
    workspace, shareable = uv.project.workspace, True
    sources = [source.path for source in uv.project.sources]
    pending = list(plan.found.projects.values())
    for manifest in pending:
        roots = []
        if manifest.installable:
            venv, built = build_package(uv, manifest, layers.interpreter)
            layers.add(venv)
            roots = built.roots
            if built.failure:
                layers.notices.append(
                    f"The package in `{manifest.folder}` does not build, so it was imported as it "
                    f"lies: `{built.failure.replace('`', chr(39))}`"
                )
            for extras, lines in (((), plan.runtime), (plan.extras, plan.tests)):
                known = set(map(name_of, plan.runtime + plan.tests))
                required = required_by(built, extras, layers.interpreter)
                required = for_tests(required) if extras else required
                further = plan.found.expand(
                    (r for r in required if name_of(r) not in known), manifest
                )
                lines += further
                shareable &= not further
                if manifest.folder != package:
                    break
            pending += [each for each in plan.found.projects.values() if each not in pending]
        unplaced = [s for s in sources if not any(is_within(s, root) for root in roots)]
        if not roots or (unplaced and manifest.folder == package):
            roots = roots + guess_roots(workspace, manifest.folder, unplaced)
        layers.roots += [root for root in dict.fromkeys(roots) if root not in layers.roots]
    for path in plan.found.missing:
        absent = any(is_within(path, gap) for gap in workspace.absent)
        why = "is a submodule or an LFS file, which is not fetched" if absent else "is not there"
        layers.notices.append(f"The dependency at `{path}` {why}, so tests ran without it.")
    return shareable


def _add_existing(uv: Uv, environment: Path, layers: _Layers) -> None:
    layers.sites += layers.interpreter.sites
    if (environment / "pyvenv.cfg").exists():
        layers.venvs.append(environment.resolve())
    if "pytest" not in installed_versions(layers.sites):
        layers.add(install_packages(uv, "python-tool", ["pytest"], layers.interpreter))


def _join(uv: Uv, layers: _Layers, package: str, env: dict[str, str]) -> Path:
    project, setup = uv.project, uv.project.options.setup

    def build(folder: Path) -> None:
        venv = folder / "venv"
        join_venvs(
            venv,
            layers.interpreter,
            sites=layers.sites,
            scripts_of=layers.venvs,
            roots=layers.roots,
        )
        if setup:
            with keeping_generated(project, folder, lambda _: True):
                _run_setup(uv, layers, venv, package, env)

    scripts = list(map(scripts_in, layers.venvs))
    key: list[object] = [layers.interpreter.key, layers.sites, layers.roots, scripts]
    if setup:
        key += [setup, package, env, digest(project.workspace, lambda _: True)]
    folder = uv.cache.entry("python-environment", key, Reach.PULL_REQUEST, build)
    restore_generated(project, folder)
    return folder / "venv"


def _run_setup(uv: Uv, layers: _Layers, venv: Path, package: str, env: dict[str, str]) -> None:
    if not (venv / "bin/uv").is_symlink():
        (venv / "bin/uv").symlink_to(uv.program)
    with uv.cache.downloads("uv", Reach.PULL_REQUEST) as downloads:
        for_uv = {
            "UV_CACHE_DIR": str(downloads),
            "UV_LINK_MODE": "copy",
            "UV_PROJECT_ENVIRONMENT": str(venv),
        }
        command = Command(
            ["/bin/sh", "-ec", uv.project.options.setup],
            uv.project.workspace.tree,
            cwd=package,
            keep_writes=True,
            read_only=[uv.program, *layers.read_only],
            writable=[venv, downloads],
            env=for_uv | _activated(env, venv),
            network=True,
            timeout=INSTALL_SECONDS,
            memory_mb=INSTALL_MEMORY_MB,
        )
        done = uv.project.sandbox.run(command)
    if not done.ok:
        ending = "ran out of time" if done.timed_out else f"ended with status {done.status}"
        cause = f"it {ending}. Correct `setup` in .testwright.toml"
        raise SetupError("The setup command", cause, output=done.tail())
