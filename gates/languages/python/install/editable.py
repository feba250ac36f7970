"""Building the repository's own packages, for their metadata, scripts and generated files."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from gates.errors import SetupError
from gates.languages.python.environment import Interpreter
from gates.languages.python.install.generated import digest, keeping_generated, restore_generated
from gates.languages.python.install.manifest import Manifest
from gates.languages.python.install.uv import Uv, trouble
from gates.languages.python.install.venvs import make_venv, site_of
from gates.languages.python.project.files import is_within, join
from gates.languages.python.project.roles import is_test
from gates.repo.git import GitError, git_text
from gates.repo.workspace import Workspace
from gates.sandbox.bubblewrap import REPO
from gates.sandbox.cache import Reach
from gates.sandbox.command import TREE
from gates.sandbox.output import read_regular, remove_folder

# The tree has no .git, so each tool that reads a version from tags is told it.
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
_READ_BY_BUILDS = re.compile(r"setup|build|version|__about__|__init__")
_LIMIT = 2_000_000


@dataclass(frozen=True)
class Built:
    roots: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    failure: str = ""


def build_package(uv: Uv, manifest: Manifest, interpreter: Interpreter) -> tuple[Path, Built]:
    """Returns a virtual environment that holds this package alone."""
    project, workspace = uv.project, uv.project.workspace
    own = [path for path in workspace.tracked if is_within(path, manifest.folder)]
    # Compiled code can be made from any module. Otherwise a build reads only a few of them.
    compiles = any(path.endswith((".pyx", ".pxd")) for path in own)

    def in_key(path: str) -> bool:
        if not is_within(path, manifest.folder) or is_test(path):
            return False
        return compiles or not path.endswith(".py") or bool(_READ_BY_BUILDS.search(path))

    def build(folder: Path) -> None:
        venv = folder / "venv"
        python = make_venv(venv, interpreter)
        version = _tagged_version(workspace)
        # From outside the tree, whose own settings may demand another version of uv.
        install = ["--directory", str(venv), "pip", "install", "--no-deps", "-p", str(python)]
        with keeping_generated(project, folder, in_key):
            done = uv.run(
                [*install, "--editable", join(TREE, manifest.folder)],
                tree=workspace.tree,
                writable=[venv],
                read_only=[interpreter.prefix],
                downloads=Reach.PULL_REQUEST,
                env=dict.fromkeys(_VERSION_VARIABLES, version) | project.options.env,
            )
        if done.ok:
            built = _read_build(venv, interpreter, workspace, project.sandbox.isolates)
        elif cause := trouble(done):
            raise SetupError("Building the project", cause, output=done.tail())
        else:
            built = Built(failure=_last_error(done.tail(20_000)))
            remove_folder(venv)
            make_venv(venv, interpreter)
            _write_metadata(site_of(venv, interpreter), manifest, version)
        (folder / "built.json").write_text(json.dumps(asdict(built)))

    modules = sorted(path for path in own if path.endswith(".py") and not is_test(path))
    key = [interpreter.key, project.sandbox.isolates, manifest.folder, project.options.env]
    key += [digest(workspace, in_key), modules]
    folder = uv.cache.entry("python-package", key, Reach.PULL_REQUEST, build)
    restore_generated(project, folder)
    return folder / "venv", Built(**json.loads((folder / "built.json").read_bytes()))


def _tagged_version(workspace: Workspace) -> str:
    with suppress(GitError):
        tag = git_text(workspace.repo, "describe", "--tags", "--abbrev=0", workspace.trusted_commit)
        if found := re.search(r"\d+(\.\d+)+", tag):
            return found[0]
    return "0.0.1"


def _last_error(output: str) -> str:
    errors = re.findall(r"^\s*(?:\w*(?:Error|Exception)|error|cause): .*", output, re.MULTILINE)
    return str((errors or output.splitlines() or ["no output"])[-1]).strip()[:200]


def _write_metadata(site: Path, manifest: Manifest, fallback_version: str) -> None:
    """Many packages ask for their own version as they are imported."""
    version = manifest.version if re.fullmatch(r"[\w.+!]+", manifest.version) else fallback_version
    if re.fullmatch(r"[a-z0-9-]{1,100}", manifest.name):
        record = site / f"{manifest.name.replace('-', '_')}-{version[:50]}.dist-info"
        record.mkdir()
        text = f"Metadata-Version: 2.1\nName: {manifest.name}\nVersion: {version}\n"
        (record / "METADATA").write_text(text)


def _read_build(
    venv: Path, interpreter: Interpreter, workspace: Workspace, isolated: bool
) -> Built:
    def read(pattern: str) -> list[bytes]:
        paths = sorted(site_of(venv, interpreter).glob(pattern))
        return [read_regular(venv, str(path.relative_to(venv)), _LIMIT) or b"" for path in paths]

    tree = REPO if isolated else str(workspace.tree.resolve())
    places = [line for data in read("*.pth") for line in data.decode(errors="replace").splitlines()]
    # Import hooks, as setuptools and hatchling write them, map each name to a module's path.
    for hook in read("_*.py"):
        pairs = re.findall(r"'(\w+)'[:,] '(/[^']+)'", hook.decode(errors="replace"))
        for name, path in pairs:
            module = path.removesuffix("/__init__.py").removesuffix(".py")
            places += [posixpath.dirname(module)] if posixpath.basename(module) == name else []
    roots = [posixpath.relpath(p, tree) for p in places if f"{join(p)}/".startswith(f"{tree}/")]
    requires = [
        str(line)
        for metadata in read("*.dist-info/METADATA")
        for line in BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", [])
    ]
    return Built(list(dict.fromkeys(roots)), requires)


def required_by(built: Built, extras: Sequence[str], interpreter: Interpreter) -> list[str]:
    python = {"python_version": interpreter.minor, "python_full_version": interpreter.version}
    lines = []
    for line in built.requires:
        with suppress(InvalidRequirement, ValueError, KeyError):
            wanted = Requirement(line)
            marker, wanted.marker = wanted.marker, None
            if not marker or any(marker.evaluate(python | {"extra": e}) for e in ("", *extras)):
                lines.append(str(wanted))
    return lines
