"""Runs calls in the sandbox: on the head, on the base, or with a planted bug."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gates.contract.mutants import Mutant
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.focus import Focus
from gates.sandbox.output import read_regular, temporary_folder
from gates.values import Frozen, Overlay, Place

Version = Literal["head", "base"] | Mutant
ClassName = tuple[str, str]  # the module, and the name in it

_HELPERS = ("testwright_explore.py", "testwright_views.py")
_LARGEST_RESULTS = 64 * 1024 * 1024


class Raised(Frozen):
    kind: ClassName
    message: str
    at: Place | None  # the innermost line of the repository's own code
    meant: bool  # by a `raise` statement there


class CallResult(Frozen):
    """Empty for a call that hung, exited or did something unsuitable."""

    views: dict[str, str] | None = None  # literals, by a template in which `@` is the value
    error: Raised | None = None
    early: bool = False  # the error came from the set-up
    warnings: tuple[tuple[ClassName, str], ...] = ()
    noisy: bool = False  # the set-up warned
    printed: str = ""
    instances: dict[str, str] = {}  # by changed class: a variable, or `@` for the value
    arcs: frozenset[tuple[int, int, int]] = frozenset()  # target, line before, line
    direct: frozenset[tuple[int, int]] = frozenset()  # target and line, of the observed expression
    events: int = 0  # calls and watched lines: a measure of work that ignores the machine's load

    @property
    def finished(self) -> bool:
        return self.views is not None or self.error is not None


@dataclass(frozen=True)
class SeedAndClock:
    """What a deterministic result must not depend on."""

    hash_seed: int = 0
    now: int = 1_718_454_645
    timezone: str = "UTC"


ELSEWHERE = SeedAndClock(hash_seed=7, now=1_952_999_111, timezone="NPT-5:45")


@dataclass
class Runs:
    environment: Environment
    base: Overlay
    focus: Focus
    deadline: float
    cut_short: bool = False
    _known: dict[tuple[Version, Call], CallResult] = field(default_factory=dict)

    def on(self, version: Version, calls: Sequence[Call]) -> list[CallResult]:
        self.prepare([(version, call) for call in calls])
        return [self.result(version, call) for call in calls]

    def result(self, version: Version, call: Call) -> CallResult:
        return self._known.get((version, call)) or CallResult()

    def prepare(self, jobs: Sequence[tuple[Version, Call]]) -> None:
        """Run those that have not been run, many to a process."""
        self._known |= self._run(
            [job for job in jobs if job not in self._known], SeedAndClock(), False
        )

    def apart(
        self, jobs: Sequence[tuple[Version, Call]], seed_and_clock: SeedAndClock
    ) -> Mapping[tuple[Version, Call], CallResult]:
        """Each in a process that no other call has touched."""
        return dict.fromkeys(jobs, CallResult()) | self._run(jobs, seed_and_clock, True)

    def _run(
        self, jobs: Sequence[tuple[Version, Call]], seed_and_clock: SeedAndClock, apart: bool
    ) -> dict[tuple[Version, Call], CallResult]:
        results: dict[tuple[Version, Call], CallResult] = {}
        for on_base in (False, True):
            versions: dict[Version, list[Call]] = {}
            for version, call in dict.fromkeys(jobs):
                if (version == "base") is on_base:
                    versions.setdefault(version, []).append(call)
            if versions:
                results |= self._in_sandbox(versions, seed_and_clock, apart)
        return results

    def _in_sandbox(
        self, versions: Mapping[Version, Sequence[Call]], seed_and_clock: SeedAndClock, apart: bool
    ) -> dict[tuple[Version, Call], CallResult]:
        # What was found before the deadline is still confirmed, which is done apart.
        seconds = max(self.deadline - time.monotonic(), 60 if apart else 0)
        if seconds <= 0:
            self.cut_short = True
            return {}
        environment = self.environment
        with temporary_folder(environment.project.workspace.scratch) as folder:
            given, results = folder / "given", folder / "results"
            folder.chmod(0o755)
            given.mkdir()
            results.mkdir()
            for helper in _HELPERS:
                (given / helper).write_bytes(Path(__file__).with_name(helper).read_bytes())
            request = given / "request.json"
            request.write_text(
                json.dumps(self._request(versions, seed_and_clock) | {"apart": apart})
            )
            done = environment.run(
                [str(environment.python), str(given / _HELPERS[0]), str(request), str(results)],
                overlay=self.base if "base" in versions else None,
                read_only=[given],
                writable=[results],
                env={
                    "PYTHONHASHSEED": str(seed_and_clock.hash_seed),
                    "TZ": seed_and_clock.timezone,
                },
                timeout=seconds,
            )
            self.cut_short |= done.timed_out
            return {
                (version, call): _parsed(line)
                for number, (version, calls) in enumerate(versions.items())
                for call, line in zip(calls, _lines(results, f"{number}.jsonl"), strict=False)
            }

    def _request(
        self, versions: Mapping[Version, Sequence[Call]], seed_and_clock: SeedAndClock
    ) -> dict[str, object]:
        preambles: dict[tuple[str, tuple[str, ...]], int] = {}

        def listed(call: Call) -> tuple[int, str, str, str]:
            preamble = (call.scope.path, tuple(part.text for part in call.preamble))
            number = preambles.setdefault(preamble, len(preambles))
            return number, call.setup, call.observed, "\n".join(call.cleanup)

        described = [
            self._planted(version) | {"calls": list(map(listed, calls))}
            for version, calls in versions.items()
        ]
        functions = [] if "base" in versions else self.focus.functions
        depth = len(Path(self.environment.package).parts)
        return {
            "root": "/".join([".", *[".."] * depth]),
            "instruments": str(self.environment.instruments),
            "now": seed_and_clock.now,
            "watched": [
                (f.path, min(n.lineno for n in (f.node, *f.node.decorator_list)), f.node.end_lineno)
                for f in functions
            ],
            "owners": [function.owner for function in functions],
            "versions": described,
            "preambles": list(preambles),
        }

    def _planted(self, version: Version) -> dict[str, object]:
        if isinstance(version, str):
            return {"source": ""}
        source = self.environment.project.workspace.read(version.path) or b""
        return {"path": version.path, "source": version.apply(source).hex()}


def _lines(folder: Path, name: str) -> list[bytes]:
    return (read_regular(folder, name, _LARGEST_RESULTS) or b"").splitlines()


def _parsed(line: bytes) -> CallResult:
    try:
        return CallResult.model_validate_json(line)
    except ValidationError:
        return CallResult()
