"""The `unit` tier: Testwright's own test suite."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from bot.operate.doctor.results import CheckResult, failed, ok

CHECKOUT = Path(__file__).resolve().parents[3]
_OPERATORS_OWN = ("ANTHROPIC_", "CLAUDE", "TESTWRIGHT_", "REDIS_URL", "XDG_", "PYTEST_")
_SECONDS_TO_STOP = 30


def unit_obstacle() -> str:
    """Why the suite cannot run here; empty if it can."""
    if not (CHECKOUT / "script" / "test").is_file():
        return "the test suite comes only with a checkout, and this is an installed copy"
    if not (find_spec("pytest") and find_spec("xdist")):
        return "pytest is not installed; `script/test --version` installs it"
    return ""


def run_suite(folder: Path, seconds: float, checkout: Path = CHECKOUT) -> CheckResult:
    """All that the suite writes goes into `folder`."""
    places = {"HOME": folder / "home", "TMPDIR": folder / "tmp"}
    for place in places.values():
        place.mkdir(parents=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith(_OPERATORS_OWN)}
    env |= {name: str(place) for name, place in places.items()}
    env |= {"PYTHONDONTWRITEBYTECODE": "1", "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "tmp")}
    argv = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider"]
    argv += ["-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]
    log = folder / "pytest.log"
    with log.open("wb") as output:
        suite = subprocess.Popen(
            argv,
            cwd=checkout,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        status = suite.wait(seconds)
    except subprocess.TimeoutExpired:
        return failed("test suite", "stopped when the time budget ran out")
    finally:
        _stop(suite)
    text = log.read_text(errors="replace").strip()
    closing = text.rpartition("\n")[2]
    if status == 0:
        return ok("test suite", closing)
    return failed("test suite", closing, f"Run script/test in {checkout} to see why.", text)


def _stop(suite: subprocess.Popen[bytes]) -> None:
    # An interrupt first, so that fixtures can stop the servers that they started.
    for how in (signal.SIGINT, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(suite.pid, how)
            suite.wait(_SECONDS_TO_STOP)
