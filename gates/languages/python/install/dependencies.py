"""Installing what the tests need from outside the repository, where none of its code runs."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gates.errors import SetupError
from gates.languages.python.environment import Interpreter
from gates.languages.python.install.locks import locked_commits, locked_versions
from gates.languages.python.install.pins import OLDEST_PYTEST, pins_for
from gates.languages.python.install.plan import InstallPlan
from gates.languages.python.install.requirements import is_bare_address, name_of
from gates.languages.python.install.uv import Uv, trouble
from gates.languages.python.install.venvs import installed_versions, make_venv, site_of
from gates.languages.python.project.files import Files, Table
from gates.sandbox.cache import Reach
from gates.sandbox.command import Command, Completed
from gates.sandbox.indexes import to_toml
from gates.sandbox.output import read_regular, temporary_folder
from gates.sandbox.overlay import write_overlay

_WITH_PKG_RESOURCES = "setuptools<81"
_STEP = "Installing the dependencies"
_MOST_LEFT_OUT = 5
_OUR_PINS, _ADDRESSES = "testwright-pins.txt", "testwright-addresses.txt"
_CULPRIT = re.compile(
    r"Failed to (?:download and )?build\s+`([\w.-]+)|[Bb]ecause\s+([\w.-]+)\S*\s+was\s+not\s+found"
    r"|no\s+versions?\s+of\s+([\w.-]+)|([\w.-]+)\S*\s+(?:has|have)\s+no\s+(?:usable\s+)?wheels"
)


@dataclass(frozen=True)
class Installed:
    venv: Path
    notices: list[str]


def install_dependencies(
    uv: Uv, files: Files, plan: InstallPlan, interpreter: Interpreter, *, shareable: bool
) -> Installed:
    """`shareable` is false if the pull request's code had a say in the plan."""
    options, found = uv.project.options, plan.found
    local = {path: files.read(path) for path in sorted(found.local_files)}
    reach = uv.cache.reach_of(files.consulted) if shareable else Reach.PULL_REQUEST
    pins = pins_for([*_test_tools(uv), *plan.guessed], interpreter)
    key = [
        *(interpreter.key, uv.project.sandbox.isolates, options.dependencies, bool(options.setup)),
        *(plan.runtime, plan.tests, plan.guessed, plan.overrides, files.read(plan.lock), local),
        *(found.constraints, found.indexes, found.index_of, found.archives, _own_names(plan)),
        *(pins, OLDEST_PYTEST),
    ]

    def build(folder: Path) -> None:
        python = make_venv(folder / "venv", interpreter)
        with temporary_folder(uv.project.workspace.scratch) as tree:
            write_overlay(local, tree, modes_from=tree)
            installer = _Installer(uv, files, interpreter, python, tree, reach, pins)
            notices = installer.install(plan)
            installer.compile_plugins()
        (folder / "notices.json").write_text(json.dumps(notices))

    folder = uv.cache.entry("python-dependencies", key, reach, build)
    return Installed(folder / "venv", json.loads((folder / "notices.json").read_bytes()))


def _test_tools(uv: Uv) -> list[str]:
    return ["pytest", *(["pip"] if uv.project.options.setup else [])]


def _own_names(plan: InstallPlan) -> list[str]:
    return sorted(manifest.name for manifest in plan.found.projects.values() if manifest.name)


@dataclass(frozen=True)
class _Installer:
    uv: Uv
    files: Files
    interpreter: Interpreter
    python: Path
    tree: Path
    reach: Reach
    pins: dict[str, str]

    def install(self, plan: InstallPlan) -> list[str]:
        """Gives up as little as it must, and returns a notice for each thing given up."""
        notices: list[str] = []
        while not (done := self._attempt(plan)).ok:
            if cause := trouble(done):
                raise SetupError(_STEP, cause, output=done.tail())
            culprit = _culprit(done)
            optional = _optional_behind(plan, culprit, done)
            if optional and len(notices) < _MOST_LEFT_OUT:
                if optional in map(name_of, plan.tests):
                    notices.append(f"`{optional}` could not be installed, so tests ran without it.")
                tests, guessed = _without(plan.tests, optional), _without(plan.guessed, optional)
                plan = replace(plan, tests=tests, guessed=guessed)
            elif plan.lock and not culprit:
                notices.append(f"`{plan.lock}` contradicts the dependencies, so it was not used.")
                plan = replace(plan, lock="")
            elif self.uv.project.options.setup and (plan.runtime or plan.tests or plan.lock):
                notices = ["The usual install failed, so only the `setup` command was used."]
                plan = replace(plan, runtime=[], tests=[], guessed=[], overrides=[], lock="")
            else:
                raise _explain(culprit, done, self.uv.project.options.dependencies)
        site = site_of(self.python.parents[1], self.interpreter)
        pytest = installed_versions([site]).get("pytest", "")
        if re.match(r"[0-6]\.", pytest) and OLDEST_PYTEST not in plan.overrides:
            notices.append(f"pytest {pytest} is too old for Testwright, so pytest 7 ran the tests.")
            overrides = [*_without(plan.overrides, "pytest"), OLDEST_PYTEST]
            notices += self.install(replace(plan, overrides=overrides))
        elif _lacks_pkg_resources(site) and _WITH_PKG_RESOURCES not in plan.guessed:
            self._attempt(replace(plan, guessed=[*plan.guessed, _WITH_PKG_RESOURCES]))
        return notices

    def _attempt(self, plan: InstallPlan) -> Completed:
        document = self._document(plan)
        addresses = [*filter(is_bare_address, (*plan.runtime, *plan.tests))]
        return _install(
            self.uv,
            self.interpreter,
            self.python,
            self.tree,
            document,
            self.pins,
            self.reach,
            addresses,
        )

    def _document(self, plan: InstallPlan) -> Table:
        """A project of our own making, since only that form can tie a package to an index."""
        options, found = self.uv.project.options, plan.found
        own = _own_names(plan)
        chosen = [line for line in options.dependencies if re.search("[<>=@]", line)]
        replaced = set(map(name_of, chosen))
        commits = locked_commits(self.files, plan.lock)
        declared = [
            _at_commit(line, commits)
            for line in (*plan.runtime, *plan.tests, *plan.guessed)
            if not is_bare_address(line)
        ]
        wanted = list(dict.fromkeys([*declared, *options.dependencies, *_test_tools(self.uv)]))
        constraints = [*found.constraints, *locked_versions(self.files, plan.lock)]
        sources: Table = {name: {"index": index} for name, index in found.index_of.items()}
        sources |= {name: {"path": path} for name, path in found.archives.items()}
        overrides = [*(line for line in plan.overrides if name_of(line) not in replaced), *chosen]
        overridden = set(map(name_of, overrides))
        settings = {
            "constraint-dependencies": [c for c in constraints if name_of(c) not in overridden],
            "override-dependencies": overrides,
            # A plugin may depend on the very package under test.
            "exclude-dependencies": own,
            "index": list(found.indexes.values()),
            "sources": {name: source for name, source in sources.items() if name not in replaced},
        }
        return _project_needing(wanted) | {"tool": {"uv": settings}}

    def compile_plugins(self) -> None:
        """pytest rewrites each plugin as it loads it, and later cannot save the result."""
        command = Command(
            [str(self.python), "-m", "pytest", "--collect-only", "-c", "/dev/null", "--help"],
            self.tree,
            writable=[self.python.parents[1]],
            read_only=[self.interpreter.prefix],
        )
        self.uv.project.sandbox.run(command)


def _lacks_pkg_resources(site: Path) -> bool:
    """Older packages import it without asking for it, since every Python used to have it."""
    starts = (str(path.relative_to(site)) for path in site.glob("*/__init__.py"))
    return not (site / "pkg_resources").exists() and any(
        re.search(rb"(?m)^(from|import) pkg_resources", read_regular(site, name, 10**6) or b"")
        for name in starts
    )


def _project_needing(wanted: Sequence[str]) -> Table:
    return {"project": {"name": "the-project", "version": "0", "dependencies": [*wanted]}}


def _install(
    uv: Uv,
    interpreter: Interpreter,
    python: Path,
    tree: Path,
    document: Table,
    pins: dict[str, str],
    downloads: Reach | None = None,
    addresses: Sequence[str] = (),
) -> Completed:
    """Installs a pyproject.toml's dependencies, at each of our pins that it allows."""

    def run(arguments: list[str], versions: list[str]) -> Completed:
        files = {"pyproject.toml": to_toml(document), _OUR_PINS: "\n".join(versions).encode()}
        write_overlay(files | {_ADDRESSES: "\n".join(addresses).encode()}, tree, modes_from=tree)
        return uv.run(
            ["pip", *arguments, "-p", str(python)],
            tree=tree,
            writable=[python.parents[1]],
            read_only=[interpreter.prefix],
            downloads=downloads,
        )

    # uv prefers the versions that are already in its output file, but does not insist on them.
    inputs = ["pyproject.toml", *([_ADDRESSES] if addresses else [])]
    resolved = run(["compile", *inputs, "-o", _OUR_PINS], [*pins.values()])
    if not resolved.ok:
        return resolved
    allowed = sorted({*pins.values()} & {*resolved.stdout.decode(errors="replace").split()})
    return run(
        ["install", "--compile-bytecode", *(f"-r{name}" for name in inputs), "-c", _OUR_PINS],
        allowed,
    )


def _at_commit(line: str, commits: dict[str, str]) -> str:
    if commit := commits.get(name_of(line)):
        return re.sub(r"(git\+\w+://[^/]+/[^@#\s]+)(@[^#\s]+)?", rf"\1@{commit}", line)
    return line


def _without(lines: list[str], name: str) -> list[str]:
    return [line for line in lines if name_of(line) != name]


def _culprit(done: Completed) -> str:
    found = _CULPRIT.search(done.tail(200_000))
    return name_of(next(filter(None, found.groups()))) if found else ""


def _optional_behind(plan: InstallPlan, culprit: str, done: Completed) -> str:
    """The package, of those that the tests may do without, that the failure is laid to."""
    needed = {"pytest", *map(name_of, plan.runtime)}
    if culprit in needed:
        return ""
    text = done.tail(200_000)
    # A build's own output mentions many packages. Only uv's closing hint names the dependent.
    reasoning = text if "No solution found" in text else text.partition("was included because")[2]
    mentioned = set(map(name_of, re.findall(r"[\w.-]+", reasoning)))
    optional = [name for name in map(name_of, plan.guessed + plan.tests) if name not in needed]
    return culprit if culprit in optional else next((n for n in optional if n in mentioned), "")


def _explain(culprit: str, done: Completed, configured: Sequence[str]) -> SetupError:
    output = done.tail()
    if culprit in map(name_of, configured):
        cause = f"`{culprit}` cannot be installed. Correct `dependencies` in .testwright.toml"
        return SetupError(_STEP, cause, output=output)
    if culprit and "not found in" not in " ".join(output.split()):
        line = f"dependencies = {json.dumps([*configured, f'{culprit}>=0'])}"
        cause = f"the version of `{culprit}` that the project asks for cannot be installed here"
        if host := re.search(r"(\S+):\d+ is out of reach", output):
            cause += f", since {host[1]} is out of reach"
        return SetupError(_STEP, cause, output=output, config_line=line)
    cause = f"`{culprit}` is on no index that is set up here" if culprit else "uv gave up"
    line = 'setup = "<the command that installs the test dependencies>"'
    return SetupError(_STEP, cause, output=output, config_line=line)


def install_packages(uv: Uv, kind: str, wanted: Sequence[str], interpreter: Interpreter) -> Path:
    """A virtual environment that depends on nothing but `wanted`, and so serves everyone."""
    pins = pins_for(wanted, interpreter)

    def build(folder: Path) -> None:
        python = make_venv(folder, interpreter)
        with temporary_folder(uv.project.workspace.scratch) as tree:
            done = _install(uv, interpreter, python, tree, _project_needing(wanted), pins)
        if not done.ok:
            cause = trouble(done) or f"the index has no such release for Python {interpreter.minor}"
            raise SetupError(f"Installing {', '.join(wanted)}", cause, output=done.tail())

    return uv.cache.entry(kind, [interpreter.key, wanted, pins], Reach.EVERYONE, build)
