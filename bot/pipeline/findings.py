"""A package's findings over the life of a pull request: earlier ones, answers, and new ones."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bot.generate.answers import wording
from bot.generate.contract import Generation, reproduction_of
from bot.pipeline.additions import patch_of
from bot.pipeline.pool import Pool
from bot.values.proposal import Candidate
from bot.values.results import FINDINGS, MOST_FINDINGS, RunWarning
from gates.baseline.package import InstalledPackage
from gates.errors import DeadlineError
from gates.findings.fixes import TriedFix, edits_in, try_fix
from gates.findings.pinning import pinning
from gates.findings.places import moved
from gates.findings.versions import Ending, Versions, complaint, ending
from gates.judge.verdicts import OnBase, Verdict
from gates.values import TestFile

_NO_TIME = "There was no time to run every finding's tests, so some may be out of date."


@dataclass(frozen=True)
class EarlierFindings:
    """As they stand on this head."""

    reported: tuple[RunWarning, ...] = ()  # open, confirmed or fixed
    intended: tuple[RunWarning, ...] = ()
    tests: tuple[Candidate, ...] = ()  # that the answers ask for

    @property
    def raised(self) -> tuple[RunWarning, ...]:
        """Those that must not be raised again."""
        return (*self.intended, *(each for each in self.reported if each.state != "fixed"))


def recall(pool: Pool, *, is_same_change: bool) -> EarlierFindings:
    request, package = pool.context.request, pool.measured.package
    answers = [answer for answer in request.answers if _is_in(package, answer.finding)]
    intended = tuple(answer.finding for answer in answers if answer.verdict == "intended")
    bugs = [_with(a.finding, state="confirmed") for a in answers if a.verdict == "bug"]
    answered = {_name(answer.finding) for answer in answers}
    unanswered = [
        each
        for each in (request.earlier_result.warnings if request.earlier_result else ())
        if each.kind in FINDINGS and _is_in(package, each) and _name(each) not in answered
        if is_same_change or (each.reproduction_path and each.state != "fixed")
    ]
    bugs, unanswered = _run_again(pool, bugs), _run_again(pool, unanswered)
    tests = [each.pin for each in intended if each.pin]
    tests += (_as_candidate(package, each) for each in bugs if each.state == "fixed")
    new_tests = tuple(test for test in tests if not _is_committed(package, test))
    return EarlierFindings((*bugs, *unanswered), intended, new_tests)


def settle(pool: Pool, earlier: EarlierFindings, generation: Generation, room: int) -> Generation:
    """With each finding's fix as a diff, and no test on offer that would pin its result.

    `room` is how many more open findings the review may show.
    """
    raised = set(map(_name, earlier.raised))
    new = [w for w in generation.warnings if w.kind in FINDINGS and _name(w) not in raised]
    names = set(map(_name, new))
    findings, withheld = [], dict(generation.withheld)
    for finding in (*(each for each in earlier.reported if _name(each) not in names), *new):
        if finding.state != "fixed" and finding.reproduction_path:
            fix, pins = _fix_and_pins(pool, finding, generation, is_new=finding in new)
            finding = _with(finding, fix=_as_diff(pool.measured.package, fix))
            place = f"{finding.path}:{finding.line}"
            reason = f"It would pin the behaviour that is asked about at `{place}`."
            withheld = {test.id: reason for test in pins} | withheld
        room -= finding.state == "open"
        if finding.state != "open" or room >= 0:
            findings.append(finding)
    others = (warning for warning in generation.warnings if warning.kind not in FINDINGS)
    return replace(generation, warnings=(*findings, *others), withheld=withheld)


def open_among(warnings: Sequence[RunWarning]) -> int:
    return min(MOST_FINDINGS, sum(w.kind in FINDINGS and w.state == "open" for w in warnings))


def _fix_and_pins(
    pool: Pool, finding: RunWarning, generation: Generation, *, is_new: bool
) -> tuple[TriedFix | None, Sequence[Verdict]]:
    versions, reproduction = _versions(pool), reproduction_of(finding)
    fix = generation.fixes.get(finding.fingerprint) if is_new else None
    offered = {test.fingerprint for test in pool.context.request.earlier if not is_new}

    def is_decided(test: Verdict) -> bool:
        """A keyless test is shown with its own before and after, and the reader decides."""
        was_decided = test.fingerprint in offered or test.id in generation.pins
        is_asked_for = test.fingerprint in pool.measured.asked_for
        return is_asked_for or (was_decided and finding.state == "open")

    accepted = pool.accepted()
    undecided = {
        file: own
        for file, tests in accepted.items()
        if (own := [t for t in tests if not is_decided(t)])
    }
    try:
        if finding.fix and not is_new:
            fix = try_fix(versions, edits_in(finding.fix), reproduction, accepted)
        if fix and not fix.problem and not any(map(is_decided, fix.breaks)):
            return fix, fix.breaks
        return None, pinning(
            versions, reproduction, (finding.path or "", finding.line or 0), undecided
        )
    except DeadlineError:
        pool.cuts.append(_NO_TIME)
        return None, [t for own in undecided.values() for t in own if t.on_base is OnBase.FAILS]


def _run_again(pool: Pool, findings: Sequence[RunWarning]) -> list[RunWarning]:
    package = pool.measured.package
    unrunnable = [each for each in findings if not each.reproduction_path]
    runnable = [_on_this_head(package, each) for each in findings if each.reproduction_path]
    try:
        return [*_with_states(_versions(pool), runnable), *unrunnable]
    except DeadlineError:
        pool.cuts.append(_NO_TIME)
        return [*runnable, *unrunnable]


def _with_states(versions: Versions, findings: Sequence[RunWarning]) -> Iterator[RunWarning]:
    sessions = []
    for each in findings:
        pin = each.pin and TestFile(path=each.reproduction_path, content=each.pin.source.encode())
        sessions += [versions.on_head(file) for file in (reproduction_of(each), pin) if file]
    reports = iter(versions.run(sessions))
    for each in findings:
        report, of_pin = next(reports), next(reports) if each.pin else None
        if ending(report) is Ending.PASSES:
            yield _with(each, state="fixed", fix="")
        elif ending(report) is Ending.DOES_NOT_RUN:
            # Only a maintainer's word keeps a finding that can no longer be shown.
            yield from [_with(each, fix="")] if each.state == "confirmed" else ()
        elif of_pin and ending(of_pin) is Ending.FAILS:
            now = complaint(report).partition("\n")[0]
            text = f"Its result has changed again, and the reproduction fails: {wording.code(now)}."
            yield _with(each, text=text, after=now, pin=None)
        else:
            yield _with(each, state="open") if each.state == "fixed" else each


def _on_this_head(package: InstalledPackage, finding: RunWarning) -> RunWarning:
    _, line = moved(package, finding.fingerprint, finding.path or "", finding.line or 0)
    path = finding.reproduction_path
    if path in package.workspace.tracked:
        path = package.writer.new_path(_as_candidate(package, finding).target)
    return _with(finding, line=line, reproduction_path=path)


def _as_candidate(package: InstalledPackage, finding: RunWarning) -> Candidate:
    """About a source whose tests go in the folder that its imports were written for."""
    folder = posixpath.dirname(finding.reproduction_path)
    sources = sorted((file.path for file in package.sources), key=lambda path: path != finding.path)
    fitting = (p for p in sources if posixpath.dirname(package.writer.new_path(p)) == folder)
    return Candidate(target=next(fitting, sources[0]), source=finding.reproduction)


def _is_committed(package: InstalledPackage, test: Candidate) -> bool:
    def shapes(path: str, content: bytes) -> dict[str, str]:
        found = package.syntax.inspect(TestFile(path=path, content=content)).tests
        return {shape.fingerprint: shape.name.rpartition("::")[2] for shape in found}

    wanted = shapes(package.writer.new_path(test.target), test.source.encode())
    files = ((path, package.workspace.read(path) or b"") for path in package.toolchain.test_files())
    return any(
        wanted.keys() <= shapes(path, content).keys()
        for path, content in files
        if all(name.encode() in content for name in wanted.values())
    )


def _as_diff(package: InstalledPackage, fix: TriedFix | None) -> str:
    files = (TestFile(path=path, content=new) for path, new in (fix.files if fix else {}).items())
    return patch_of([(package.workspace.read(file.path), file) for file in files]).decode()


def _is_in(package: InstalledPackage, finding: RunWarning) -> bool:
    path = finding.path or ""
    is_ours = package.syntax.role(path) is not None
    return path in package.statements or (
        is_ours and package.language.package_of(package.workspace, path) == package.folder
    )


def _versions(pool: Pool) -> Versions:
    return Versions(pool.measured, pool.schedule.for_gates)


def _name(finding: RunWarning) -> str:
    """A finding that an older release stored has no fingerprint."""
    return finding.fingerprint or finding.text


def _with(finding: RunWarning, **fields: object) -> RunWarning:
    return finding.model_copy(update=fields)
