"""Scores three sets of tests for one change against the same held-out bugs, in the sandbox."""

import hashlib
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import make_case
from benchmarks.corpus import CASES, plain_prompt
from benchmarks.plain import read_case
from benchmarks.quality_bugs import held_out_bugs, meaning
from bot.pipeline.preparing import install
from bot.settings import Settings
from bot.values.results import FINDINGS, RunResult, RunWarning
from gates.baseline.package import InstalledPackage
from gates.baseline.planting import fate_of, may_notice, mutant_trial
from gates.contract.mutants import Fate, Mutant
from gates.contract.trials import (
    CaseResult,
    Conditions,
    Session,
    SessionReport,
    Status,
    Trial,
    file_of,
    id_of_test,
)
from gates.repo.git import git, git_text
from gates.values import Frozen, Overlay, TestFile

MOST_BUGS = 100
# None of these is among the conditions of the Stable gate.
OTHER_CONDITIONS = (
    Conditions(hash_seed=9001, timezone="America/St_Johns"),
    Conditions(hash_seed=9002, timezone="Asia/Kathmandu", days_ahead=411.3),
    Conditions(hash_seed=9003),
)
# Where each regression was put right, in the release that the case names as `fixed_in`.
REGRESSED = {
    "humanize-f-strings": "src/humanize/filesize.py",
    "sqlparse-begin-blocks": "sqlparse/engine/statement_splitter.py",
}


class Entry(Frozen):
    """How one set of tests did."""

    digest: str = ""
    caught: frozenset[str] = frozenset()
    lines: int = 0
    fails_on_base: bool = False
    red: int = 0
    skipped: int = 0
    flaky: int = 0


class Score(Frozen):
    planted: int
    missed: dict[str, str]  # by the existing tests: id to description
    also_ours: frozenset[str]  # of all planted, those that the product can plant too
    entries: dict[str, Entry] = {}
    run_id: str = ""
    reproduced: tuple[bool, ...] = ()  # for each finding
    pinned: tuple[str, ...] = ()  # offered tests that fail once the regression is put right

    @property
    def unseen(self) -> set[str]:
        return self.missed.keys() - self.also_ours


def findings_in(result: RunResult) -> list[RunWarning]:
    return [warning for warning in result.warnings if warning.kind in FINDINGS]


def score(
    name: str, repo: Path, settings: Settings, result: RunResult | None, earlier: Score | None
) -> Score:
    """What `earlier` holds for the same bugs and the same tests is not run again."""
    with read_case(repo, settings, head="change") as (context, scoped):
        (package,) = install(context, scoped).packages
        return _Scorer(name, repo, package).score(result, earlier)


class _Scorer:
    def __init__(self, name: str, repo: Path, package: InstalledPackage) -> None:
        self._name, self._repo, self._package = name, repo, package

    def score(self, result: RunResult | None, earlier: Score | None) -> Score:
        bugs = [] if self._name in REGRESSED else self._plant()
        score = earlier or self._against_the_suite(bugs)
        missed = [bug for bug in bugs if bug.id in score.missed]
        entries = dict(score.entries)
        for contender, (files, lines) in self._contenders(result).items():
            digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()
            if contender not in entries or entries[contender].digest != digest:
                entry = self._enter(files, missed, repeats=contender == "testwright")
                entries[contender] = entry.model_copy(update={"digest": digest, "lines": lines})
        update: dict[str, object] = {"entries": entries, "run_id": ""}
        if result:
            update["run_id"] = result.run_id
            update["reproduced"] = tuple(map(self._reproduces, findings_in(result)))
            update["pinned"] = self._pinned(_offered(result))
        return score.model_copy(update=update)

    def _plant(self) -> list[Mutant]:
        bugs = []
        for file in self._package.sources:
            statements = self._package.statements[file.path]
            for bug in held_out_bugs(file):
                start = max((first for first in statements if first <= bug.line), default=0)
                if bug.line in (lines := statements.get(start, frozenset())):
                    reached_by = frozenset() if bug.at_import else lines
                    bugs.append(bug.model_copy(update={"reached_by": reached_by}))
        return sorted(bugs, key=lambda bug: hashlib.sha256(bug.id.encode()).digest())[:MOST_BUGS]

    def _against_the_suite(self, bugs: Sequence[Mutant]) -> Score:
        sources = {file.path: file.after or b"" for file in self._package.sources}
        ours = {meaning(bug.apply(sources[bug.path])) for bug in self._package.all_mutants}
        files = self._package.toolchain.test_files() if bugs else []
        fates = self._fates(self._run(files, {}), {}, bugs)
        return Score(
            planted=len(bugs),
            missed={
                bug.id: f"{bug.path}:{bug.line} {bug.before!r} -> {bug.after!r}"
                for bug in bugs
                if fates[bug.id] is Fate.SURVIVED
            },
            also_ours=frozenset(b.id for b in bugs if meaning(b.apply(sources[b.path])) in ours),
        )

    def _contenders(self, result: RunResult | None) -> dict[str, tuple[dict[str, bytes], int]]:
        """Each one's files, and the lines that it adds."""
        found = {}
        if result:
            lines = result.proposal.added_lines if result.proposal else 0
            found["testwright"] = _offered(result), lines
        if self._name not in REGRESSED:
            path, text = plain_prompt(self._name)
            found["plain prompt"] = {path: text.encode()}, len(text.splitlines())
            listing = git_text(
                self._repo, "diff", "--numstat", "--no-renames", "--diff-filter=d",
                "change", "maintainers",
            )  # fmt: skip
            rows = [line.split("\t") for line in listing.splitlines()]
            files = {path: git(self._repo, "show", f"maintainers:{path}") for _, _, path in rows}
            found["maintainers"] = files, sum(int(added) for added, _, _ in rows if added != "-")
        return found

    def _enter(self, files: Mapping[str, bytes], missed: Sequence[Mutant], repeats: bool) -> Entry:
        syntax = self._package.syntax
        paths = [
            path
            for path, content in files.items()
            if path.endswith(".py")
            and not path.endswith("__init__.py")
            and syntax.inspect(TestFile(path=path, content=content)).tests
        ]
        if not paths:
            return Entry()
        head = self._run(paths, files)
        added = self._added(head, files)
        green = [case for case in head.trials[0].cases if case.status is Status.PASSED]
        trial = Trial(tuple(case.id for case in green), stop_at_failure=True)
        on_base = Session(tuple(paths), (trial,), {**self._package.base, **files}, on_base=True)
        whole = Session(tuple(paths), overlay=files, as_configured=True)
        again = [
            whole,
            *(Session(tuple(paths), overlay=files, conditions=c) for c in OTHER_CONDITIONS),
        ]
        base, *others = self._package.toolchain.run([on_base, *(again if repeats else ())])
        fates = self._fates(head, files, missed)
        skipped = sum(case.status is Status.SKIPPED for case in added)
        passed = {case.id for case in added if case.status is Status.PASSED}
        return Entry(
            caught=frozenset(bug for bug, fate in fates.items() if fate is Fate.KILLED),
            fails_on_base=bool(base.load_errors)
            or any(case.status.is_failure for case in base.trials[0].cases),
            red=len(added) - len(passed) - skipped + len(head.load_errors),
            skipped=skipped,
            flaky=sum(any(not _passes(case, report) for report in others) for case in passed),
        )

    def _added(self, report: SessionReport, files: Mapping[str, bytes]) -> list[CaseResult]:
        existing = [path for path in files if path in self._package.toolchain.test_files()]
        known = {
            f"{path}::{shape.name}"
            for path in existing
            for shape in self._package.syntax.inspect(
                TestFile(path=path, content=self._package.workspace.read(path) or b"")
            ).tests
        }
        return [case for case in report.trials[0].cases if case.test not in known]

    def _run(self, paths: Sequence[str], overlay: Overlay) -> SessionReport:
        trial = Trial(cover=True, seconds_per_test=60)
        session = Session(tuple(paths), (trial,), overlay, watch=self._package.watch)
        return self._package.toolchain.run([session])[0]

    def _fates(
        self, head: SessionReport, overlay: Overlay, bugs: Sequence[Mutant]
    ) -> dict[str, Fate]:
        """Only tests that pass on the head take part."""
        green = [case for case in head.trials[0].cases if case.status is Status.PASSED]
        trials = {
            bug.id: mutant_trial(bug, able, stop=True)
            for bug in bugs
            if (able := [case for case in green if may_notice(bug, case, head.import_lines)])
        }
        fates = dict.fromkeys((bug.id for bug in bugs), Fate.SURVIVED)
        if trials:
            paths = tuple(sorted({file_of(case.id) for case in green}))
            session = Session(paths, tuple(trials.values()), overlay, watch=self._package.watch)
            (report,) = self._package.toolchain.run([session])
            fates |= zip(trials, map(fate_of, trials.values(), report.trials), strict=True)
        return fates

    def _reproduces(self, finding: RunWarning) -> bool:
        path = finding.reproduction_path
        file = TestFile(path=path, content=finding.reproduction.encode())
        cases = self._run([path], {path: file.content}).trials[0].cases
        return any(case.status.is_failure for case in cases)

    def _pinned(self, files: Mapping[str, bytes]) -> tuple[str, ...]:
        if self._name not in REGRESSED or not files:
            return ()
        case, path = CASES[self._name], REGRESSED[self._name]
        with tarfile.open(make_case.download(case, case["fixed_in"])) as release:
            member = next(name for name in release.getnames() if name.partition("/")[2] == path)
            fixed = release.extractfile(member)
            report = self._run(list(files), {**files, path: fixed.read() if fixed else None})
        added = self._added(report, files)
        return tuple(sorted({case.test for case in added if case.status is not Status.PASSED}))


def _offered(result: RunResult) -> dict[str, bytes]:
    return {file.path: file.content for file in result.proposal.files} if result.proposal else {}


def _passes(case: str, report: SessionReport) -> bool:
    """The project's own command reports a table's cases under their test's id."""
    own = (each for each in report.trials[0].cases if each.id in (case, id_of_test(case)))
    return {each.status for each in own} == {Status.PASSED}
