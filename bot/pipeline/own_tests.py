"""The gates alone, on tests that anyone wrote."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from bot.pipeline.evidence import entry_of, notice
from bot.pipeline.run import Conclusion, Run
from bot.request import Request, Resources
from bot.results import Outcome, RunResult, TestEntry
from gates.errors import UsageError
from gates.languages.registry import classify
from gates.scope import Share
from gates.subject import Subject
from gates.verdicts import Gate, TestFile


def gate(request: Request, files: Sequence[Path], resources: Resources) -> RunResult:
    """Raises UsageError for a file that cannot be read."""
    given = {path: _read(path) for path in dict.fromkeys(path.resolve() for path in files)}
    outside = [path.name for path in given if not path.is_relative_to(request.repo)]
    if twice := next((name for name in outside if outside.count(name) > 1), None):
        raise UsageError(f"Two files outside the repository are named {twice}. Rename one.")
    return Run(request, resources).carry_out(partial(_gate, given))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Name a test file.") from None


def _within(run: Run, path: Path) -> str | None:
    repo = run.request.repo
    return path.relative_to(repo).as_posix() if path.is_relative_to(repo) else None


def _share_for(run: Run, path: Path) -> Share | None:
    inside = _within(run, path)
    language, _ = classify(inside or path.name) or (None, None)
    shares = [share for share in run.scope.shares if share.language is language]
    package = language.package_of(run.workspace, inside) if language and inside else None
    return next(
        (share for share in shares if share.package == package), shares[0] if shares else None
    )


def _place(run: Run, subject: Subject, path: Path) -> str:
    folder = PurePosixPath(subject.writer.new_path(subject.sources[0].path)).parent
    return _within(run, path) or str(folder / path.name)


def _gate(given: dict[Path, bytes], run: Run) -> Conclusion:
    shares = {path: _share_for(run, path) for path in given}
    for share in run.scope.shares:
        if paths := [path for path in given if shares[path] is share]:
            subject = run.set_up(share)
            files = [
                TestFile(path=_place(run, subject, path), content=given[path]) for path in paths
            ]
            bench = run.measure(subject, without=[file.path for file in files])
            with run.recorder.step("gates"):
                run.progress("Putting the tests through the gates")
                judgement = run.judge(bench, files)
            run.tests += map(entry_of, judgement.verdicts)
            run.caught.update(m for verdict in judgement.verdicts for m in verdict.catches)
            run.warnings += (
                notice(f"`{c.tool}`: {c.message}", c.path, c.line) for c in judgement.complaints
            )
    for path in (path for path, share in shares.items() if share is None):
        reason = (
            "The change has no code that this file could test. Check --base and the file's type."
        )
        name = _within(run, path) or path.name
        run.tests.append(
            TestEntry(file=name, name="", accepted=False, gate=Gate.RELEVANT, reason=reason)
        )
    if not run.scope.shares:
        return run.nothing_to_do()
    run.require_a_verdict()
    accepted = sum(test.accepted for test in run.tests)
    reason = f"{accepted} of {len(run.tests)} tests passed every gate."
    if accepted:
        return Outcome.PROPOSED, reason
    if run.benches and all(bench.baseline.guards_everything for bench in run.benches):
        return Outcome.ALREADY_TESTED, f"{reason} The other tests already catch every planted bug."
    return Outcome.ALL_REJECTED, reason
