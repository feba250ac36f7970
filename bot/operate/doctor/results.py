"""What a check found."""

from enum import StrEnum

from gates.values import Frozen


class CheckStatus(StrEnum):
    OK = "ok"
    WARNING = "warning"
    SKIPPED = "skipped"
    FAILED = "failed"


class CheckResult(Frozen):
    name: str
    status: CheckStatus
    detail: str
    fix: str = ""
    output: str = ""  # of the command that failed

    @property
    def failed(self) -> bool:
        return self.status is CheckStatus.FAILED


def ok(name: str, detail: str) -> CheckResult:
    return CheckResult(name=name, status=CheckStatus.OK, detail=detail)


def warning(name: str, detail: str, fix: str = "") -> CheckResult:
    return CheckResult(name=name, status=CheckStatus.WARNING, detail=detail, fix=fix)


def skipped(name: str, detail: str) -> CheckResult:
    return CheckResult(name=name, status=CheckStatus.SKIPPED, detail=detail)


def failed(name: str, detail: str, fix: str = "", output: str = "") -> CheckResult:
    """`fix` may be left out where the detail, as an ExplainedError's does, names the next step."""
    return CheckResult(name=name, status=CheckStatus.FAILED, detail=detail, fix=fix, output=output)
