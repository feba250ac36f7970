"""Finding the Python that a project asks for."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gates.errors import SetupError
from gates.languages.python.environment import Interpreter
from gates.languages.python.install.manifest import Manifest
from gates.languages.python.install.uv import Uv
from gates.languages.python.project.files import Files, join, upwards
from gates.sandbox.cache import Reach

_STEP = "Choosing a Python"
# The helper that runs beside the tests needs this much.
_OLDEST = 9
_PINS = {
    ".python-version": r"^(?:cpython[-@])?(3\.\d+)",
    ".tool-versions": r"^python\s+(3\.\d+)",
    "mise.toml": r"""^python\s*=\s*["'](3\.\d+)""",
    "runtime.txt": r"^python-(3\.\d+)",
    "Pipfile": r"""^python_(?:full_)?version\s*=\s*["'](3\.\d+)""",
}
_DESCRIBE = """
import json, os, site, sys
base = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
version = "%d.%d.%d" % sys.version_info[:3]
print(json.dumps([base, sys.base_prefix, version, site.getsitepackages()]))
"""


def _describe(executable: Path) -> Interpreter | None:
    argv = [str(executable), "-I", "-c", _DESCRIBE]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        done = subprocess.run(argv, capture_output=True, env={}, cwd="/", timeout=60, check=True)
        base, prefix, version, sites = json.loads(done.stdout)
        found = tuple(path for path in map(Path, sites) if path.is_dir())
        return Interpreter(Path(base), Path(prefix).resolve(), version, found)
    return None


_describe_installed = cache(_describe)


def interpreter_of(environment: Path) -> Interpreter:
    executable = environment / "bin/python" if environment.is_dir() else environment
    found = _describe(executable.absolute())
    if found is None or int(found.minor.split(".")[1]) < _OLDEST:
        cause = f"{environment} holds no working Python 3.{_OLDEST} or later"
        raise SetupError(_STEP, f"{cause}. Name a virtual environment's folder")
    return found


def choose_interpreter(
    uv: Uv, files: Files, manifests: list[Manifest], in_ci: Sequence[str], needed: str
) -> tuple[Interpreter, list[str]]:
    """With a notice, if it is not one that the repository asks for. A dependency has `needed`."""
    if configured := uv.project.options.python:
        exact = re.fullmatch(r"3(\.\d+){0,2}", configured)
        return _required(uv, f"=={configured}.*" if exact else configured, ".testwright.toml"), []
    declared = next((each.requires_python for each in manifests if each.requires_python), "")
    allowed = _specifiers(declared) & _specifiers(needed)
    pins, source = _pinned(files, manifests[0].folder)
    if not pins:
        pins, source = re.findall(r"(?m)^3\.\d+", "\n".join(in_ci)), "The CI"
    if pins and (found := _obtain(uv, allowed, pins)):
        return found, []
    found = _required(uv, str(allowed), "a dependency" if needed else "the project")
    asked = f"{source} asks for Python {' or '.join(pins)}"
    return found, [f"{asked}, which cannot be used here, so {found.minor} was."] if pins else []


def _pinned(files: Files, folder: str) -> tuple[list[str], str]:
    for above in upwards(folder):
        for name, pattern in _PINS.items():
            if found := re.search(pattern, files.text(join(above, name)), re.MULTILINE):
                return [found[1]], name
    return [], ""


def _specifiers(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return SpecifierSet()


def _required(uv: Uv, wanted: str, asker: str) -> Interpreter:
    understood = not wanted or _specifiers(wanted)
    if understood and (found := _obtain(uv, _specifiers(wanted))):
        return found
    raise SetupError(
        _STEP,
        f"{asker} asks for Python {wanted}, and no such version from 3.{_OLDEST} on is installed "
        "or could be downloaded. Install it where Testwright runs, or use another",
        config_line=f'python = "3.{sys.version_info.minor}"',
    )


def _obtain(uv: Uv, wanted: SpecifierSet, among: Sequence[str] = ()) -> Interpreter | None:
    ours = sys.version_info.minor
    # The nearest to our own, for which wheels are likeliest to exist.
    by_distance = sorted(range(_OLDEST, ours + 10), key=lambda minor: (abs(minor - ours), -minor))
    minors = [m for m in by_distance if any(f"3.{m}.{patch}" in wanted for patch in range(30))]
    minors = [minor for minor in minors if f"3.{minor}" in among or not among]
    for minor in minors:
        for executable in _installed(f"python3.{minor}"):
            if (found := _describe_installed(executable)) and found.version in wanted:
                return found
    return _download(uv, f"3.{minors[0]}", wanted) if minors else None


def _installed(name: str) -> Iterator[Path]:
    on_path = [Path(folder) for folder in os.get_exec_path() if folder.startswith("/")]
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    collections = [
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
        Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions"),
        *(folder.with_name("versions") for folder in on_path if folder.name == "shims"),
        *(root / "installs/python" for root in (Path.home() / ".asdf", data / "mise")),
    ]
    folders = [Path(sys.base_prefix, "bin"), *(f for f in on_path if f.name != "shims")]
    folders += [f for each in collections for f in sorted(each.glob("*/bin"), reverse=True)]
    for folder in (*folders, Path("/usr/bin")):
        # A virtual environment on the PATH may be the repository's own, whose code must not run.
        if os.access(folder / name, os.X_OK) and not (folder.parent / "pyvenv.cfg").exists():
            yield folder / name


def _download(uv: Uv, minor: str, wanted: SpecifierSet) -> Interpreter | None:
    if os.environ.get("UV_PYTHON_DOWNLOADS") in ("never", "false", "0"):
        return None

    def install(folder: Path) -> None:
        arguments = ["python", "install", "--no-bin", "--install-dir", str(folder), minor]
        if not (done := uv.run(arguments, writable=[folder])).ok:
            raise SetupError(_STEP, f"Python {minor} could not be downloaded", output=done.tail())

    def download() -> Path:
        return uv.cache.entry("python", minor, Reach.EVERYONE, install)

    def attempt(note: Path) -> None:
        with suppress(SetupError):
            download()
            (note / "worked").touch()

    # A failure is remembered for the hour, so that a closed network does not slow every run.
    hour = int(time.time() // 3600)
    if (uv.cache.entry("python-tried", [minor, hour], Reach.EVERYONE, attempt) / "worked").exists():
        for executable in sorted(download().glob(f"*/bin/python{minor}")):
            if (found := _describe(executable)) and found.version in wanted:
                return found
    return None
