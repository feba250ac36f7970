"""The gates as a generator sees them: it hands in candidates, and every result is remembered."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from bot.generate.contract import Judged
from bot.pipeline.context import Context
from bot.pipeline.destination import destination_of
from bot.pipeline.recorded import keep_judgement
from bot.pipeline.schedule import Schedule
from bot.values.proposal import Candidate
from gates.contract.mutants import Mutant
from gates.errors import DeadlineError
from gates.findings.fixes import NewTests
from gates.judge.evidence import MeasuredPackage
from gates.judge.run import judge
from gates.values import TestFile


class Pool:
    def __init__(self, context: Context, measured: MeasuredPackage, schedule: Schedule) -> None:
        self.context, self.measured, self.schedule = context, measured, schedule
        self.cuts: list[str] = []
        self.batches: list[tuple[Candidate, ...]] = []  # with one that crashed the gates
        self.judged: list[Judged] = []

    def judge(self, candidates: Sequence[Candidate], *, asked_for: bool = False) -> list[Judged]:
        """Tests that an answer to a finding has `asked_for` need not catch a planted bug."""
        if not candidates:
            return []
        self.batches.append(tuple(candidates))
        with (
            self.context.busy_step("gates"),
            self.context.sandbox.until(self.schedule.for_gates),
        ):
            self.context.progress("Putting the candidates through the gates")
            files = self._as_files(candidates)
            if asked_for:
                syntax = self.measured.package.syntax
                self.ask_for(t.fingerprint for file in files for t in syntax.inspect(file).tests)
            pairs = zip(files, candidates, strict=True)
            own = {file.path: self._own_lines(file, each.target) for file, each in pairs}
            judgement = judge(self.measured, files, offered_lines=own)
            keep_judgement(self.context.recorder, judgement)
            verdicts = judgement.verdicts
            self.cuts += judgement.cuts
            accepted = sum(verdict.accepted for verdict in verdicts)
            self.context.progress(f"{accepted} of {len(verdicts)} tests passed the gates")
        batch = [
            Judged(candidate, file, tuple(v for v in verdicts if v.file == file.path))
            for candidate, file in zip(candidates, files, strict=True)
        ]
        self.judged += batch
        return batch

    def ask_for(self, fingerprints: Iterable[str]) -> None:
        self.measured = replace(self.measured, asked_for=self.measured.asked_for | {*fingerprints})

    def _as_files(self, candidates: Sequence[Candidate]) -> list[TestFile]:
        """One that does not parse cannot be formatted, and is left for the gates to reject."""
        package = self.measured.package
        taken, files = [judged.file.path for judged in self.judged], []
        for candidate in candidates:
            taken.append(package.writer.new_path(candidate.target, taken))
            files.append(
                TestFile(path=taken[-1], content=candidate.source.encode(errors="replace"))
            )
        parsing = [file for file in files if not package.syntax.inspect(file).error]
        formatted = {}
        with suppress(DeadlineError):  # The gates will say so of each test.
            formatted = {file.path: file for file in package.toolchain.format(parsing)}
        return [formatted.get(file.path, file) for file in files]

    def _own_lines(self, file: TestFile, target: str) -> set[int]:
        """All but the helpers copied from the file that it will join, which placing shares."""
        package, lines = self.measured.package, file.content.splitlines()
        own = set(range(1, len(lines) + 1))
        if package.syntax.inspect(file).error or not (
            home := destination_of(self.measured, file, target)
        ):
            return own
        existing = b"\n".join([b"", *home.content.splitlines(), b""])
        for found in package.syntax.definitions(file.content, file.path):
            if b"\n".join([b"", *lines[found.first_line - 1 : found.last_line], b""]) in existing:
                own -= set(range(found.first_line, found.last_line + 1))
        return own

    def accepted(self) -> NewTests:
        by_file = {each.file: [v for v in each.verdicts if v.accepted] for each in self.judged}
        return {file: verdicts for file, verdicts in by_file.items() if verdicts}

    def still_unguarded(self) -> list[Mutant]:
        verdicts = (verdict for judged in self.judged for verdict in judged.verdicts)
        caught = {m for verdict in verdicts for m in (*verdict.catches, *verdict.hangs_on)}
        return [mutant for mutant in self.measured.baseline.unguarded if mutant not in caught]
