"""What a check found."""

from enum import StrEnum

from gates.values import Frozen


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    SKIPPED = "skipped"
    FAILED = "failed"


class Finding(Frozen):
    name: str
    status: Status
    detail: str
    fix: str = ""
    output: str = ""  # of the command that failed

    @property
    def failed(self) -> bool:
        return self.status is Status.FAILED


def ok(name: str, detail: str) -> Finding:
    return Finding(name=name, status=Status.OK, detail=detail)


def warning(name: str, detail: str, fix: str = "") -> Finding:
    return Finding(name=name, status=Status.WARNING, detail=detail, fix=fix)


def skipped(name: str, detail: str) -> Finding:
    return Finding(name=name, status=Status.SKIPPED, detail=detail)


def failed(name: str, detail: str, fix: str = "", output: str = "") -> Finding:
    """`fix` may be left out where the detail, as an ExplainedError's does, names the next step."""
    return Finding(name=name, status=Status.FAILED, detail=detail, fix=fix, output=output)
