"""Watches a test for the lines it runs, the processes it starts, randomness and source reading."""

from __future__ import annotations

import os
import random
import sys
import tempfile
import zlib
from pathlib import Path
from types import FrameType
from typing import Any

import testwright_internals as internals
from testwright_files import OUR_TEMP
from testwright_repo import RepoFiles

SMALLEST_ID_BYTES = 8
SPAWNING = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.exec"])
# These read source to show it or to load it, not to assert on it.
INNOCENT_READERS = (
    *("runpy", "shutil", "doctest", "warnings", "traceback", "logging"),
    *("hypothesis", "coverage", "testwright_", *internals.PRIVATE_SOURCE_READERS),
)


class LineCounter:
    """coverage.py's tracer, read directly: saving to its database after each test is too slow."""

    def __init__(self, repo: RepoFiles, wanted: dict[str, list[int]]) -> None:
        import coverage

        self.repo = repo
        self.wanted = {path: set(lines) for path, lines in wanted.items()}
        self.log = Path(tempfile.gettempdir(), OUR_TEMP, "subprocesses")
        paths = list(wanted)
        patterns = ["".join("?" if c in "[]*" else c for c in str(repo.root / p)) for p in paths]
        self.coverage: Any = coverage.Coverage(data_file=None, config_file=False, include=patterns)
        self.coverage.set_option("run:disable_warnings", ["trace-changed", "already-imported"])
        # The sys.monitoring core reports a line once per process, and we ask once per test.
        self.coverage.set_option("run:core", "ctrace")
        self.running = False

    def start(self) -> None:
        if self.running and sys.gettrace() is None:
            self.stop()  # a test switched tracing off
        if not self.running:
            self.coverage.start()
            self.running = True

    def stop(self) -> None:
        self.coverage.stop()
        self.running = False

    def follow_subprocesses(self) -> None:
        self.log.write_bytes(b"")
        hook = str(Path(__file__).with_name("subprocesses"))
        files = (str(self.repo.root / path) for path in self.wanted)
        os.environ["TESTWRIGHT_TRACE"] = "\n".join([str(self.log), *files])
        others = os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join([hook, others] if others else [hook])

    def take_from_subprocesses(self) -> int:
        """Adds their lines to ours, and returns how many of them reported."""
        reported = os.fsdecode(self.log.read_bytes()).splitlines()
        self.log.write_bytes(b"")
        for line, _, name in (entry.partition(" ") for entry in reported):
            if line.isdigit():
                internals.traced_lines(self.coverage).setdefault(name, set()).add(int(line))
        return reported.count("started")

    def take(self) -> dict[str, list[int]]:
        """Returns and forgets the wanted lines that ran, or a file's first if none of them did."""
        taken = {}
        for name, lines in list(internals.traced_lines(self.coverage).items()):
            if lines and (path := self.repo.relative(name)):
                wanted = self.wanted.get(path)
                taken[path] = sorted((lines & wanted or {min(lines)}) if wanted else lines)
                lines.clear()
        return taken


def _caller() -> str:
    return str(internals.frame_at_depth(2).f_globals.get("__name__"))


class AuditListener:
    def __init__(self, repo: RepoFiles) -> None:
        self.repo = repo
        self.spawned = 0
        self.reads_source = False
        self._data = {path.rpartition("/")[2] for path in repo.changed if not path.endswith(".py")}
        self._opened: set[str] = set()
        sys.addaudithook(self._on_event)

    def take_opened(self) -> set[str]:
        opened, self._opened = self._opened, set()
        return opened

    def _open_data(self, name: str, frame: FrameType) -> None:
        if (path := self.repo.relative(name)) and path in self.repo.changed:
            self._opened.add(path)
            while frame.f_back and str(frame.f_globals.get("__name__")).startswith("pathlib"):
                frame = frame.f_back
            self.reads_source |= self.repo.is_test(frame.f_code.co_filename)

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event in SPAWNING:
            # subprocess may go on to call posix_spawn, for the same process.
            self.spawned += event != "os.posix_spawn" or "subprocess" not in _caller()
        elif event == "open" and isinstance(args[0], (str, os.PathLike)):
            name = os.fspath(args[0])
            if isinstance(name, str) and name.endswith(".py"):
                self._read(os.path.realpath(name), internals.frame_at_depth(1), through=None)
            elif isinstance(name, str) and name.rpartition("/")[2] in self._data:
                self._open_data(os.path.realpath(name), internals.frame_at_depth(1))
        elif event == "object.__getattr__" and args[1] == "__code__":
            self._read_code(args[0], internals.frame_at_depth(1))

    def _read_code(self, function: Any, frame: FrameType) -> None:
        name = getattr(function, "__globals__", {}).get("__file__")
        if name:
            self._read(name, frame, through="dis")

    def _read(self, name: str, frame: FrameType | None, through: str | None) -> None:
        if self.repo.relative(name) not in self.repo.changed:
            return
        while frame and not self.repo.is_source(frame.f_code.co_filename):
            if self.repo.is_test(frame.f_code.co_filename):
                self.reads_source = True
                return
            module = str(frame.f_globals.get("__name__"))
            stacks = module == "inspect" and frame.f_code.co_name == "getframeinfo"
            if stacks or module.startswith(INNOCENT_READERS) or through not in (None, module):
                return
            frame = frame.f_back


def _names_a_file() -> bool:
    """Whether a draw is only for the name of a temporary file."""
    caller = internals.frame_at_depth(2)
    return "tempfile" in {f.f_globals.get("__name__") for f in (caller, caller.f_back or caller)}


class SeededRandomness:
    """Makes unseeded randomness depend on the trial's seed alone, and notices when it is used."""

    def __init__(self, seed: int, repo: RepoFiles) -> None:
        self.repo = repo
        self.seed = seed
        self.entropy = random.Random(seed)
        self.drawn = self.drew_ids = False
        real_seed, real_urandom = random.Random.seed, os.urandom

        def seeded(generator: random.Random, a: Any = None, *args: Any, **kwargs: Any) -> None:
            if a is None and not _names_a_file():
                self.drawn = True
                a = self.entropy.getrandbits(64)
            real_seed(generator, a, *args, **kwargs)

        def urandom(size: int) -> bytes:
            # The bytes stay random, since repeated ids could collide in a lasting database.
            if not _names_a_file():
                is_choice = size < SMALLEST_ID_BYTES and self._is_asked_by_the_project()
                self.drawn |= is_choice
                self.drew_ids |= not is_choice
            return real_urandom(size)

        random.Random.seed = seeded  # type: ignore[method-assign,assignment]
        os.urandom = urandom
        internals.replace_system_randomness(urandom)

    def _is_asked_by_the_project(self) -> bool:
        """A library that draws from the system bit by bit is making a salt or a token."""
        frame: FrameType | None = internals.frame_at_depth(2)
        while frame and frame.f_globals.get("__name__") in ("random", "secrets"):
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else ""
        return self.repo.is_source(file) or self.repo.is_test(file)

    def reset(self, case: str) -> None:
        """Each case has its own seed, since tests often draw names that must be unique."""
        seed = zlib.crc32(f"{self.seed} {case}".encode(errors="replace"))
        random.seed(seed)
        self.entropy.seed(seed + 1)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed(seed)
        self.drawn, self.drew_ids, self.state = False, False, self._state()

    @staticmethod
    def _state() -> object:
        numpy_random = sys.modules.get("numpy.random")
        return random.getstate(), numpy_random and repr(numpy_random.get_state()[2:])

    @property
    def used(self) -> bool:
        return self.drawn or self._state() != self.state
