"""Runs each trial of a loaded session in a fork of its own."""

from __future__ import annotations

import gc
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import testwright_internals as internals
import testwright_servers as servers
from testwright_cases import CaseRunner, LoadedTests
from testwright_files import TreeWatcher, laid_over
from testwright_processes import Json, Send, now, supervise
from testwright_swap import MutantCompiler, Swaps, live_functions

FOREVER = 10**6  # each trial has its own deadline


class Trials:
    def __init__(self, loaded: LoadedTests, session: Json, send: Send) -> None:
        self.loaded, self.session, self.send = loaded, session, send
        self.root = loaded.repo.root
        self.runner = CaseRunner(loaded)
        self.passed_alone: dict[str, bool] = {}
        self.cases = defaultdict(list)
        for case in loaded.items:
            self.cases[case].append(case)
            if "#" in case:
                self.cases[case.rpartition("#")[0]].append(case)
        trials = [trial for trial in session["trials"] if not trial["fresh"]]
        paths = {trial["mutant"]["path"] for trial in trials if self._swapped(trial)}
        if any(trial["distortion"] for trial in trials):
            paths |= loaded.repo.test_files
        loaded.functions = live_functions(self.root, paths) if paths else {}
        self.compiler = MutantCompiler(self.root, loaded.functions)
        observing = any(trial["observe"] for trial in trials)
        self.tree = TreeWatcher(self.root, restore=True) if observing else None
        gc.freeze()  # otherwise each fork's first collection would copy every page

    @staticmethod
    def _swapped(trial: Json) -> bool:
        return bool(trial["mutant"]) and not trial.get("planted")

    def _ran_at_import(self, trial: Json) -> bool:
        if not self._swapped(trial):
            return False
        ran = self.loaded.import_lines.get(trial["mutant"]["path"], ())
        return not set(trial["mutant"]["reached_by"]).isdisjoint(ran)

    def run(self, claim: Callable[[int], bool], load_errors: dict[str, str]) -> None:
        trials = dict(enumerate(self.session["trials"]))
        at_import = [index for index, trial in trials.items() if self._ran_at_import(trial)]
        self.send({"ran_at_import": at_import, "timeout": FOREVER})
        if load_errors and self.session.get("planted"):
            return
        if trials:
            servers.save("trial")
        for index, trial in trials.items():
            if trial["fresh"] or index in at_import or not claim(index):
                continue
            try:
                swaps = self.compiler.swaps(trial["mutant"]) if self._swapped(trial) else []
            except SyntaxError:
                swaps = None
            if swaps is None:
                self.send({"cannot_swap": [index]})
            else:
                end = min(now() + (trial["budget_seconds"] or FOREVER), self.session["until"])
                cases = self._run({**trial, "end": end}, swaps)
                self.send({"trial": index, "cases": cases, "cut_short": now() >= end})

    def _run(self, trial: Json, swaps: Swaps) -> list[Json]:
        if trial["tests"] is None:
            cases = list(self.loaded.items)
        else:
            cases = list(dict.fromkeys(c for test in trial["tests"] for c in self.cases[test]))
        if trial["distortion"]:
            return self._distorted(trial, cases)
        if not self._swapped(trial):
            return self._run_all(trial, cases, swaps)
        if trial["stop_at_failure"]:
            # A test that caught one bug is the likeliest to catch the next, and needs no check.
            cases.sort(key=lambda case: not self.passed_alone.get(case))
        excused: list[Json] = []
        while True:
            with laid_over(self.root, {}, trial["mutant"]):
                results = self._run_all(trial, cases, swaps)
            last = results[-1] if results and trial["stop_at_failure"] else {"status": "passed"}
            if last["status"] in ("passed", "skipped") or self._passes_alone(trial, last["id"]):
                return excused + results
            cases.remove(last["id"])
            excused.append({"id": last["id"], "status": "skipped"})

    def _distorted(self, trial: Json, cases: list[str]) -> list[Json]:
        """A case that ran no changed code may read a cache, so all its values are distorted."""
        results = {result["id"]: result for result in self._run_all(trial, cases, [])}
        untouched = [case for case, result in results.items() if result.get("untouched")]
        for result in self._run_all({**trial, "anything": True}, untouched, []):
            results[result["id"]] = result
        return list(results.values())

    def _passes_alone(self, trial: Json, case: str) -> bool:
        """A test that needs others to run first would otherwise seem to catch every bug."""
        if case not in self.passed_alone:
            plain = {**trial, "mutant": None, "seconds_per_test": 60 + trial["seconds_per_test"]}
            results = self._fork(plain, [case], [], FOREVER)
            self.passed_alone[case] = [result["status"] for result in results] == ["passed"]
        return self.passed_alone[case]

    def _run_all(self, trial: Json, cases: list[str], swaps: Swaps) -> list[Json]:
        deadline = trial["end"]
        results: list[Json] = []
        while cases and (left := deadline - now()) > 0:
            test = cases[0].rpartition("#")[0] or cases[0]
            own = [case for case in cases if case == test or case.startswith(f"{test}#")]
            done = self._fork(trial, own if trial["apart"] else cases, swaps, left)
            if self.tree and trial["observe"] and done:
                done[-1]["litter"] = list(map(self.loaded.repo.scrub, self.tree.sweep()[:100]))
            results += done
            finished = {result["id"] for result in done}
            cases = [case for case in cases if case not in finished]
            stuck = done and done[-1]["status"] in ("timed_out", "aborted")
            if not done or (trial["mutant"] and (stuck or trial["stop_at_failure"])):
                break
            if trial["stop_at_failure"] and done[-1]["status"] not in ("passed", "skipped"):
                break
            if stuck:  # the test's other cases would most likely hang too
                test = done[-1]["id"].rpartition("#")[0]
                cases = [case for case in cases if not case.startswith(f"{test}#")]
        return results

    def _fork(self, trial: Json, cases: list[str], swaps: Swaps, seconds: float) -> list[Json]:
        results: list[Json] = []
        started = now()

        def on_message(message: Json) -> None:
            if "id" in message:
                results.append(message)

        work = partial(self._in_fork, trial, cases, swaps, started + seconds)
        with servers.restoring("trial"):
            fork_exit = supervise(work, on_message, 30)
        for item in list(self.loaded.items.values())[:1]:
            internals.empty_capture_files(item.config)
        out_of_time = fork_exit.timed_out and now() >= started + seconds
        failed = bool(results) and results[-1]["status"] not in ("passed", "skipped")
        stopped = trial["stop_at_failure"] and failed
        if fork_exit.reason and len(results) < len(cases) and not out_of_time and not stopped:
            status = "timed_out" if fork_exit.timed_out else "aborted"
            results.append(
                {"id": cases[len(results)], "status": status, "message": fork_exit.reason}
            )
        return results

    def _in_fork(
        self, trial: Json, cases: list[str], swaps: Swaps, deadline: float, send: Send
    ) -> None:
        for function, code in swaps:
            function.__code__ = code
        sys.dont_write_bytecode |= bool(trial["mutant"])
        self.runner.run(trial, cases, deadline, send)
