"""Checks of this machine: its programs, its sandbox and its data folder."""

import os
import re
import shutil
import subprocess

from uv import find_uv_bin

from bot.operate.doctor.results import CheckResult, failed, ok, warning
from bot.pipeline.sandbox import open_sandbox
from bot.settings import Settings
from gates.errors import SandboxError
from gates.languages.servers.programs import PACKAGES, program_of
from gates.sandbox.command import Command
from gates.sandbox.output import temporary_folder

_OLDEST_CURRENT_NODE = 22


def check_programs() -> list[CheckResult]:
    try:
        uv: str | None = find_uv_bin()
    except FileNotFoundError:
        uv = shutil.which("uv")
    findings = [
        _program("git", shutil.which("git"), install_hint("git")),
        _program("uv", uv, "Install Testwright again: uv is one of its dependencies."),
    ]
    for name, package in (("node", "nodejs"), ("npm", "npm")):
        finding = _program(name, shutil.which(name), install_hint(package))
        if finding.failed:
            detail = f"{finding.detail}; only JavaScript and TypeScript repositories need it"
            finding = warning(name, detail, finding.fix)
        elif name == "node" and _major(finding.detail) < _OLDEST_CURRENT_NODE:
            detail = f"{finding.detail}; pnpm 11, Vitest 5 and other current tools need a later one"
            finding = warning(
                name, detail, "Install Node 24 below /usr, where the sandbox sees it."
            )
        findings.append(finding)
    for server, package in PACKAGES.items():
        if program := program_of(server):
            findings.append(ok(server, f"{program.parent}, for tests that need it"))
        else:
            detail = f"the package `{package}` is not installed; only tests that use it need it"
            findings.append(warning(server, detail, install_hint(package)))
    return findings


def check_commit_signing(settings: Settings) -> list[CheckResult]:
    if settings.gitlab_commit_key_file is None:
        return []
    if program := shutil.which("ssh-keygen"):
        return [ok("ssh-keygen", f"{program}, to sign commits on GitLab")]
    detail = "not installed, so no commit can be signed with TESTWRIGHT_GITLAB_COMMIT_KEY_FILE"
    return [failed("ssh-keygen", detail, install_hint("openssh-client"))]


def check_sandbox(settings: Settings) -> CheckResult:
    """Opening it proves that it hides files and the network. This adds the limits and variables."""
    try:
        sandbox = open_sandbox(settings)
    except SandboxError as error:
        return failed("sandbox", str(error))
    script = "id -u; ulimit -d; cat /proc/[0-9]*/environ 2>/dev/null"
    with temporary_folder() as tree:
        done = sandbox.run(Command(["sh", "-c", script], tree, timeout=60))
    user, memory, variables = [*done.stdout.decode(errors="replace").split("\n", 2), "", ""][:3]
    if not user.isdecimal():
        fix = "Check that /usr/bin holds `sh`, `id` and `cat`."
        return failed("sandbox", "a shell did not run in it", fix, done.tail())
    faults = {
        "runs as root": user == "0",
        "has no memory limit": not memory.isdecimal(),
        "can read a secret": any(_is_leaked(secret, variables) for secret in settings.secrets()),
    }
    if found := [fault for fault, present in faults.items() if present]:
        fix = "Stop the service, and install bubblewrap and util-linux from your distribution."
        return failed("sandbox", f"code in it {' and '.join(found)}", fix)
    detail = "ran a command without root, network, secrets or this machine's files"
    return ok("sandbox", f"{version_of(shutil.which('bwrap'))} {detail}")


def check_data_folder(settings: Settings) -> CheckResult:
    """Writes nothing, since the self-test runs it too."""
    folder = settings.data_dir.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        fix = "Set TESTWRIGHT_DATA_DIR to a folder that you can write."
        return failed("data folder", f"{nearest} is not a folder that you can write", fix)
    free_mb = shutil.disk_usage(nearest).free // 2**20
    if free_mb < settings.min_free_mb:
        detail = f"{folder} has {free_mb:,} MB free, and a run needs {settings.min_free_mb:,}"
        return failed("data folder", detail, "Free some space, or move TESTWRIGHT_DATA_DIR.")
    return ok("data folder", f"{folder}, {free_mb / 1024:,.0f} GB free")


def install_hint(package: str) -> str:
    return f"Run `sudo apt-get install {package}`, or the same with your package manager."


def version_of(program: str | None) -> str:
    """Empty if the program does not run."""
    if not program:
        return ""
    try:
        done = subprocess.run(
            [program, "--version"], capture_output=True, text=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.strip().partition("\n")[0].partition(" sha=")[0]


def _program(name: str, path: str | None, fix: str) -> CheckResult:
    if version := version_of(path):
        return ok(name, version)
    return failed(name, f"{path} does not run" if path else "not installed", fix)


def _major(version: str) -> int:
    found = re.search(r"\d+", version)
    return int(found[0]) if found else 0


def _is_leaked(secret: str, variables: str) -> bool:
    return f"={secret}\0" in variables
