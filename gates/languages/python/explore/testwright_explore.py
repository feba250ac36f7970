"""Runs calls beside the repository's code: `testwright_explore.py REQUEST RESULTS`.

The first process imports none of that code. It forks once for each version of it, and that child
forks workers, so that a call that hangs or exits costs only itself.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import io
import json
import linecache
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

CPU_SECONDS = 3
WALL_SECONDS = 30
MOST_EVENTS = 200_000
MOST_LOST = 5
RESTED = b" "  # follows the last result of a worker that stopped of its own accord
FORBIDDEN = ("subprocess.", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill")
NETWORK = ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo")
WRITING = ("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.chmod", "os.chown", "os.truncate")
LINKING = ("os.link", "os.symlink", "shutil.rmtree")


class Unsuitable(BaseException):
    """The call does something that no short, self-contained test should."""


@cache
def real_path(name: str) -> str:
    return os.path.realpath(name)


class Tracer:
    """Follows the watched functions line by line, and counts the work done everywhere."""

    def __init__(self, watched: list[tuple[str, int, int]]) -> None:
        self.watched = watched
        # By a code object's identity, since its hash is slow. Holding it keeps that unique.
        self.known: dict[int, tuple[int, CodeType]] = {}
        self.callers: dict[int, int] = {}  # the first to call each watched function
        self.newly_met: list[int] = []
        self.cached: dict[int, set[tuple[int, int, int]]] = {}
        self.start()

    def start(self) -> None:
        self.arcs: set[tuple[int, int, int]] = set()
        self.events = 0

    def look_for_caches(self, run_again: Callable[[], object]) -> None:
        """A function that a second run skips is cached. From now on its caller stands for it."""
        first, met = self.arcs, self.newly_met
        self.newly_met = []
        run_again()
        for number in set(met) - {arc[0] for arc in self.arcs}:
            own = {arc for arc in first if arc[0] == number}
            self.cached.setdefault(self.callers[number], set()).update(own)

    def function_of(self, code: CodeType) -> int:
        name = real_path(code.co_filename)
        for number, (path, first, last) in enumerate(self.watched):
            if name == path and first <= code.co_firstlineno <= last:
                return number
        return -1

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        self.events += 1
        if self.events > MOST_EVENTS:
            raise Unsuitable
        key = id(frame.f_code)
        if key not in self.known:
            self.known[key] = self.function_of(frame.f_code), frame.f_code
        if key in self.cached:
            self.arcs |= self.cached[key]
        number = self.known[key][0]
        if number < 0:
            return None
        if number not in self.callers and frame.f_back:
            self.callers[number] = id(frame.f_back.f_code)
            self.newly_met.append(number)
        previous = 0

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            nonlocal previous
            if event == "line":
                self.events += 1
                if self.events > MOST_EVENTS:
                    raise Unsuitable
                self.arcs.add((number, previous, frame.f_lineno))
                previous = frame.f_lineno
            return on_line

        return on_line


class CallRunner:
    def __init__(self, request: dict[str, Any], views: Callable[[object], Any]) -> None:
        self.root = os.path.realpath(request["root"])
        self.preambles = request["preambles"]
        self.tracer = Tracer([(self.real(path), a, b) for path, a, b in request["watched"]])
        self.owners = set(request["owners"])
        self.views = views
        self.namespaces: dict[int, dict[str, Any]] = {}
        self.scratch = os.path.realpath(tempfile.mkdtemp())
        self.guarding = False

    def real(self, path: str) -> str:
        return os.path.realpath(Path(self.root, path))

    def guard(self, event: str, args: tuple[Any, ...]) -> None:
        """A varied literal can be a path or a command, and there may be no sandbox."""
        if not self.guarding:
            return
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in WRITING or event in LINKING:
            for path in args[: 2 if event in ("os.rename", "os.link") else 1]:
                if isinstance(path, (str, bytes, os.PathLike)):
                    real = os.path.realpath(os.fsdecode(path))
                    if real != os.devnull and not real.startswith(self.scratch):
                        raise Unsuitable
        elif event.startswith(FORBIDDEN) or event in NETWORK:
            raise Unsuitable

    def load(self, number: int) -> None:
        path, statements = self.preambles[number]
        folder = Path(self.root, path).parent
        package: list[str] = []
        while path and (folder / "__init__.py").exists():
            package.insert(0, folder.name)
            folder = folder.parent
        if path and str(folder) not in sys.path:
            sys.path.append(str(folder))
        namespace = {"__name__": "__main__", "__package__": ".".join(package)}
        namespace["__file__"] = self.real(path)
        for statement in statements:
            # On the base a name may not exist yet. That should fail only the calls that use it.
            with contextlib.suppress(Exception, SystemExit):
                exec(statement, namespace)
        self.namespaces[number] = namespace

    @contextlib.contextmanager
    def fixtures(self, code: str, namespace: dict[str, Any]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if "tmp_path" in code or "tmpdir" in code:
                namespace["tmp_path"] = Path(tempfile.mkdtemp())
            if "tmpdir" in code:
                namespace["tmpdir"] = importlib.import_module("py").path.local(tempfile.mkdtemp())
            if "monkeypatch" in code:
                patcher = importlib.import_module("pytest").MonkeyPatch
                namespace["monkeypatch"] = stack.enter_context(patcher.context())
            yield

    def run(self, preamble: int, setup: str, observed: str, cleanup: str) -> dict[str, Any]:
        result: dict[str, Any] = {}
        printed = io.StringIO()
        tracer = self.tracer

        def observe(expression: Callable[[], object]) -> None:
            earlier, tracer.arcs = tracer.arcs, set()
            result["noisy"] = bool(caught)
            del caught[:]
            start = len(printed.getvalue())
            try:
                value = expression()
                result["warnings"] = [[named(w.category), str(w.message)] for w in caught[:3]]
                result["printed"] = printed.getvalue()[start:][:1000]
                result["instances"] = self.instances({"@": value, **namespace}, preamble)
                result["views"] = self.views(value)
            except (Exception, SystemExit) as error:
                result["error"] = self.describe(error)
            finally:
                result["direct"] = sorted({(number, line) for number, _, line in tracer.arcs})
                tracer.arcs |= earlier

        namespace = dict(self.namespaces[preamble], __observe__=observe)
        random.seed(os.environ["PYTHONHASHSEED"])
        tracer.start()
        with contextlib.ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", ResourceWarning)
            stack.enter_context(contextlib.redirect_stdout(printed))
            stack.enter_context(self.fixtures(setup + observed, namespace))
            try:
                code = compile(f"{setup}__observe__(lambda: ({observed}))", "<call>", "exec")
                self.guarding = True
                sys.settrace(tracer.on_call)
                exec(code, namespace)
            except (Exception, SystemExit) as error:
                result = {"error": self.describe(error), "early": True}
            except BaseException:
                result = {}
            finally:
                sys.settrace(None)
                with contextlib.suppress(BaseException):
                    exec(cleanup, namespace)
                self.guarding = False
        if not result or self.scratch in str(result):
            return {}
        return dict(result, arcs=sorted(tracer.arcs), events=tracer.events)

    def instances(self, values: dict[str, Any], preamble: int) -> dict[str, str]:
        """For each class with a changed method, where the call holds an object of it."""
        return {
            kind.__name__: name
            for name, value in values.items()
            if name not in self.namespaces[preamble]
            for kind in type(value).__mro__
            if kind.__name__ in self.owners
        }

    def describe(self, error: BaseException) -> dict[str, Any]:
        trace, place, on_purpose = error.__traceback__, None, False
        while trace:
            name = real_path(trace.tb_frame.f_code.co_filename)
            if name.startswith(self.root + os.sep) and name.endswith(".py"):
                place = [os.path.relpath(name, self.root), trace.tb_lineno]
                line = linecache.getline(name, trace.tb_lineno)
                on_purpose = trace.tb_next is None and line.lstrip().startswith("raise")
            trace = trace.tb_next
        message = str(error)[:300].replace(self.root + os.sep, "")
        return {"kind": named(type(error)), "message": message, "at": place, "meant": on_purpose}


def named(kind: type) -> list[str]:
    """The outermost module that offers a class, and its name."""
    parts = kind.__module__.split(".")
    homes = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    offering = (h for h in homes if getattr(sys.modules.get(h), kind.__name__, None) is kind)
    return [next(offering, "__main__"), kind.__name__]


def refuse_to_sleep(seconds: float) -> None:
    if seconds > 0.01:
        raise Unsuitable


def in_child(work: Callable[[], None]) -> None:
    child = os.fork()
    if child == 0:
        try:
            work()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def limit_time(factor: int = 1) -> None:
    """Either signal ends the process, even inside a C function."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS * factor)
    signal.alarm(WALL_SECONDS * factor)


def plant(path: str, source: bytes) -> None:
    loader = importlib.machinery.SourceFileLoader
    original = loader.get_code

    def get_code(self: Any, fullname: str) -> Any:
        if os.path.realpath(self.path) == path:
            return compile(source, self.path, "exec", dont_inherit=True)
        return original(self, fullname)

    loader.get_code = get_code  # type: ignore[method-assign]


def run_version(runner: CallRunner, version: dict[str, Any], apart: bool, results: Path) -> None:
    if version["source"]:
        plant(runner.real(version["path"]), bytes.fromhex(version["source"]))
    calls = version["calls"]
    limit_time(10)
    for preamble in sorted({call[0] for call in calls}):
        runner.load(preamble)
    limit_time(0)

    def work(first: int) -> None:
        for call in calls[first : first + 1 if apart else None]:
            limit_time()
            result = runner.run(*call)
            if runner.tracer.newly_met and not apart:
                runner.tracer.look_for_caches(partial(runner.run, *call))
            out.write(json.dumps(result).encode() + b"\n")
        out.write(RESTED)

    done = lost = 0
    with results.open("ab", buffering=0) as out, results.open("rb") as written:
        while done < len(calls) and lost < MOST_LOST:
            in_child(partial(work, done))
            if not (lines := written.read()).endswith(RESTED):
                out.write(b"{}\n")
                lines, lost = lines + written.read(), lost + 1
            done += lines.count(b"\n")


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    results = Path(sys.argv[2])
    views = importlib.import_module("testwright_views").views
    sys.path[0] = request["instruments"]
    with contextlib.suppress(ImportError):
        importlib.import_module("time_machine").travel(request["now"], tick=False).start()
    sys.path[0] = str(Path.cwd())
    sys.argv[1:] = []
    sys.dont_write_bytecode = True
    time.sleep = refuse_to_sleep  # type: ignore[assignment]
    runner = CallRunner(request, views)
    tempfile.tempdir = runner.scratch
    sys.addaudithook(runner.guard)
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    for number, version in enumerate(request["versions"]):
        file = results / f"{number}.jsonl"
        in_child(partial(run_version, runner, version, request["apart"], file))


if __name__ == "__main__":
    main()
