"""The gates alone, on tests that anyone wrote."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from bot.pipeline.entries import entry_of, notice
from bot.pipeline.run import Conclusion, Run
from bot.values.request import Request, Resources
from bot.values.results import Outcome, RunResult, TestEntry
from gates.baseline.package import InstalledPackage
from gates.baseline.scope import ChangedPackage
from gates.errors import UsageError
from gates.judge.verdicts import Gate
from gates.languages.registry import classify
from gates.values import TestFile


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


def _share_for(run: Run, path: Path) -> ChangedPackage | None:
    inside = _within(run, path)
    language, _ = classify(inside or path.name) or (None, None)
    packages = [changed for changed in run.scope.packages if changed.language is language]
    package = language.package_of(run.workspace, inside) if language and inside else None
    return next(
        (changed for changed in packages if changed.folder == package),
        packages[0] if packages else None,
    )


def _place(run: Run, package: InstalledPackage, path: Path) -> str:
    folder = PurePosixPath(package.writer.new_path(package.sources[0].path)).parent
    return _within(run, path) or str(folder / path.name)


def _gate(given: dict[Path, bytes], run: Run) -> Conclusion:
    packages = {path: _share_for(run, path) for path in given}
    for changed in run.scope.packages:
        if paths := [path for path in given if packages[path] is changed]:
            package = run.set_up(changed)
            files = [
                TestFile(path=_place(run, package, path), content=given[path]) for path in paths
            ]
            measured = run.measure(package, without=[file.path for file in files])
            with run.recorder.step("gates"):
                run.progress("Putting the tests through the gates")
                judgement = run.judge(measured, files)
            run.tests += map(entry_of, judgement.verdicts)
            run.caught.update(m for verdict in judgement.verdicts for m in verdict.catches)
            run.warnings += (
                notice(f"`{c.tool}`: {c.message}", c.path, c.line) for c in judgement.complaints
            )
    for path in (path for path, changed in packages.items() if changed is None):
        reason = (
            "The change has no code that this file could test. Check --base and the file's type."
        )
        name = _within(run, path) or path.name
        run.tests.append(
            TestEntry(file=name, name="", accepted=False, gate=Gate.RELEVANT, reason=reason)
        )
    if not run.scope.packages:
        return run.nothing_to_do()
    run.require_a_verdict()
    accepted = sum(test.accepted for test in run.tests)
    reason = f"{accepted} of {len(run.tests)} tests passed every gate."
    if accepted:
        return Outcome.PROPOSED, reason
    if run.benches and all(measured.baseline.guards_everything for measured in run.benches):
        return Outcome.ALREADY_TESTED, f"{reason} The other tests already catch every planted bug."
    return Outcome.ALL_REJECTED, reason
