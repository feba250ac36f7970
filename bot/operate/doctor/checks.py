"""All of the doctor's checks, in order. One that breaks costs only itself."""

import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from bot.generate.registry import check_model
from bot.operate.doctor.machine import (
    check_commit_signing,
    check_data_folder,
    check_programs,
    check_sandbox,
)
from bot.operate.doctor.results import CheckResult, failed, ok, warning
from bot.operate.doctor.service import check_forge_access, check_redis
from bot.runs.redact import Redactor
from bot.settings import Settings
from gates.errors import ExplainedError

Check = Callable[[], Sequence[CheckResult]]
# Names the forges whose webhooks can be verified. Raises UsageError if one's cannot.
Receivers = Callable[[Settings], Collection[str]]


def check_installation(settings: Settings, receivers: Receivers) -> Iterator[CheckResult]:
    serves = settings.uses_github or settings.uses_gitlab
    checks: dict[str, Check] = {
        "programs": check_programs,
        "ssh-keygen": lambda: check_commit_signing(settings),
        "data folder": lambda: [check_data_folder(settings)],
        "sandbox": lambda: [check_sandbox(settings)],
        "redis": lambda: check_redis(settings, needed=serves),
        "forge": lambda: check_forge_access(settings),
        "webhooks": lambda: [_webhooks(receivers(settings))] if serves else [],
        "model": lambda: [ok("model", check_model(settings))],
    }
    for name, check in checks.items():
        yield from guarded(name, check, settings)


def check_secret_files(paths: Sequence[Path | None]) -> list[CheckResult]:
    return [
        warning("settings", f"other users can read {path}", f"Run `chmod 600 {path}`.")
        for path in paths
        if path and path.is_file() and path.stat().st_mode & stat.S_IROTH
    ]


def guarded(name: str, check: Check, settings: Settings) -> Sequence[CheckResult]:
    try:
        findings = check()
    except ExplainedError as error:
        findings = [failed(name, str(error), output=getattr(error, "output", ""))]
    except Exception as error:
        fix = "This is a fault in Testwright. Please report it, with this output."
        findings = [failed(name, f"the check broke: {error!r}", fix)]
    return Redactor(settings.secrets()).value(findings)


def _webhooks(forges: Collection[str]) -> CheckResult:
    return ok("webhooks", f"a secret is set for {' and '.join(f'/webhooks/{f}' for f in forges)}")
