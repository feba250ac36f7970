"""Hands sessions to the probe, in as many sandboxes as there are cores, and reads its reports."""

import base64
import json
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue, ValidationError

from gates.contract.trials import CaseResult, Session, SessionReport, Trial, TrialReport
from gates.languages.python.environment import Environment
from gates.languages.python.own_runs import run_as_configured
from gates.languages.python.project.modules import module_name, root_of
from gates.languages.python.project.own_command import Framework
from gates.languages.python.project.roles import TEST_PATH
from gates.languages.python.syntax.statements import body_lines, changed, newly_imported
from gates.repo.change import ChangedFile
from gates.sandbox.output import read_regular, temporary_folder
from gates.sandbox.threads import command_threads, commands_at_once
from gates.values import Frozen

PROBE = Path(__file__).with_name("probe")
MOST_REPORT_BYTES = 64_000_000
# The probe keeps a deadline for every test and every load. This one is for the probe itself.
LAST_RESORT_SECONDS = 3600
LOAD_SECONDS = 30.0  # at least, and more where the survey was slow
# pytest runs our trials for every project, and must then run no test that unittest would not.
AS_UNITTEST_FINDS_THEM = (
    *("-p", "no:django", "--noconftest", "-o", "addopts=", "-o", "python_files=test*.py *_test.py"),
    *("-o", "python_classes=", "-o", "python_functions="),
)


class Message(Frozen):
    """A line of a probe's report. The code under test could have written it."""

    session: int
    trial: int | None = None
    cases: tuple[CaseResult, ...] = ()
    problem: str = ""
    cut_short: bool = False
    load_errors: dict[str, str] | None = None
    import_lines: dict[str, frozenset[int]] = {}
    collected: tuple[str, ...] | None = None
    start_seconds: float = 0
    test_files: tuple[str, ...] = ()
    origins: dict[str, str] = {}
    not_installed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """Sessions that can share an interpreter: the hash seed is fixed when it starts."""

    folder: Path
    hash_seed: int
    on_base: bool  # the servers hold the base's data
    sessions: dict[int, Session]
    survey: bool


class Runner:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        project = environment.project
        roots = environment.source_roots
        self.modules = {
            file.path: name
            for file in project.sources
            if root_of(file.path, roots) and (name := module_name(file.path, roots)) != "__init__"
            if all(map(str.isidentifier, name.split(".")))
        }
        # A copy, in which the survey can leave bytecode for the project's Python.
        self.probe = Path(tempfile.mkdtemp(dir=project.workspace.scratch), "probe")
        shutil.copytree(PROBE, self.probe, ignore=shutil.ignore_patterns("__pycache__"))
        self.migrated = self.probe.with_name(
            "migrated"
        )  # databases, as their migrations leave them
        self.migrated.mkdir()
        self.imported = sorted(set[str]().union(*map(newly_imported, project.sources)))
        self.lines_wanted = {file.path: _lines_wanted(file) for file in project.sources}
        own = environment.own_command
        self.folder = own.folder if own.framework is Framework.PYTEST else environment.package
        self.load_seconds = LOAD_SECONDS
        self.cores = commands_at_once(isolated=project.sandbox.isolates)

    def survey(self, paths: Sequence[str] = ()) -> Message:
        """Load the tests as the project would. The bytecode is kept, to speed every later run."""
        with command_threads(1) as pool:
            (messages,) = self._messages([Session(tuple(paths), trials=())], pool, survey=True)
        told = (found for found in messages if found.load_errors is not None or found.problem)
        survey = next(told, Message(session=0, problem="pytest gave no report"))
        self.load_seconds = max(LOAD_SECONDS, 3 * survey.start_seconds)
        return survey

    def run(self, sessions: Sequence[Session]) -> list[SessionReport]:
        with command_threads(self.cores) as pool:
            own = {
                number: pool.submit(run_as_configured, self.environment, session)
                for number, session in enumerate(sessions)
                if session.as_configured and session.test_files
            }
            messages = self._messages(sessions, pool, survey=False)
            return [
                own[number].result() if number in own else _report(session, messages[number])
                for number, session in enumerate(sessions)
            ]

    def _messages(
        self, sessions: Sequence[Session], pool: Executor, *, survey: bool
    ) -> list[list[Message]]:
        groups: dict[tuple[int, bool], dict[int, Session]] = defaultdict(dict)
        two_states = self.environment.servers.differs_on_base
        for number, session in enumerate(sessions):
            if (session.test_files or survey) and not session.as_configured:
                groups[session.conditions.hash_seed, session.on_base and two_states][number] = (
                    session
                )
        messages: list[list[Message]] = [[] for _ in sessions]
        with temporary_folder(self.environment.project.workspace.scratch) as folder:
            jobs = [Job(folder / str(n), *key, groups[key], survey) for n, key in enumerate(groups)]
            for job in jobs:
                self._write(job)
            probes = [(job, copy) for job in jobs for copy in range(self._copies(job))]
            for found in pool.map(lambda probe: list(self._probe(*probe)), probes):
                for number, message in found:
                    messages[number].append(message)
        return messages

    def _copies(self, job: Job) -> int:
        sessions = job.sessions.values()
        work = sum(max(1, int(sum(map(_loads_worth, session.trials)))) for session in sessions)
        return min(self.cores, work)

    def _write(self, job: Job) -> None:
        options, own = self.environment.project.options, self.environment.own_command
        as_theirs = () if own.framework is Framework.PYTEST else AS_UNITTEST_FINDS_THEM
        managed = {"folder": own.folder, "words": [*own.start, *own.options, "--noinput"]}
        described = {
            "managed": managed if own.framework is Framework.DJANGO else None,
            "migrated": str(self.migrated),
            "load_seconds": self.load_seconds,
            "to_root": os.path.relpath(".", self.folder),
            "instruments": str(self.environment.instruments),
            "arguments": [*as_theirs, *self.environment.pytest_args, *options.test_args],
            "isolated": self.environment.project.sandbox.isolates,
            "modules": self.modules,
            "imported": self.imported,
            "test_path": TEST_PATH,
            "sessions": [
                _describe(session, job.survey, self.lines_wanted)
                for session in job.sessions.values()
            ],
        }
        job.folder.mkdir()
        (job.folder / "job.json").write_text(json.dumps(described))

    def _probe(self, job: Job, copy: int) -> Iterator[tuple[int, Message]]:
        """If a test brings the probe down, the next one goes on with what was not yet claimed."""
        numbers = list(job.sessions)
        for attempt in range(len(numbers)):
            name = f"report-{copy}-{attempt}.jsonl"
            done = self.environment.run(
                [
                    str(self.environment.python),
                    str(self.probe / "testwright_probe.py"),
                    str(job.folder),
                    name,
                ],
                cwd=self.folder,
                read_only=[] if job.survey else [self.probe],
                writable=[job.folder, self.migrated, *([self.probe] if job.survey else [])],
                env={"PYTHONHASHSEED": str(job.hash_seed)},
                timeout=LAST_RESORT_SECONDS,
                keep_writes=job.survey,
                on_base=job.on_base,
            )
            report = read_regular(job.folder, name, MOST_REPORT_BYTES) or b""
            for line in report.splitlines():
                try:
                    message = Message.model_validate_json(line)
                    yield numbers[message.session], message
                except (ValidationError, IndexError):
                    continue
            if done.ok or done.timed_out:
                return
            if not report and done.status == 1:
                yield from ((number, Message(session=0, problem=done.tail())) for number in numbers)
                return


def _loads_worth(trial: Trial) -> float:
    """Roughly how long a trial takes, where loading its session once more would take 1."""
    is_fresh = trial.mutant is not None and trial.mutant.at_import
    return 1 if is_fresh else min(1, 0.25 + trial.expected_seconds / 3)


def _lines_wanted(file: ChangedFile) -> list[int]:
    """The changed statements and their functions. A large suite runs millions of other lines."""
    spans = [body_lines(found.owner) if found.owner else found.lines for found in changed(file)]
    return sorted(set().union(*spans, *(found.runs_on for found in changed(file))))


def _encode(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()


def _describe(session: Session, survey: bool, wanted: Mapping[str, list[int]]) -> JsonValue:
    swapped = [t.mutant.path for t in session.trials if t.mutant and not t.mutant.at_import]
    watch = {**dict.fromkeys(swapped, frozenset[int]()), **session.watch}
    return {
        "survey": survey,
        "until": min(session.until.at, time.monotonic() + LAST_RESORT_SECONDS),
        "test_files": [*session.test_files],
        "overlay": {path: _encode(content) for path, content in session.overlay.items()},
        "watch": {path: [*sorted(lines)] for path, lines in watch.items()},
        "lines_wanted": {path: [*(wanted.get(path, ()) if watch[path] else ())] for path in watch},
        "count_lines": bool(watch and (swapped or any(trial.cover for trial in session.trials))),
        "timezone": session.conditions.timezone,
        "days_ahead": session.conditions.days_ahead,
        "on_base": session.on_base,
        "trials": [_describe_trial(trial) for trial in session.trials],
    }


def _describe_trial(trial: Trial) -> JsonValue:
    mutant = trial.mutant
    return {
        **vars(trial),
        "worth": _loads_worth(trial),
        "fresh": bool(mutant and mutant.at_import),
        "mutant": mutant
        and {
            "path": mutant.path,
            "line": mutant.line,
            "start": mutant.start,
            "end": mutant.end,
            "replacement": _encode(mutant.replacement),
            "reached_by": [*sorted(mutant.reached_by)],
        },
    }


def _report(session: Session, messages: Sequence[Message]) -> SessionReport:
    loaded = next((message for message in messages if message.load_errors is not None), None)
    trials = {
        m.trial: TrialReport(m.cases, m.problem, m.cut_short)
        for m in messages
        if m.trial is not None
    }
    problem = ""
    if session.test_files and not loaded and not trials:
        problems = (message.problem for message in messages if message.problem)
        problem = next(problems, "the test process ended without a report")
    return SessionReport(
        trials=tuple(trials.get(number, TrialReport()) for number in range(len(session.trials))),
        load_errors=(loaded and loaded.load_errors) or {},
        import_lines=loaded.import_lines if loaded else {},
        problem=problem,
        collected=loaded.collected if loaded else None,
        start_seconds=loaded.start_seconds if loaded else 0,
    )
