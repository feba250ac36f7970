"""Finding bubblewrap, and proving that it isolates before anything is run in it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from gates.errors import SandboxError
from gates.sandbox import system
from gates.sandbox.advice import advice_for
from gates.sandbox.bubblewrap import Bubblewrap
from gates.sandbox.command import Command
from gates.sandbox.output import temporary_folder

_WITHOUT = "For code that you trust, `run` and `gate` also take --no-sandbox."
_INSTALL = (
    "`sudo apt-get install bubblewrap util-linux mount`, or the same with your package manager"
)
_FOR_ROOT = ("setpriv", "unshare", "mount")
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
    advice = advice_for(Path("/"), os.environ)
    raise _unusable(f"The sandbox does not work here ({failure}).", advice)


def _unusable(cause: str, advice: str = "") -> SandboxError:
    return SandboxError(cause, operator_advice=f"{advice} {_WITHOUT}".strip())


def _find_bubblewrap() -> tuple[str, str]:
    if sys.platform != "linux":
        raise _unusable("The sandbox needs Linux.")
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise _unusable("bubblewrap is not installed.", f"Run {_INSTALL}.")
    for helper in ("prlimit", *(_FOR_ROOT if os.geteuid() == 0 else ())):
        if not shutil.which(helper, path=system.VARIABLES["PATH"]):
            raise _unusable(f"{helper} is not installed.", f"Run {_INSTALL}.")
    usage = subprocess.run([bwrap, "--help"], capture_output=True, text=True, env={}, check=False)
    if "--disable-userns" not in usage.stdout:
        raise _unusable(f"{bwrap} is too old.", "Install bubblewrap 0.8 or later.")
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
