"""Runs calls in the sandbox: on the head, on the base, or with a planted bug."""

import ast
import base64
import json
import math
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gates.contract.mutants import Mutant
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.focus import Focus
from gates.languages.python.syntax.required_lines import required_lines
from gates.languages.python.syntax.source import first_line, last_line, read_for_hints
from gates.sandbox.output import read_regular, temporary_folder
from gates.sandbox.threads import command_threads, commands_at_once
from gates.values import Frozen, Overlay, Place

Version = Literal["head", "base"] | Mutant
VersionCall = tuple[Version, Call]
ClassName = tuple[str, str]  # the module, and the name in it

_PROBE = Path(__file__).parents[1] / "probe"
_SMALLEST_BATCH, _MOST_BATCHES = 200, 8
_LARGEST_RESULTS = 64 * 1024 * 1024


class Raised(Frozen):
    kind: ClassName
    message: str
    at: Place | None  # the innermost line of the repository's own code
    deliberate: bool  # that line is a `raise` statement


class CallResult(Frozen):
    """Empty for a call that hung, exited or did something unsuitable."""

    views: dict[str, str] | None = None  # literals, by a template in which `@` is the value
    error: Raised | None = None
    in_setup: bool = False  # the error came from the set-up
    warnings: tuple[tuple[ClassName, str], ...] = ()
    setup_warned: bool = False
    printed: str = ""
    test_lines: frozenset[tuple[str, int]] = frozenset()  # those of the call's own code that ran
    has_unrun_lines: bool = False  # among those that a test of this call would add
    instances: dict[str, str] = {}  # by changed class: a variable, or `@` for the value
    arcs: frozenset[tuple[int, int, int]] = frozenset()  # changed function, line before, line
    direct: frozenset[tuple[int, int]] = frozenset()  # function and line, without the set-up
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


OTHER_SEED_AND_CLOCK = SeedAndClock(hash_seed=7, now=1_952_999_111, timezone="NPT-5:45")


@dataclass
class CallRuns:
    environment: Environment
    base: Overlay
    focus: Focus
    merged_into: Sequence[str]  # the test files that new tests will join
    deadline: float
    cut_short: bool = False
    _known: dict[VersionCall, CallResult] = field(default_factory=dict)

    def on(self, version: Version, calls: Sequence[Call]) -> None:
        self.prepare([(version, call) for call in calls])

    def result(self, version: Version, call: Call) -> CallResult:
        return self._known.get((version, call)) or CallResult()

    def prepare(self, wanted: Sequence[VersionCall]) -> None:
        """Run those that have not been run, many to a process."""
        new = [pair for pair in wanted if pair not in self._known]
        self._known |= self._run(new, SeedAndClock(), isolated=False)

    def isolated(
        self, wanted: Sequence[VersionCall], setting: SeedAndClock
    ) -> Mapping[VersionCall, CallResult]:
        """Each in a process that no other call has touched."""
        return dict.fromkeys(wanted, CallResult()) | self._run(wanted, setting, isolated=True)

    def _run(
        self, wanted: Sequence[VersionCall], setting: SeedAndClock, isolated: bool
    ) -> dict[VersionCall, CallResult]:
        results: dict[VersionCall, CallResult] = {}
        pairs = list(dict.fromkeys(wanted))
        # The batches never depend on the number of cores, and so neither do the results.
        size = max(_SMALLEST_BATCH, math.ceil(len(pairs) / _MOST_BATCHES))
        batches: dict[tuple[bool, int], dict[Version, list[Call]]] = {}
        for number, (version, call) in enumerate(pairs):
            batch = batches.setdefault((version == "base", number // size), {})
            batch.setdefault(version, []).append(call)
        cores = commands_at_once(isolated=self.environment.project.sandbox.isolates)
        with command_threads(cores) as pool:
            for found in pool.map(
                lambda b: self._in_sandbox(b, setting, isolated), batches.values()
            ):
                results |= found
        return results

    def _in_sandbox(
        self, versions: Mapping[Version, Sequence[Call]], setting: SeedAndClock, isolated: bool
    ) -> dict[VersionCall, CallResult]:
        # Isolated runs confirm what was found before the deadline, so they always get some time.
        seconds = max(self.deadline - time.monotonic(), 60 if isolated else 0)
        if seconds <= 0:
            self.cut_short = True
            return {}
        environment = self.environment
        with temporary_folder(environment.project.workspace.scratch) as folder:
            probe, results = folder / "probe", folder / "results"
            folder.chmod(0o755)
            results.mkdir()
            shutil.copytree(_PROBE, probe, ignore=shutil.ignore_patterns("__pycache__"))
            script, request = probe / "testwright_explore.py", probe / "request.json"
            request.write_text(json.dumps(self._request(versions, setting, isolated)))
            done = environment.run(
                [str(environment.python), str(script), str(request), str(results)],
                overlay=self.base if "base" in versions else None,
                read_only=[probe],
                writable=[results],
                env={"PYTHONHASHSEED": str(setting.hash_seed), "TZ": setting.timezone},
                timeout=seconds,
                on_base="base" in versions,
            )
            self.cut_short |= done.timed_out
            return {
                (version, call): self._result(call, line)
                for number, (version, calls) in enumerate(versions.items())
                for call, line in zip(calls, _lines(results, f"{number}.jsonl"), strict=False)
            }

    def _request(
        self, versions: Mapping[Version, Sequence[Call]], setting: SeedAndClock, isolated: bool
    ) -> dict[str, object]:
        preambles: dict[tuple[str, tuple[str, ...]], int] = {}

        def listed(call: Call) -> tuple[int, str, str, str]:
            preamble = (call.scope.path, tuple(part.text for part in call.preamble))
            number = preambles.setdefault(preamble, len(preambles))
            return number, call.setup, call.observed, "\n".join(call.cleanup)

        described = [
            {"planted": self._planted(version), "calls": list(map(listed, calls))}
            for version, calls in versions.items()
        ]
        functions = [] if "base" in versions else self.focus.functions
        depth = len(Path(self.environment.package).parts)
        return {
            "root": "/".join([".", *[".."] * depth]),
            "instruments": str(self.environment.instruments),
            "now": setting.now,
            "watched": [(f.path, first_line(f.node), last_line(f.node)) for f in functions],
            "owners": [function.owner for function in functions],
            "versions": described,
            "isolated": isolated,
            "preambles": list(preambles),
        }

    def _result(self, call: Call, line: bytes) -> CallResult:
        try:
            result = CallResult.model_validate_json(line)
        except ValidationError:
            return CallResult()
        parts = {n: p.text for n, p in enumerate(call.preamble) if not p.is_import}
        added = {str(n): text for n, text in parts.items() if text not in self._existing_helpers}
        added |= {"call": call.setup + call.observed, "cleanup": "\n".join(call.cleanup)}
        required = (lines for name, text in added.items() for lines in _required(name, text))
        unrun = any(map(result.test_lines.isdisjoint, required))
        return result.model_copy(update={"has_unrun_lines": unrun})

    @cached_property
    def _existing_helpers(self) -> set[str]:
        """A test that uses one of these statements does not add its lines to the file."""
        texts: set[str] = set()
        for content in map(self.environment.project.workspace.read, self.merged_into):
            with suppress(RecursionError, ValueError):  # some trees cannot be written as source
                texts.update(map(ast.unparse, read_for_hints(content).tree.body))
        return texts

    def _planted(self, version: Version) -> dict[str, str]:
        if isinstance(version, str):
            return {}
        source = self.environment.project.workspace.read(version.path) or b""
        return {version.path: base64.b64encode(version.apply(source)).decode()}


def _lines(folder: Path, name: str) -> list[bytes]:
    return (read_regular(folder, name, _LARGEST_RESULTS) or b"").splitlines()


@lru_cache(maxsize=256)
def _required(name: str, text: str) -> list[set[tuple[str, int]]]:
    """For each statement that has to run, the lines that would show that it did."""
    required = required_lines(read_for_hints(text.encode(errors="replace")))
    return [{(f"<test {name}>", number) for number in line.evidence} for line in required]
