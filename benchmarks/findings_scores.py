"""Runs reproductions on the base, the head and the release that mended the regression."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import make_case
from benchmarks.corpus import CASES
from benchmarks.plain import read_case
from bot.generate.contract import reproduction_of
from bot.pipeline.preparing import install
from bot.settings import Settings
from bot.values.results import FINDINGS, MOST_FINDINGS, RunResult, RunWarning
from gates.baseline.package import InstalledPackage
from gates.contract.language import Role
from gates.contract.trials import Session, SessionReport, Status, Trial
from gates.findings.fixes import edited, edits_in
from gates.findings.versions import Ending, ending, failures
from gates.values import Frozen, Overlay, TestFile

_CODE = re.compile(r"(?ms)^```(?:python|py|javascript|js)\n(.*?)^```$")


class Claim(Frozen):
    said: str
    shown: bool  # its test does what it claims
    confirmed: bool  # it passes on the base, fails on the head, and passes on the mended release
    has_fix: bool = False  # with which its test passes


class FindingScore(Frozen):
    inputs: str  # names the run and the plain reply
    ours: tuple[Claim, ...]
    plain: tuple[Claim, ...]
    pinned: tuple[str, ...]  # offered tests that fail on the mended release


def score(
    name: str, repo: Path, settings: Settings, result: RunResult, plain: str, inputs: str
) -> FindingScore:
    with read_case(repo, settings, head="change") as (context, scoped):
        (package,) = install(context, scoped).packages
        scorer = _Scorer(name, package)
        return FindingScore(
            inputs=inputs,
            ours=tuple(scorer.ours(each) for each in result.warnings if each.kind in FINDINGS),
            plain=tuple(scorer.plain(plain))[:MOST_FINDINGS],
            pinned=scorer.pinned(result),
        )


class _Scorer:
    def __init__(self, name: str, package: InstalledPackage) -> None:
        self._case, self._package = CASES[name], package
        self._mended = self._mended_release() if "fixed_in" in self._case else None

    def ours(self, finding: RunWarning) -> Claim:
        """The pin asserts the result that is claimed for the head, so it has to pass there."""
        file = reproduction_of(finding)
        on_base, on_head, confirmed = self._history(file)
        shown = on_head is Ending.FAILS and (on_base is Ending.PASSES or not finding.before)
        if finding.pin:
            pin = TestFile(path=file.path, content=finding.pin.source.encode())
            shown &= ending(self._run(pin, {})) is Ending.PASSES
        fixed = edited(self._package, edits_in(finding.fix)) if finding.fix else None
        return Claim(
            said=f"{finding.summary} {finding.text} ({finding.path}:{finding.line})",
            shown=shown,
            confirmed=confirmed,
            has_fix=fixed is not None and ending(self._run(file, fixed)) is Ending.PASSES,
        )

    def plain(self, reply: str) -> Iterator[Claim]:
        source = self._package.sources[0].path
        path = self._case.get("plain_path") or self._package.writer.new_path(source)
        for code in _CODE.findall(reply):
            file = TestFile(path=path, content=code.encode())
            for test in self._package.syntax.inspect(file).tests:
                on_base, on_head, confirmed = self._history(file, f"{path}::{test.name}")
                shown = (on_base, on_head) == (Ending.PASSES, Ending.FAILS)
                yield Claim(said=test.name, shown=shown, confirmed=confirmed)

    def pinned(self, result: RunResult) -> tuple[str, ...]:
        if self._mended is None or not result.proposal:
            return ()
        pinned = []
        for file in result.proposal.files:
            ids = [f"{t.file}::{t.name}" for t in result.proposal.tests if t.file == file.path]
            report = self._run(file, self._mended, *ids)
            passed = {case.test for case in report.trials[0].cases if case.status is Status.PASSED}
            passed -= {case.test for case in failures(report)}
            pinned += [test for test in ids if test not in passed]
        return tuple(pinned)

    def _history(self, file: TestFile, *tests: str) -> tuple[Ending, Ending, bool]:
        on_base, on_head = (ending(self._run(file, o, *tests)) for o in (self._package.base, {}))
        confirmed = (
            self._mended is not None
            and (on_base, on_head) == (Ending.PASSES, Ending.FAILS)
            and ending(self._run(file, self._mended, *tests)) is Ending.PASSES
        )
        return on_base, on_head, confirmed

    def _run(self, file: TestFile, overlay: Overlay, *tests: str) -> SessionReport:
        trial = Trial(tests or None, seconds_per_test=60)
        session = Session((file.path,), (trial,), {**overlay, file.path: file.content})
        return self._package.toolchain.run([session])[0]

    def _mended_release(self) -> Overlay:
        """Its source files, in the folders that the change touches."""
        tops = {path.partition("/")[0] for path in self._case["source"]}
        with tempfile.TemporaryDirectory() as scratch:
            archive = make_case.download(self._case, self._case["fixed_in"])
            root = make_case.unpack(archive, Path(scratch))
            files = {
                str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()
            }
            return {
                name: path.read_bytes()
                for name, path in files.items()
                if name.partition("/")[0] in tops and self._package.syntax.role(name) is Role.SOURCE
            }
