"""One pytest session: loads the test files once, then hands them to the trials."""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
import testwright_internals as internals
from testwright_cases import SHARED_SET_UP_SECONDS, LoadedTests
from testwright_django import ManagedTests, keep_migrated
from testwright_files import OUR_TEMP
from testwright_observe import AuditListener, LineCounter
from testwright_outcome import classify, forgiving_imports
from testwright_processes import Json, Send, adopt_orphans
from testwright_repo import RepoFiles
from testwright_state import Snapshot
from testwright_trials import Trials

# These values switch off options that would spoil a measurement. Their plugins chose the names.
ALWAYS = {"numprocesses": 0, "dist": "no", "tx": [], "looponfail": False, "usepdb": False}
ALWAYS |= {"cov_source": [], "maxfail": 0, "lf": False, "stepwise": False, "testmon": False}
ALWAYS |= {"randomly_reset_seed": False, "randomly_reorganize": False, "randomly_seed": 1}
ALWAYS |= {"random_order_enabled": False, "verbose": 0}


def warm_up(job: Json) -> None:
    """Import what every session would import, so that the forks share it."""
    internals.import_pytest_plugins()
    sessions = job["sessions"]
    likely = ("unittest.mock", "pdb", "faulthandler", "readline")
    for name in likely if sum(len(session["trials"]) for session in sessions) > 1 else ():
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    if job["managed"]:
        with contextlib.suppress(ImportError):
            importlib.import_module("django.test.runner")
    internals.keep_plugin_bytecode(Path(job["root"]))
    sys.path.insert(0, job["instruments"])
    if any(session["count_lines"] for session in sessions):
        importlib.import_module("coverage")
    sys.path.remove(job["instruments"])
    if any(session["days_ahead"] for session in sessions):
        sys.path.append(job["instruments"])  # last, so that the project's own copy wins
        importlib.import_module("time_machine")
        sys.path.remove(job["instruments"])
    gc.freeze()


def run_pytest(
    job: Json, session: Json, claim: Callable[[int], bool], output: int, send: Send
) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    adopt_orphans()
    os.environ["TZ"] = session["timezone"]
    time.tzset()
    if session["days_ahead"]:
        later = time.time() + session["days_ahead"] * 86400
        sys.modules["time_machine"].travel(later).start()
    if session.get("planted"):
        sys.dont_write_bytecode = True
    plugin = SessionPlugin(job, session, claim, send)
    temp = Path(tempfile.gettempdir(), OUR_TEMP)
    temp.mkdir(exist_ok=True)
    arguments = [*job["arguments"], f"--basetemp={temp / 'base'}", "-o", f"cache_dir={temp}/cache"]
    arguments += ["--continue-on-collection-errors", "--color=no", "-qq"]
    arguments += [str(Path(job["root"], path)) for path in session["test_files"]]
    sys.argv = ["pytest"]
    with plugin.imports:
        if plugin.managed:
            plugin.managed.run(lambda: pytest.main(arguments, plugins=[plugin]))
        else:
            pytest.main(arguments, plugins=[plugin])
    sys.stdout.flush()
    sys.stderr.flush()


class SessionPlugin:
    def __init__(self, job: Json, session: Json, claim: Callable[[int], bool], send: Send) -> None:
        self.job, self.session, self.claim, self.send = job, session, claim, send
        self.repo = RepoFiles(job, session)
        self.loaded = LoadedTests(self.repo, job["isolated"])
        command = job["managed"]
        self.managed = command and ManagedTests(
            self.repo.root / command["folder"], command["words"]
        )
        self.load_errors: dict[str, str] = {}
        self.cases: Counter[str] = Counter()
        self.ids: dict[pytest.Item, str] = {}
        self.observing = any(trial["observe"] for trial in session["trials"])
        self.imports = contextlib.ExitStack()
        if session["on_base"]:
            self.imports.enter_context(forgiving_imports(self.repo))
        if any(trial["observe"] or trial["cover"] for trial in session["trials"]):
            self.loaded.auditor = AuditListener(self.repo)
        if session["count_lines"] and not session.get("planted"):
            self.loaded.counter = LineCounter(self.repo, session["lines_wanted"])
            self.loaded.counter.start()

    def _override_options(self, options: Any) -> None:
        for name, value in ALWAYS.items():
            if hasattr(options, name):
                setattr(options, name, value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None]:
        self._override_options(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        self._override_options(config.option)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None]:
        path = self._path(collector)
        if not (self.observing and isinstance(collector, pytest.Module) and path):
            yield
            return
        text = (self.repo.root / path).read_text(errors="replace")
        self._import_changed_modules(text)
        before = Snapshot(self.repo)
        yield
        self.loaded.texts[path] = text
        self.loaded.leaks[path] = before.leaks(text, loading=True)

    def _import_changed_modules(self, text: str) -> None:
        """Imports them first, so that what the test file changes in them can be seen."""
        for name in self.job["modules"].values():
            if name.rpartition(".")[2] in text and not name.endswith("__main__"):
                with contextlib.suppress(Exception, SystemExit):
                    importlib.import_module(name)

    def _path(self, node: Any) -> str | None:
        return self.repo.relative(str(getattr(node, "path", None) or node.fspath))

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if isinstance(node, pytest.Collector):
            error = call.excinfo.value
            cause = error.__cause__ if type(error).__name__ == "CollectError" else None
            path = self._path(node) or "."
            self.load_errors[path] = classify(cause or error, self.repo)[1]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # Cases are numbered, because pytest's own ids may hold the time or an address.
        name = item.nodeid.partition("::")[2].partition("[")[0] or item.name
        test = f"{self._path(item)}::{name}"
        numbered = hasattr(item, "callspec") or self.cases[test]
        self.ids[item] = f"{test}#{self.cases[test]}" if numbered else test
        self.cases[test] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self.imports.close()
        try:
            internals.check(session)
        except internals.UnsupportedError as error:
            self.send({"finished": True, "error": str(error)})
            return
        loaded = self.loaded
        items = [item for item in session.items if item in self.ids]
        keep_migrated(Path(self.job["migrated"]), self.session, self.repo.root)
        if self.managed and (self.session["trials"] or self.session["survey"]):
            self.send({"timeout": SHARED_SET_UP_SECONDS})
            try:
                items = self.managed.prepare(items)
            except (Exception, SystemExit):
                self.send(
                    {"finished": True, "error": self.repo.scrub(traceback.format_exc()[-3000:])}
                )
                return
        loaded.items = {self.ids[item]: item for item in items}
        if loaded.counter:
            loaded.import_lines = loaded.take_lines()
            loaded.counter.stop()
        found = self._survey() if self.session["survey"] else {}
        if self.observing or not (self.session["trials"] or self.session["survey"]):
            found["collected"] = list(self.ids.values())
        self.send({"load_errors": self.load_errors, "import_lines": loaded.import_lines, **found})
        trials = Trials(loaded, self.session, self.send)
        session.config.pluginmanager.register(trials.runner)
        trials.run(self.claim, self.load_errors)
        self.send({"finished": True})

    def _survey(self) -> Json:
        """The test files, where each changed module is really imported from, and what it lacks."""
        origins = {}
        for path, name in self.job["modules"].items():
            with contextlib.suppress(Exception, SystemExit):
                spec = importlib.util.find_spec(name)
                if spec and spec.origin:
                    origin = os.path.realpath(spec.origin)
                    origins[path] = self.repo.relative(origin) or origin
        files = dict.fromkeys(case.partition("::")[0] for case in self.loaded.items)
        unloaded = [name for name in self.job["imported"] if name not in sys.modules]
        lacking = [name for name in unloaded if not importlib.util.find_spec(name)]
        return {"test_files": list(files), "origins": origins, "not_installed": lacking}
