"""Runs test cases, one after another, in the process that a trial was given."""

from __future__ import annotations

import resource
import signal
import sys
from collections.abc import Callable, Generator
from types import FunctionType
from typing import Any

import pytest
import testwright_internals as internals
from testwright_distort import Distorter
from testwright_observe import AuditListener, LineCounter, SeededRandomness
from testwright_outcome import classify
from testwright_processes import Json, Send, adopt_orphans, now
from testwright_repo import RepoFiles
from testwright_state import Snapshot

MOST_PROCESSES = 256
MOST_OUTPUT = 1_000_000
SET_UP_SECONDS = 10
# For what a whole run shares, such as a migrated database. No test is charged for it.
SHARED_SET_UP_SECONDS = 600


class LoadedTests:
    """The collected tests, and what was observed while their files loaded."""

    def __init__(self, repo: RepoFiles, isolated: bool) -> None:
        self.repo, self.isolated = repo, isolated
        self.items: dict[str, pytest.Item] = {}
        self.import_lines: dict[str, list[int]] = {}
        self.texts: dict[str, str] = {}
        self.leaks: dict[str, list[str]] = {}
        self.functions: dict[str, list[FunctionType]] = {}
        self.counter: LineCounter | None = None
        self.auditor: AuditListener | None = None

    def take_lines(self) -> dict[str, list[int]]:
        """A watched file that is not Python counts as run, at its first line, if it was opened."""
        opened = self.auditor.take_opened() if self.auditor else ()
        return {**(self.counter.take() if self.counter else {}), **{path: [1] for path in opened}}


class CaseRunner:
    def __init__(self, loaded: LoadedTests) -> None:
        self.loaded = loaded
        self.trial: Json = {}
        self.result: Json = {}
        self.allow: Callable[[float | None], None] = lambda seconds: None
        self.shared_seconds = 0.0
        self.before: Snapshot | None = None

    def run(self, trial: Json, cases: list[str], deadline: float, send: Send) -> None:
        self.trial, loaded = trial, self.loaded
        randomness = SeededRandomness(trial["random_seed"], loaded.repo)
        distorter = self._distorter()
        if trial["observe"]:
            adopt_orphans()
            for item in list(loaded.items.values())[:1]:
                item.config.option.verbose = 2  # otherwise pytest shortens a failure's values
            if loaded.isolated:  # elsewhere the limit would count all the user's processes
                resource.setrlimit(resource.RLIMIT_NPROC, (MOST_PROCESSES, MOST_PROCESSES))
        if trial["cover"] and loaded.counter:
            loaded.counter.follow_subprocesses()
        items = [loaded.items[case] for case in cases]
        allowed = trial["seconds_per_test"]
        if trial["mutant"]:
            allowed = allowed * 3 + SET_UP_SECONDS  # processor time is the tighter limit
        self.allow = lambda seconds: send({"timeout": min(seconds or allowed, deadline - now())})
        caught_by = None
        for case, item, following in zip(cases, items, [*items[1:], None]):
            test = case.partition("#")[0]
            if test == caught_by:  # it has caught the bug, so its other cases would add nothing
                internals.tear_down(item, following)
                send({"id": case, "status": "skipped"})
                continue
            self.allow(None)
            self.result = {"id": case, "status": "passed"}
            randomness.reset(case)
            if distorter:
                distorter.reset()
            self._run_one(item, following)
            if trial["observe"]:
                self.result["random"] = randomness.used
                self.result["draws_ids"] = randomness.drew_ids
            if distorter:
                sys.setprofile(None)
                self.result["distorted"] = distorter.distorted
                self.result["untouched"] = not distorter.has_run
            send(self.result)
            if trial["mutant"] and self.result["status"] == "failed":
                caught_by = test
            failed = self.result["status"] not in ("passed", "skipped")
            if (failed and trial["stop_at_failure"]) or now() > deadline:
                internals.tear_down(item, None)
                return

    def _distorter(self) -> Distorter | None:
        if not self.trial["distortion"]:
            return None
        distorter = Distorter(self.loaded.repo, self.trial["distortion"], "anything" in self.trial)
        distorter.install(self.loaded.functions)
        return distorter

    def _run_one(self, item: pytest.Item, following: pytest.Item | None) -> None:
        loaded, result = self.loaded, self.result
        internals.skip_failure_report(item)
        before = self.before = Snapshot(loaded.repo, self.before) if self.trial["observe"] else None
        counter = loaded.counter if self.trial["cover"] else None
        if loaded.auditor:
            loaded.auditor.spawned = 0
            loaded.auditor.take_opened()
        if counter:
            counter.start()
        started, self.shared_seconds = now(), 0
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:  # pytest.exit, KeyboardInterrupt, or a full disk
            self._fail("aborted", classify(error, loaded.repo)[1])
        result["seconds"] = now() - started - self.shared_seconds
        spawned = loaded.auditor.spawned if loaded.auditor else 0
        if counter:
            result["spawns"] = bool(spawned) and counter.take_from_subprocesses() < spawned
            result["lines"] = loaded.take_lines()
        if loaded.auditor:
            result["reads_source"] = loaded.auditor.reads_source
        if before:
            if counter:
                counter.stop()
            path = result["id"].partition("::")[0]
            leaks = [*loaded.leaks.get(path, ()), *before.leaks(loaded.texts.get(path, ""))]
            result["leaks"] = leaks[:100]

    def _fail(self, status: str, message: str) -> None:
        if self.result["status"] in ("passed", "skipped"):
            self.result.update(status=status, message=message)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None]:
        if fixturedef.scope not in ("session", "package"):
            yield
            return
        started, earlier = now(), self.shared_seconds
        self.allow(SHARED_SET_UP_SECONDS)
        yield
        self.shared_seconds = earlier + now() - started
        self.allow(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        if self.trial["mutant"]:
            signal.setitimer(signal.ITIMER_PROF, self.trial["seconds_per_test"])
        yield
        if self.trial["mutant"]:
            signal.setitimer(signal.ITIMER_PROF, 0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.skipped or hasattr(report, "wasxfail"):
            why = "is marked as expected to fail" if hasattr(report, "wasxfail") else "is skipped"
            if self.result["status"] == "passed":
                self.result.update(status="skipped", message=f"it {why}")
        elif report.failed and call.excinfo:
            error = call.excinfo.value
            if type(error).__name__ == "FixtureLookupError":
                self._fail("crashed", f"there is no fixture named {error.argname!r}")
            is_wrong = self.trial["mutant"] or self.trial["distortion"] or self.loaded.repo.on_base
            status, message = classify(error, self.loaded.repo, wrong_on_purpose=bool(is_wrong))
            self._fail(
                "crashed" if status == "failed" and call.when == "setup" else status, message
            )
        elif report.failed:
            self._fail("crashed", self.loaded.repo.scrub(str(report.longrepr))[:500])
        if self.trial["observe"] and sum(len(text) for _, text in report.sections) > MOST_OUTPUT:
            self._fail("aborted", "it went past the limit on output (1 MB)")

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        text = str(warning_message.message)
        if self.trial.get("observe") and "was never awaited" in text:
            self._fail("crashed", f"RuntimeWarning: {text}")
