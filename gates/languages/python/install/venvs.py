"""Virtual environments, and the thin ones that join several without changing them."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from gates.languages.python.environment import Interpreter
from gates.sandbox.bubblewrap import REPO
from gates.sandbox.output import read_regular

TREE_VARIABLE = "TESTWRIGHT_TREE"
# The tree goes before every installed package, so that no installed copy can shadow it.
_PATH_FILE = (
    "import os, site, sys; "
    "at = sys.path.index({own!r}) if {own!r} in sys.path else len(sys.path); "
    "tree = os.environ.get({variable!r}, {default!r}); "
    "roots = list(map(os.path.normpath, map((tree + '/').__add__, {roots!r}))); "
    "sys.path[at:at] = [] if set(roots) <= set(sys.path[1:]) else roots; "
    "list(map(site.addsitedir, sorted(set({sites!r}) - set(sys.path), key={sites!r}.index)))\n"
)
# An installer writes the second form where the path is long or holds a space.
_LAUNCHER = re.compile(rb"#!\S*/python[\d.]*\n|#!/bin/sh\n'''exec' [^\n]*\n' '''\n")


def site_of(venv: Path, interpreter: Interpreter) -> Path:
    return venv / f"lib/python{interpreter.minor}/site-packages"


def make_venv(folder: Path, interpreter: Interpreter) -> Path:
    site_of(folder, interpreter).mkdir(parents=True)
    (folder / "lib64").symlink_to("lib")
    (folder / "bin").mkdir()
    for name in ("python", "python3", f"python{interpreter.minor}"):
        (folder / "bin" / name).symlink_to(interpreter.executable)
    (folder / "pyvenv.cfg").write_text(
        f"home = {interpreter.executable.parent}\n"
        f"include-system-site-packages = false\nversion = {interpreter.version}\n"
    )
    return folder / "bin/python"


def join_venvs(
    folder: Path,
    interpreter: Interpreter,
    *,
    sites: Sequence[Path],
    scripts_of: Sequence[Path],
    roots: Sequence[str] = (),
) -> None:
    python = make_venv(folder, interpreter)
    own = site_of(folder, interpreter)
    line = _PATH_FILE.format(
        own=str(own),
        variable=TREE_VARIABLE,
        default=REPO,
        roots=list(roots),
        sites=[str(site) for site in sites],
    )
    (own / "_testwright.pth").write_text(line.encode("ascii", "backslashreplace").decode())
    launcher = f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n".encode()
    for venv in scripts_of:
        for script in scripts_in(venv):
            target = folder / "bin" / script.name
            if target.is_symlink() or target.exists():
                continue
            source = read_regular(venv, f"bin/{script.name}", 200_000) or b""
            if start := _LAUNCHER.match(source):
                target.write_bytes(launcher + source[start.end() :])
                target.chmod(0o755)
            else:
                target.symlink_to(script)


def scripts_in(venv: Path) -> list[Path]:
    return [] if (venv / "bin").is_symlink() else sorted(venv.glob("bin/*"))


def installed_versions(sites: Sequence[Path]) -> dict[str, str]:
    """Of two copies, the one in the earlier folder."""
    names = (path.stem for site in reversed(sites) for path in site.glob("*-*.dist-info"))
    pairs = (name.rsplit("-", 1) for name in names)
    return {canonicalize_name(name): version for name, version in pairs}
