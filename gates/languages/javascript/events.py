"""Reading what the probe wrote. The tests could have written it too, so nothing is trusted."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gates.contract.trials import CaseResult, Status, file_of

_FLAGS = ("spawns", "random", "draws_ids", "reads_source", "distorted")
Lines = dict[str, frozenset[int]]


@dataclass
class Events:
    """From one process."""

    found: list[str] = field(default_factory=list)  # the cases that it was to run
    cases: dict[str, CaseResult] = field(default_factory=dict)
    running: str = ""  # begun and never ended
    timed_out: bool = False
    load_errors: dict[str, str] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)  # files that failed to load for want of a name
    import_lines: Lines = field(default_factory=dict)
    listed: list[str] | None = None
    leaks: tuple[str, ...] = ()
    litter: tuple[str, ...] = ()
    failure: str = ""  # the output, if the process ended badly
    seconds: float = 0
    # For a process that ran several trials, each under its number. See rounds.py.
    rounds: dict[int, list[CaseResult]] = field(default_factory=dict)
    unsure: set[int] = field(default_factory=set)
    trying: int | None = None  # the one under way when the process ended

    @property
    def start_seconds(self) -> float:
        """Roughly, for one file. Each further file adds less than the first."""
        files = {file_of(case) for case in self.found}
        beside = self.seconds - sum(case.seconds for case in self.cases.values())
        return max(beside, 0) / math.sqrt(len(files) or 1)

    def read(self, written: bytes) -> None:
        for line in written.splitlines():
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                self._take(json.loads(line))

    def _take(self, event: Any) -> None:
        match event:
            case {"found": str(case)}:
                self.found.append(case)
            case {"begin": str(case)}:
                self.running = case
            case {"case": dict(result)}:
                self._take_result(_case(result))
            case {"round": int(number), "result": dict(result)}:
                self.rounds.setdefault(number, []).append(_case(result))
            case {"unsure": int(number)}:
                self.unsure.add(number)
            case {"trying": int() | None as trying}:
                self.trying = trying
            case {"timeout": True}:
                self.timed_out = True
            case {"loadError": str(file), "message": str(message), "status": status}:
                self.load_errors.setdefault(file, _printable(message))
                if status == Status.MISSING:
                    self.missing.add(file)
            case {"importLines": dict(lines)} | {"ran": dict(lines)}:
                self.import_lines = joined(self.import_lines, _lines(lines))
            case {"listed": list(files)}:
                self.listed = [str(file) for file in files]
            case {"left": {"leaks": list(leaks), "litter": list(litter)}}:
                self.leaks = tuple(_printable(str(leak)) for leak in leaks)
                self.litter = tuple(_printable(str(file)) for file in litter)

    def _take_result(self, case: CaseResult) -> None:
        if case.id == self.running:
            self.running = ""
        earlier = self.cases.setdefault(case.id, case)
        if earlier.status in (Status.PASSED, Status.SKIPPED) and case.status.is_failure:
            self.cases[case.id] = replace(earlier, status=case.status, message=case.message)


def joined(some: Lines, more: Lines) -> Lines:
    return {path: some.get(path, frozenset()) | more.get(path, frozenset()) for path in some | more}


def _case(result: dict[str, Any]) -> CaseResult:
    case = CaseResult(
        id=_printable(str(result["id"])),
        status=Status(result["status"]),
        message=_printable(str(result.get("message", ""))),
        seconds=float(result.get("seconds", 0)),
        lines=_lines(result.get("lines", {})),
    )
    flags: dict[str, Any] = {flag: True for flag in _FLAGS if result.get(flag)}
    return replace(case, **flags)


def _lines(given: dict[str, Any]) -> Lines:
    return {path: frozenset(map(int, lines)) for path, lines in given.items()}


def _printable(text: str) -> str:
    """JavaScript strings may hold half a surrogate pair, which cannot be encoded."""
    return text.encode(errors="replace").decode()
