"""Runs test files with the project's own command, and reads each test's result from its report."""

import posixpath
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from gates.contract.trials import CaseResult, Session, SessionReport, Status, TrialReport
from gates.languages.python.environment import Environment
from gates.languages.python.project.files import join
from gates.languages.python.project.modules import module_name
from gates.languages.python.project.own_command import Framework, uses_pytest
from gates.sandbox.output import read_regular, temporary_folder

_SECONDS = 600
_MOST_BYTES = 64_000_000
_LONGEST_MESSAGE = 700
# The streams are kept apart, since a buffered one would cut into the other's lines.
_LOGGED = 'cd "$1" && shift && exec "$@" > "$0/out" 2> "$0/err"'
_NO_PYTEST = "raise ModuleNotFoundError(\"No module named 'pytest'\", name='pytest')\n"
# A test that is made with `setattr` can have any name.
_TEST = r"(?P<name>\w[^\s()]*) \((?P<place>\w+\.[^\s()]+)\)"
_STARTED = re.compile(rf"(?m)(?:^|\.\.\. ){_TEST}")
_FAULT = re.compile(rf"(?P<kind>FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}")


def run_as_configured(environment: Environment, session: Session) -> SessionReport:
    cases: list[CaseResult] = []
    errors, cut_short, seconds_of_tests = dict[str, str](), False, 0.0
    files, started = session.test_files, time.monotonic()
    # unittest's discovery takes one pattern at a time.
    is_unittest = environment.own_command.framework is Framework.UNITTEST
    for group in [(path,) for path in files] if is_unittest else [files]:
        found, output, timed_out = _run(environment, session, group)
        cases += found
        counted = re.findall(r"(?m)^Ran \d+ tests? in ([\d.]+)s", output)
        seconds_of_tests += sum(map(float, counted[-1:])) or sum(case.seconds for case in found)
        cut_short |= timed_out
        silent = [path for path in group if not any(c.id.startswith(f"{path}::") for c in found)]
        errors |= dict.fromkeys(silent, "it ran out of time" if timed_out else output[-3000:])
    start = time.monotonic() - started - seconds_of_tests
    trial = TrialReport(tuple(cases), cut_short=cut_short)
    return SessionReport((trial,), errors, start_seconds=start)


def _run(
    environment: Environment, session: Session, files: Sequence[str]
) -> tuple[list[CaseResult], str, bool]:
    own, workspace = environment.own_command, environment.project.workspace
    with temporary_folder(workspace.scratch) as folder:
        variables = {"PYTHONHASHSEED": "0"}  # Stable tries the others.
        if own.framework is not Framework.PYTEST and not uses_pytest(workspace):
            # We installed it for our own runs, and the project's CI has none.
            (folder / "pytest.py").write_text(_NO_PYTEST)
            paths = (str(folder), environment.env.get("PYTHONPATH"))
            variables["PYTHONPATH"] = ":".join(filter(None, paths))
        argv = [str(environment.python), *own.start, *_arguments(environment, files, folder)]
        place = posixpath.relpath(own.folder, environment.package)
        done = environment.run(
            ["/bin/sh", "-c", _LOGGED, str(folder), f"./{place}", *argv],
            overlay=session.overlay,
            writable=[folder],
            env=variables,
            timeout=min(
                session.trials[0].budget_seconds or _SECONDS, session.until.seconds_left + 1
            ),
        )
        *streams, report = (
            read_regular(folder, n, _MOST_BYTES) or b"" for n in ("out", "err", "report")
        )
    output = b"\n".join(streams)
    text = re.sub(r"\x1b\[[\d;]*m", "", output.decode(errors="replace")).strip() or done.tail()
    results = _junit(report) if own.framework is Framework.PYTEST else _unittest(text)
    cases = [
        CaseResult(test, status, message[:_LONGEST_MESSAGE], seconds)
        for dotted, status, message, seconds in results
        if (test := _id_of(dotted, files))
    ]
    return cases, text, done.timed_out


def _arguments(environment: Environment, files: Sequence[str], folder: Path) -> list[str]:
    own, project = environment.own_command, environment.project
    paths = [posixpath.relpath(path, own.folder) for path in files]
    if own.framework is Framework.PYTEST:
        given = [*environment.pytest_args, *project.options.test_args]
        given += ["--maxfail=0", "--continue-on-collection-errors"]
        return [*given, f"--junitxml={folder}/report", *(f"./{p}" for p in paths)]
    if own.framework is Framework.DJANGO:
        roots = [own.folder, *environment.source_roots]
        return [*own.options, "--noinput", "-v2", *(module_name(path, roots) for path in files)]
    within, name = posixpath.split(paths[0])
    in_package = join(own.folder, within, "__init__.py") in project.workspace.tracked
    if in_package and not own.options:
        return ["-v", paths[0]]
    return ["discover", "-v", *(own.options or ("-s", within or ".")), "-p", name]


def _junit(report: bytes) -> Iterator[tuple[list[str], Status, str, float]]:
    with suppress(ElementTree.ParseError, ValueError):
        for case in ElementTree.fromstring(report).iter("testcase"):
            dotted = [*case.get("classname", "").split("."), case.get("name", "").partition("[")[0]]
            kinds = {"failure": Status.FAILED, "error": Status.CRASHED, "skipped": Status.SKIPPED}
            ending = next((part for part in case if part.tag in kinds), None)
            seconds = float(case.get("time") or 0)
            if ending is None:
                yield dotted, Status.PASSED, "", seconds
            else:
                yield dotted, kinds[ending.tag], ending.get("message", ""), seconds


def _unittest(output: str) -> Iterator[tuple[list[str], Status, str, float]]:
    """A test passed if it was started, the run ended with its count, and no fault names it."""
    if not re.search(r"(?m)^Ran \d+ tests? in ", output):
        return
    progress, *faults = output.split("\n" + "=" * 70 + "\n")
    results: dict[tuple[str, ...], tuple[Status, str]] = {}
    started = list(_STARTED.finditer(progress))
    for found, following in zip(started, [*started[1:], None], strict=False):
        said = progress[found.end() : following.start() if following else None]
        left_out = re.search(
            r"(?m)(^|\.\.\. )(skipped ['\"]|expected failure|unexpected succ)", said
        )
        results[_dotted(found)] = (
            (Status.SKIPPED, "it is skipped") if left_out else (Status.PASSED, "")
        )
    for fault in faults:
        if named := _FAULT.match(fault):
            error = re.search(r"(?m)^(?!Traceback)\w[\w.]*(: .*)?$", fault.partition("-" * 70)[2])
            status = Status.CRASHED if named["kind"] == "ERROR" else Status.FAILED
            results[_dotted(named)] = status, error[0] if error else named["kind"]
    yield from (([*dotted], *result, 0) for dotted, result in results.items())


def _dotted(found: re.Match[str]) -> tuple[str, ...]:
    """Since Python 3.11, the place ends with the test's own name."""
    return (*found["place"].removesuffix(f".{found['name']}").split("."), found["name"])


def _id_of(dotted: list[str], files: Sequence[str]) -> str:
    """A runner names a file from a root of its own, so the longest shared ending decides."""
    matches = [
        (len(parts) - start, f"{path}::{'::'.join(dotted[len(parts) - start :])}")
        for path in files
        for parts in [re.split(r"[/.]", path.removesuffix(".py").removesuffix("/__init__"))]
        for start in range(len(parts))
        if dotted[: len(parts) - start] == parts[start:] and len(dotted) > len(parts) - start
    ]
    return max(matches, default=(0, ""))[1]
