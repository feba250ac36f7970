"""One trial, as however many processes it takes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from gates.contract.language import Role
from gates.contract.trials import (
    CaseResult,
    Session,
    Status,
    Trial,
    TrialReport,
    file_of,
    id_of_test,
)
from gates.languages.javascript import instrument
from gates.languages.javascript.events import Events, Lines, joined
from gates.languages.javascript.launcher import Launch, Launcher
from gates.languages.javascript.roles import EXTENSIONS, role
from gates.languages.javascript.suites import tests_by_name
from gates.languages.javascript.tree import parse

Part = Callable[[], "Iterable[Part]"]  # runs a process, and says what must be run next
_NOT_FOUND = "The project's test settings do not find this file. Name and place it like the others."
_MAX_SECONDS = 3600


@lru_cache(maxsize=512)
def _sites(content: bytes, path: str) -> list[dict[str, object]]:
    named = tests_by_name(parse(content, path))
    sites = [
        (name, [block.pattern for block in test.lineage], test.repeats or len(same) > 1)
        for name, same in named.items()
        for test in same
    ]
    # A title that fits several belongs to the one that spells out most of it.
    sites.sort(key=lambda site: (-len("".join(site[1]).replace(r"[\s\S]*", "")), site[2]))
    return [{"name": name, "patterns": patterns, "repeats": many} for name, patterns, many in sites]


@dataclass
class TrialRun:
    launcher: Launcher
    session: Session
    trial: Trial
    support: Sequence[str]  # files without tests that the runner loads before any
    cases: dict[str, CaseResult] = field(default_factory=dict)
    load_errors: dict[str, str] = field(default_factory=dict)
    import_lines: Lines = field(default_factory=dict)
    seconds: float = 0
    start_seconds: float = 0  # what its first process took beside the tests
    _cut_short: bool = False
    _found: dict[str, None] = field(default_factory=dict)

    @property
    def apart(self) -> bool:
        return self.trial.apart or self.trial.observe

    def start(self) -> list[Part]:
        files, tests = list(self.session.test_files), self.trial.tests
        if tests is not None:
            files = [f for f in dict.fromkeys(map(file_of, tests)) if f in self.session.test_files]
        if self.apart and tests is not None:
            return self._each(tests)
        if self.apart or not self.launcher.files_share_a_process:
            parts = [self._part([file], tests) for file in files]
            return [lambda: self._in_turn(parts)] if self.trial.stop_at_failure else parts
        if self.launcher.script.runner == "mocha":
            # What a file does as it loads is part of the session, even if none of its tests run.
            files = list(self.session.test_files) if files else []
        return [self._part(files, tests)] if files else []

    def report(self) -> TrialReport:
        order = {id_of_test(test): rank for rank, test in enumerate(self.trial.tests or ())}
        files = {file: rank for rank, file in enumerate(self.session.test_files)}
        declared = {name: rank for rank, name in enumerate(self._found)}
        cases = sorted(
            self.cases.values(),
            key=lambda c: (order.get(c.test, 0), files[file_of(c.id)], declared.get(c.id, 0)),
        )
        if self.trial.mutant and self.load_errors and not self._has_failure:
            return TrialReport(problem=next(iter(self.load_errors.values())))
        return TrialReport(cases=tuple(cases), cut_short=self._cut_short)

    @property
    def _has_failure(self) -> bool:
        return any(
            c.status not in (Status.PASSED, Status.SKIPPED) for c in list(self.cases.values())
        )

    @property
    def seconds_left(self) -> float:
        """Time spent waiting for a core is not counted."""
        own = (self.trial.budget_seconds or _MAX_SECONDS) - self.seconds
        return min(own, self.session.until.seconds_left)

    def _in_turn(self, parts: list[Part]) -> list[Part]:
        while parts and not self._has_failure:
            parts[:1] = parts[0]()
        return []

    def _each(self, cases: Iterable[str]) -> list[Part]:
        by_test: dict[str, list[str]] = {}
        for case in cases:
            if file_of(case) in self.session.test_files:
                by_test.setdefault(id_of_test(case), []).append(case)
        return [self._part([file_of(test)], own) for test, own in by_test.items()]

    def _part(self, files: Sequence[str], only: Sequence[str] | None) -> Part:
        return lambda: self._run(files, only)

    def _run(self, files: Sequence[str], only: Sequence[str] | None) -> list[Part]:
        if self.seconds_left <= 0:
            self._cut_short = True
            return []
        events = self.launcher.launch(self.launch_of(files, only))
        self.seconds += events.seconds
        self.start_seconds = self.start_seconds or events.start_seconds
        is_over_budget = self.seconds_left <= 0
        self._cut_short |= is_over_budget and events.timed_out
        if is_over_budget and events.timed_out:
            events.running = ""
        found = [case for case in events.found if file_of(case) in files]
        results = {case.id: case for case in self._results(events) if case.id in set(found)}
        self._found |= dict.fromkeys(found)
        self.cases |= results
        self.import_lines = joined(self.import_lines, events.import_lines)
        for file in files:
            if file in events.load_errors:
                self._cannot_load(file, events.load_errors[file], missing=file in events.missing)
        if is_over_budget or (self.trial.stop_at_failure and self._has_failure):
            return []
        left = [case for case in found if case not in self.cases]
        if left and not results and not (events.timed_out or events.failure):
            message = "The project's test settings leave it out."
            self.cases |= {case: CaseResult(case, Status.SKIPPED, message) for case in left}
            left = []
        elif left and not results:
            self.cases[left[0]] = self._unfinished(left.pop(0), events)
        unseen = [f for f in files if f not in {*map(file_of, found), *self.load_errors}]
        again = self._each(left) if self.apart else self._together(left)
        return [*again, *self._unseen(unseen, files, only, events)]

    def _together(self, cases: list[str]) -> list[Part]:
        return [self._part(list(dict.fromkeys(map(file_of, cases))), cases)] if cases else []

    def _unseen(
        self, unseen: list[str], files: Sequence[str], only: Sequence[str] | None, events: Events
    ) -> list[Part]:
        """Files that reported nothing: empty, not found, or behind one that ended the process."""
        asked = unseen if only is None else [f for f in unseen if f in set(map(file_of, only))]
        died = events.timed_out or bool(events.failure)
        if len(files) > 1 and asked and (died or (not events.import_lines and not events.found)):
            halves = [asked] if len(asked) < len(files) else [asked[::2], asked[1::2]]
            return [self._part(half, only) for half in halves]
        for file in asked:
            if events.timed_out:
                self._cannot_load(file, "It was still loading when its time ran out.")
            elif "No tests found" in events.failure or (
                not died and self._declares_tests(file, only)
            ):
                self._cannot_load(
                    file,
                    _NOT_FOUND
                    if self._may_be_unlisted
                    else "It ended, or declared no test, as it loaded.",
                )
            elif died:
                self._cannot_load(file, events.failure)
        return []

    def _declares_tests(self, file: str, only: Sequence[str] | None) -> bool:
        return only is None and bool(_sites(self.read(file) or b"", file))

    @property
    def _may_be_unlisted(self) -> bool:
        runner = self.launcher.script.runner
        return runner in ("jest", "vitest") or (runner == "mocha" and self.session.as_configured)

    def _cannot_load(self, file: str, message: str, *, missing: bool = False) -> None:
        if not (self.session.on_base and missing):
            self.load_errors[file] = message
            return
        declared = [f"{file}::{site['name']}" for site in _sites(self.read(file) or b"", file)]
        for test in declared if self.trial.tests is None else self.trial.tests:
            if file_of(test) == file:
                self.cases[test] = CaseResult(test, Status.MISSING, message)

    def _results(self, events: Events) -> list[CaseResult]:
        cases = list(events.cases.values())
        if events.running:
            return [*cases, self._unfinished(events.running, events)]
        if not self.apart:
            return cases
        leaks = events.leaks
        if events.timed_out:
            leaks += ("a timer or a connection that keeps the process alive",)
        elif events.failure and cases and all(case.status is Status.PASSED for case in cases):
            # The runner would fail the build: an error came after the test had ended.
            message = "An error was thrown after it ended. Await everything that it starts."
            cases = [replace(case, status=Status.CRASHED, message=message) for case in cases]
        return [replace(case, leaks=leaks, litter=events.litter) for case in cases]

    def _unfinished(self, case: str, events: Events) -> CaseResult:
        if events.timed_out:
            message = f"It did not end within {self.trial.seconds_per_test:g} seconds."
            return CaseResult(case, Status.TIMED_OUT, message)
        if re.search("heap|memory|bad_alloc", events.failure):
            return CaseResult(case, Status.ABORTED, "It ran out of memory.")
        return CaseResult(case, Status.ABORTED, "It ended the process, or went past a limit.")

    def read(self, path: str) -> bytes | None:
        workspace, overlay = self.launcher.environment.project.workspace, self.session.overlay
        return overlay[path] if path in overlay else workspace.read(path)

    def launch_of(self, files: Sequence[str], only: Sequence[str] | None) -> Launch:
        session, trial = self.session, self.trial
        plan = {
            "sites": {file: _sites(self.read(file) or b"", file) for file in files},
            "only": only,
            "firstOnly": self.apart,
            "support": self.support,
            "sources": self.sources,
            "stopAtFailure": trial.stop_at_failure,
            "seconds": trial.seconds_per_test,
            "observe": trial.observe,
            "distortion": trial.distortion,
            "seed": f"{session.conditions.hash_seed}:{trial.random_seed}",
            "daysAhead": session.conditions.days_ahead,
            "onBase": session.on_base,
            "wrongOnPurpose": bool(session.on_base or trial.mutant or trial.distortion),
        }
        zone = session.conditions.timezone
        return Launch(
            files,
            self._overlay(files),
            plan,
            zone,
            session.as_configured,
            max(self.seconds_left, 1),
        )

    @cached_property
    def sources(self) -> list[str]:
        changed = [file.path for file in self.launcher.environment.project.sources]
        watched = [path for path in self.session.watch if role(path) is Role.SOURCE]
        return [path for path in dict.fromkeys([*changed, *watched]) if self.read(path)]

    def _overlay(self, test_files: Sequence[str]) -> dict[str, bytes | None]:
        session, trial = self.session, self.trial
        files = dict(session.overlay)
        if session.as_configured:
            return files
        workspace = self.launcher.environment.project.workspace
        for path in session.overlay if session.on_base else ():
            head = workspace.read(path)
            if head and path.endswith(EXTENSIONS) and role(path) is Role.SOURCE:
                files[path] = instrument.with_missing_names(files[path], head, path)
        if mutant := trial.mutant:
            planted = mutant.apply(self.read(mutant.path) or b"")
            files[mutant.path] = instrument.unchecked(planted, mutant.path)
        for path in self.sources:
            content = files.get(path) or self.read(path) or b""
            if trial.distortion:
                files[path] = instrument.distorted_source(content, path)
            elif (trial.cover or trial.observe) and not (session.on_base or mutant):
                files[path] = instrument.covered_source(content, path)
        for path in test_files:
            covered = trial.cover and path in session.watch
            if (covered or path in session.overlay or session.on_base) and (
                text := self.read(path)
            ):
                files[path] = instrument.prepared_test(text, path, cover=covered)
        return files
