"""Finding bubblewrap, and proving that it isolates before anything is run in it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from gates.errors import SandboxError
from gates.sandbox import system
from gates.sandbox.bubblewrap import Bubblewrap
from gates.sandbox.command import Command
from gates.sandbox.output import temporary_folder

_WITHOUT = "For code that you trust, `run` and `gate` also take --no-sandbox."
_INSTALL = "`sudo apt-get install bubblewrap util-linux`, or the same with your package manager"
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# Fails unless the tree is a writable copy, the machine's files are hidden and the network is new.
_SELF_TEST = """
echo changed > probe || exit 1
test ! -e "$0" || { echo "the machine's files are visible"; exit 1; }
test "$(readlink /proc/self/ns/net)" != "$1" || { echo "the network is shared"; exit 1; }
"""


def working_sandbox(make: Callable[[str, bool], Bubblewrap]) -> Bubblewrap:
    """`make` takes the program and whether to use overlays. Raises SandboxError, with the fix."""
    bwrap, flags = _find_bubblewrap()
    failure = ""
    # A kernel or file system may refuse the overlays that bubblewrap offers.
    for overlays in (True, False) if "--tmp-overlay" in flags else (False,):
        sandbox = make(bwrap, overlays)
        if not (failure := _self_test(sandbox)):
            return sandbox
    raise SandboxError(f"The sandbox does not work here ({failure}). {_advice()} {_WITHOUT}")


def _find_bubblewrap() -> tuple[str, str]:
    if sys.platform != "linux":
        raise SandboxError(f"The sandbox needs Linux. {_WITHOUT}")
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise SandboxError(f"bubblewrap is not installed. Run {_INSTALL}. {_WITHOUT}")
    for helper in ("prlimit", "setpriv") if os.geteuid() == 0 else ("prlimit",):
        if not shutil.which(helper, path=system.VARIABLES["PATH"]):
            raise SandboxError(f"{helper} is not installed. Run {_INSTALL}. {_WITHOUT}")
    usage = subprocess.run([bwrap, "--help"], capture_output=True, text=True, env={}, check=False)
    if "--disable-userns" not in usage.stdout:
        raise SandboxError(f"{bwrap} is too old. Install bubblewrap 0.8 or later. {_WITHOUT}")
    return bwrap, usage.stdout


def _self_test(sandbox: Bubblewrap) -> str:
    with temporary_folder() as tree:
        (tree / "probe").write_text("original")
        argv = ["sh", "-c", _SELF_TEST, str(tree), str(Path("/proc/self/ns/net").readlink())]
        try:
            done = sandbox.run(Command(argv, tree, timeout=60))
        except OSError as error:
            return str(error)
        if not done.ok:
            return done.tail(300) or f"status {done.status}"
        return "" if (tree / "probe").read_text() == "original" else "writes reach the machine"


def _advice() -> str:
    fixes = []
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        fixes.append(
            "Start the container with `--security-opt seccomp=unconfined --security-opt "
            "apparmor=unconfined --security-opt systempaths=unconfined`, as a user other than root."
        )
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        fixes.append(
            "AppArmor restricts user namespaces: load its bwrap-userns-restrict profile, or run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` on the host."
        )
    return " ".join(fixes) or "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`."
