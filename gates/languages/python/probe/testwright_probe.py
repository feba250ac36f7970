"""Runs sessions of pytest trials inside the sandbox: `python testwright_probe.py JOB_FOLDER`.

The files in this folder run on the repository's own Python, 3.9 or later, and import nothing else
of ours. pytest is imported once. A fork of that process loads each session's test files, and a fork
of that fork runs each trial. Several probes may share a job: each claims what it is about to do.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import testwright_servers as servers
from testwright_files import TreeWatcher, laid_over
from testwright_processes import Json, adopt_orphans, now, supervise

LOAD_SECONDS_PER_FILE = 2
# With less work left, loading a session a second time costs more than sharing it saves.
WORTH_SHARING = 1


class Probe:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.job: Json = json.loads((folder / "job.json").read_bytes())
        self.job["root"] = str(Path.cwd().joinpath(self.job["to_root"]).resolve())
        self.root = Path(self.job["root"])
        self.results = (folder / sys.argv[2]).open("a", encoding="utf-8")
        self.tree = TreeWatcher(self.root)
        self.warm_up_seconds = 0.0

    def claim(self, *name: object) -> bool:
        try:
            (self.folder / "-".join(map(str, ("claim", *name)))).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def unclaimed(self, number: int) -> list[int]:
        trials = range(len(self.job["sessions"][number]["trials"]))
        return [trial for trial in trials if not (self.folder / f"claim-{number}-{trial}").exists()]

    def report(self, number: int, **fields: Any) -> None:
        self.results.write(json.dumps({"session": number, **fields}) + "\n")
        self.results.flush()

    def work(self) -> None:
        numbers = range(len(self.job["sessions"]))
        servers.save("session")
        for number in numbers:
            if self.claim(number):
                self.run_session(number)
        for number in numbers:
            trials = self.job["sessions"][number]["trials"]
            if sum(trials[index]["worth"] for index in self.unclaimed(number)) >= WORTH_SHARING:
                self.run_session(number)

    def run_session(self, number: int) -> None:
        session = self.job["sessions"][number]
        trials = session["trials"]
        with laid_over(self.root, session["overlay"]):
            fresh = [index for index, trial in enumerate(trials) if trial["fresh"]]
            owned: list[int] = []
            if now() > session["until"] and trials:
                fresh = self.unclaimed(number)
            elif not trials or set(self.unclaimed(number)).difference(fresh):
                loaded = self.load(number, session, partial(self.claim, number))
                for message in loaded:
                    fresh += message.get("ran_at_import", [])
                    owned += message.get("cannot_swap", [])
            for index in sorted({*fresh, *owned}):
                if index in owned or self.claim(number, index):
                    self.run_fresh(number, index)

    def run_fresh(self, number: int, index: int) -> None:
        """Plant the bug on disk, and load everything anew."""
        session = self.job["sessions"][number]
        trial = session["trials"][index]
        if now() > session["until"]:
            self.report(number, trial=index, cut_short=True)
            return
        wanted = {test.partition("::")[0] for test in trial["tests"] or ()}
        files = [path for path in session["test_files"] if path in wanted or not wanted]
        trials = [{**other, "fresh": True} for other in session["trials"]]
        trials[index] = {**trial, "fresh": False, "planted": True}
        alone = {**session, "test_files": files, "trials": trials, "planted": True}
        with laid_over(self.root, {}, trial["mutant"]):
            messages = self.load(number, alone, lambda _: True)
        if not any("trial" in message for message in messages):
            self.report(number, trial=index, cases=[], problem="the planted bug does not load")

    def load(self, number: int, session: Json, claim: Any) -> list[Json]:
        from testwright_session import run_pytest

        planted = session.get("planted", False)
        messages: list[Json] = []
        started = now() - self.warm_up_seconds

        def on_message(message: Json) -> None:
            messages.append(message)
            if "load_errors" in message:
                message["start_seconds"] = now() - started
            if "trial" in message or not planted:
                self.report(number, **message)

        timeout = self.job["load_seconds"] + LOAD_SECONDS_PER_FILE * len(session["test_files"])
        with tempfile.TemporaryFile() as output, servers.restoring("session"):
            work = partial(run_pytest, self.job, session, claim, output.fileno())
            fork_exit = supervise(work, on_message, timeout * (10 if session["survey"] else 1))
            if not planted and not any("load_errors" in message for message in messages):
                output.seek(max(0, output.seek(0, os.SEEK_END) - 3000))
                said = output.read().decode(errors="replace").strip()
                if (
                    fork_exit.reason
                    and not fork_exit.probe_failed
                    and len(session["test_files"]) == 1
                ):
                    self.report(number, load_errors={session["test_files"][0]: fork_exit.reason})
                else:
                    self.report(number, problem=fork_exit.reason or said)
                for index in self.unclaimed(number):
                    self.claim(number, index)
        if not session["survey"]:
            self.tree.sweep(keep=[*session["overlay"]])
        return messages


def main() -> None:
    started = now()
    gc.disable()  # start-up makes only objects that last
    probe = Probe(Path(sys.argv[1]))
    adopt_orphans()
    import testwright_session

    testwright_session.warm_up(probe.job)
    gc.enable()
    sys.path[0] = str(Path.cwd())  # as `python -m pytest` has it
    probe.warm_up_seconds = now() - started
    probe.work()
    os._exit(0)


if __name__ == "__main__":
    main()
