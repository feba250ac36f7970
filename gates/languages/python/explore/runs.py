"""Runs probes in the sandbox: on the head, on the base, or with a planted bug."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from gates.contract.mutants import Mutant
from gates.languages.python.environment import Environment
from gates.languages.python.explore.calls import Probe
from gates.languages.python.explore.focus import Focus, Place
from gates.sandbox.output import read_regular, temporary_folder
from gates.values import Frozen, Overlay

Version = Literal["head", "base"] | Mutant
ClassName = tuple[str, str]  # the module, and the name in it

_HELPERS = ("testwright_explore.py", "testwright_views.py")
_LARGEST_RESULTS = 64 * 1024 * 1024


class Raised(Frozen):
    kind: ClassName
    message: str
    at: Place | None  # the innermost line of the repository's own code
    meant: bool  # by a `raise` statement there


class Outcome(Frozen):
    """Empty for a probe that hung, exited or did something unsuitable."""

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
class Setting:
    """What a deterministic result must not depend on."""

    hash_seed: int = 0
    now: int = 1_718_454_645
    timezone: str = "UTC"


ELSEWHERE = Setting(hash_seed=7, now=1_952_999_111, timezone="NPT-5:45")


@dataclass
class Runs:
    environment: Environment
    base: Overlay
    focus: Focus
    deadline: float
    cut_short: bool = False
    _known: dict[tuple[Version, Probe], Outcome] = field(default_factory=dict)

    def on(self, version: Version, probes: Sequence[Probe]) -> list[Outcome]:
        self.prepare([(version, probe) for probe in probes])
        return [self.outcome(version, probe) for probe in probes]

    def outcome(self, version: Version, probe: Probe) -> Outcome:
        return self._known.get((version, probe)) or Outcome()

    def prepare(self, jobs: Sequence[tuple[Version, Probe]]) -> None:
        """Run those that have not been run, many to a process."""
        self._known |= self._run([job for job in jobs if job not in self._known], Setting(), False)

    def apart(
        self, jobs: Sequence[tuple[Version, Probe]], setting: Setting
    ) -> Mapping[tuple[Version, Probe], Outcome]:
        """Each in a process that no other probe has touched."""
        return dict.fromkeys(jobs, Outcome()) | self._run(jobs, setting, True)

    def _run(
        self, jobs: Sequence[tuple[Version, Probe]], setting: Setting, apart: bool
    ) -> dict[tuple[Version, Probe], Outcome]:
        results: dict[tuple[Version, Probe], Outcome] = {}
        for on_base in (False, True):
            versions: dict[Version, list[Probe]] = {}
            for version, probe in dict.fromkeys(jobs):
                if (version == "base") is on_base:
                    versions.setdefault(version, []).append(probe)
            if versions:
                results |= self._in_sandbox(versions, setting, apart)
        return results

    def _in_sandbox(
        self, versions: Mapping[Version, Sequence[Probe]], setting: Setting, apart: bool
    ) -> dict[tuple[Version, Probe], Outcome]:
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
            request.write_text(json.dumps(self._request(versions, setting) | {"apart": apart}))
            done = environment.run(
                [str(environment.python), str(given / _HELPERS[0]), str(request), str(results)],
                overlay=self.base if "base" in versions else None,
                read_only=[given],
                writable=[results],
                env={"PYTHONHASHSEED": str(setting.hash_seed), "TZ": setting.timezone},
                timeout=seconds,
            )
            self.cut_short |= done.timed_out
            return {
                (version, probe): _outcome(line)
                for number, (version, probes) in enumerate(versions.items())
                for probe, line in zip(probes, _lines(results, f"{number}.jsonl"), strict=False)
            }

    def _request(
        self, versions: Mapping[Version, Sequence[Probe]], setting: Setting
    ) -> dict[str, object]:
        preambles: dict[tuple[str, tuple[str, ...]], int] = {}

        def listed(probe: Probe) -> tuple[int, str, str, str]:
            preamble = (probe.scope.path, tuple(part.text for part in probe.preamble))
            number = preambles.setdefault(preamble, len(preambles))
            return number, probe.setup, probe.observed, "\n".join(probe.cleanup)

        described = [
            self._planted(version) | {"probes": list(map(listed, probes))}
            for version, probes in versions.items()
        ]
        targets = [] if "base" in versions else self.focus.targets
        depth = len(Path(self.environment.package).parts)
        return {
            "root": "/".join([".", *[".."] * depth]),
            "instruments": str(self.environment.instruments),
            "now": setting.now,
            "watched": [
                (t.path, min(n.lineno for n in (t.node, *t.node.decorator_list)), t.node.end_lineno)
                for t in targets
            ],
            "owners": [target.owner for target in targets],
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


def _outcome(line: bytes) -> Outcome:
    try:
        return Outcome.model_validate_json(line)
    except ValidationError:
        return Outcome()
