"""Running git so that nothing in a repository can make it run code."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from gates.errors import ExplainedError

_TIMEOUT_SECONDS = 600
_INERT = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "gc.auto=0")
_INHERITED = (
    *("PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
)


class GitError(ExplainedError):
    def __init__(self, action: str, output: str) -> None:
        self.output = output
        super().__init__(f"git {action} failed: {output}")


def git(
    repo: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    into: BinaryIO | None = None,
) -> bytes:
    """The output, unless it goes `into` a file."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    fixed = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    options = [word for setting in _INERT for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "-C", str(repo), *options, *args],
            input=stdin,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **fixed, **(env or {})},
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise GitError(args[0], "git is not installed. Install it and try again.") from None
    except subprocess.TimeoutExpired:
        raise GitError(args[0], f"no answer within {_TIMEOUT_SECONDS} seconds") from None
    output = done.stdout or b""
    if done.returncode:
        raise GitError(args[0], (done.stderr + output).decode(errors="replace").strip())
    return output


def git_text(repo: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    return git(repo, *args, env=env).decode(errors="replace").strip()
