"""Runs calls beside the repository's code: `testwright_explore.py REQUEST RESULTS`.

The first process imports none of that code. It forks once for each version of it, and that child
forks workers, so that a call that hangs or exits costs only itself.
"""

from __future__ import annotations

import contextlib
import importlib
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

from testwright_files import laid_over
from testwright_processes import Json, Send, supervise
from testwright_views import views

CPU_SECONDS = 3
WALL_SECONDS = 30
MOST_EVENTS = 200_000
MOST_LOST = 5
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
        # Keyed by a code object's id, as its hash is slow. Holding the object keeps the id unique.
        self.known: dict[int, tuple[int, CodeType]] = {}
        self.callers: dict[int, int] = {}  # the first to call each watched function
        self.newly_met: list[int] = []
        self.cached: dict[int, set[tuple[int, int, int]]] = {}
        self.test_lines: set[tuple[str, int]] = set()  # those of the test's own code that ran
        self.start()

    def start(self) -> None:
        self.arcs: set[tuple[int, int, int]] = set()
        self.events = 0

    def execute(self, text: str, name: str, namespace: Json, trace: Any) -> None:
        """Run a part of the code that the test would hold."""
        code = compile(text, f"<test {name}>", "exec")
        sys.settrace(trace)
        try:
            exec(code, namespace)
        finally:
            sys.settrace(None)

    def on_test_code(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            self.test_lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self.on_test_code if frame.f_code.co_filename.startswith("<test ") else None

    def look_for_caches(self, run_again: Callable[[], object]) -> None:
        """A function that a second run skips is cached, so its lines then count for its caller."""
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
            return self.on_test_code(frame, event, None)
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
    def __init__(self, request: Json) -> None:
        self.root = os.path.realpath(request["root"])
        self.preambles = request["preambles"]
        self.tracer = Tracer([(self.real(path), a, b) for path, a, b in request["watched"]])
        self.owners = set(request["owners"])
        self.namespaces: dict[int, Json] = {}
        self.lines_at_load: dict[int, set[tuple[str, int]]] = {}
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
        self.lines_at_load[number] = self.tracer.test_lines = set()
        for index, text in enumerate(statements):
            # On the base a name may not exist yet. That should fail only the calls that use it.
            with contextlib.suppress(Exception, SystemExit):
                if text.startswith(("import ", "from ")):
                    exec(text, namespace)
                else:
                    self.tracer.execute(text, str(index), namespace, self.tracer.on_test_code)
        self.namespaces[number] = namespace

    @contextlib.contextmanager
    def fixtures(self, code: str, namespace: Json) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if "tmp_path" in code or "tmpdir" in code:
                namespace["tmp_path"] = Path(tempfile.mkdtemp())
            if "tmpdir" in code:
                namespace["tmpdir"] = importlib.import_module("py").path.local(tempfile.mkdtemp())
            if "monkeypatch" in code:
                patcher = importlib.import_module("pytest").MonkeyPatch
                namespace["monkeypatch"] = stack.enter_context(patcher.context())
            yield

    def run(self, preamble: int, setup: str, observed: str, cleanup: str) -> Json:
        result: Json = {}
        printed = io.StringIO()
        tracer = self.tracer

        def observe(expression: Callable[[], object]) -> None:
            earlier, tracer.arcs = tracer.arcs, set()
            result["setup_warned"] = bool(caught)
            del caught[:]
            start = len(printed.getvalue())
            try:
                value = expression()
                result["warnings"] = [[named(w.category), str(w.message)] for w in caught[:3]]
                result["printed"] = printed.getvalue()[start:][:1000]
                result["instances"] = self.instances({"@": value, **namespace}, preamble)
                result["views"] = views(value)
            except (Exception, SystemExit) as error:
                result["error"] = self.describe(error)
            finally:
                result["direct"] = sorted({(number, line) for number, _, line in tracer.arcs})
                tracer.arcs |= earlier

        namespace = dict(self.namespaces[preamble], __observe__=observe)
        random.seed(os.environ["PYTHONHASHSEED"])
        tracer.start()
        tracer.test_lines = set(self.lines_at_load[preamble])
        with contextlib.ExitStack() as stack:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", ResourceWarning)
            stack.enter_context(contextlib.redirect_stdout(printed))
            stack.enter_context(self.fixtures(setup + observed, namespace))
            try:
                self.guarding = True
                text = f"{setup}__observe__(lambda: ({observed}))"
                tracer.execute(text, "call", namespace, tracer.on_call)
            except (Exception, SystemExit) as error:
                result = {"error": self.describe(error), "in_setup": True}
            except BaseException:
                result = {}
            finally:
                with contextlib.suppress(BaseException):
                    tracer.execute(cleanup, "cleanup", namespace, tracer.on_test_code)
                self.guarding = False
        if not result or self.scratch in str(result):
            return {}
        result["test_lines"] = sorted(tracer.test_lines)
        return dict(result, arcs=sorted(tracer.arcs), events=tracer.events)

    def instances(self, values: Json, preamble: int) -> dict[str, str]:
        """For each class with a changed method, where the call holds an object of it."""
        return {
            kind.__name__: name
            for name, value in values.items()
            if name not in self.namespaces[preamble]
            for kind in type(value).__mro__
            if kind.__name__ in self.owners
        }

    def describe(self, error: BaseException) -> Json:
        trace, at, deliberate = error.__traceback__, None, False
        while trace:
            name = real_path(trace.tb_frame.f_code.co_filename)
            if name.startswith(self.root + os.sep) and name.endswith(".py"):
                at = [os.path.relpath(name, self.root), trace.tb_lineno]
                line = linecache.getline(name, trace.tb_lineno)
                deliberate = trace.tb_next is None and line.lstrip().startswith("raise")
            trace = trace.tb_next
        message = str(error)[:300].replace(self.root + os.sep, "")
        return {"kind": named(type(error)), "message": message, "at": at, "deliberate": deliberate}


def named(kind: type) -> list[str]:
    """The outermost module that offers a class, and its name."""
    parts = kind.__module__.split(".")
    modules = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    offering = (h for h in modules if getattr(sys.modules.get(h), kind.__name__, None) is kind)
    return [next(offering, "__main__"), kind.__name__]


def refuse_to_sleep(seconds: float) -> None:
    if seconds > 0.01:
        raise Unsuitable


def limit_time(factor: int = 1) -> None:
    """Either signal ends the process, even inside a C function."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS * factor)
    signal.alarm(WALL_SECONDS * factor)


def run_version(runner: CallRunner, waiting: list[Any], isolated: bool, report: Send) -> None:
    limit_time(10)
    for preamble in sorted({call[0] for call in waiting}):
        runner.load(preamble)
    limit_time(0)

    def work(send: Send) -> None:
        for call in waiting[: 1 if isolated else None]:
            limit_time()
            result = runner.run(*call)
            if runner.tracer.newly_met and not isolated:
                runner.tracer.look_for_caches(partial(runner.run, *call))
            send(result)

    def finish_call(result: Json) -> None:
        del waiting[:1]
        report(result)

    lost = 0
    while waiting and lost < MOST_LOST:
        if supervise(work, finish_call, WALL_SECONDS).reason:
            finish_call({})
            lost += 1


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    results = sys.argv[2]
    sys.path[0] = request["instruments"]
    with contextlib.suppress(ImportError):
        importlib.import_module("time_machine").travel(request["now"], tick=False).start()
    sys.path[0] = str(Path.cwd())
    sys.argv[1:] = []
    sys.dont_write_bytecode = True
    time.sleep = refuse_to_sleep  # type: ignore[assignment]
    runner = CallRunner(request)
    tempfile.tempdir = runner.scratch
    sys.addaudithook(runner.guard)
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    for number, version in enumerate(request["versions"]):
        work = partial(run_version, runner, version["calls"], request["isolated"])
        file = Path(results, f"{number}.jsonl")
        with laid_over(Path(runner.root), version["planted"]), file.open("w", buffering=1) as out:
            supervise(work, lambda result: print(json.dumps(result), file=out), 10 * WALL_SECONDS)


if __name__ == "__main__":
    main()
