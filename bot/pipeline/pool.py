"""Every candidate judged for one package, and what became of each test."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.generate.contract import Judged
from bot.pipeline.run import Run
from bot.values.proposal import Candidate
from gates.contract.mutants import Mutant
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Verdict
from gates.values import TestFile


@dataclass(frozen=True)
class Prospect:
    """An accepted test, with the candidate that it came in."""

    verdict: Verdict
    judged: Judged
    fingerprint: str


class Pool:
    def __init__(self, run: Run, measured: MeasuredPackage) -> None:
        self.run, self.measured = run, measured
        self.batches: list[tuple[Candidate, ...]] = []  # with one that crashed the gates
        self.judged: list[Judged] = []

    def judge(self, candidates: Sequence[Candidate]) -> list[Judged]:
        if not candidates:
            return []
        package = self.measured.package
        self.batches.append(tuple(candidates))
        with self.run.recorder.step("gates"):
            self.run.progress("Putting the candidates through the gates")
            taken = [judged.file.path for judged in self.judged]
            files = []
            for candidate in candidates:
                taken.append(package.writer.new_path(candidate.target, taken))
                files.append(
                    TestFile(path=taken[-1], content=candidate.source.encode(errors="replace"))
                )
            files = package.toolchain.format(files)
            verdicts = self.run.judge(self.measured, files).verdicts
            accepted = sum(verdict.accepted for verdict in verdicts)
            self.run.progress(f"{accepted} of {len(verdicts)} tests passed the gates")
        batch = [
            Judged(candidate, file, tuple(v for v in verdicts if v.file == file.path))
            for candidate, file in zip(candidates, files, strict=True)
        ]
        self.judged += batch
        return batch

    def still_unguarded(self) -> list[Mutant]:
        caught = {
            m for judged in self.judged for verdict in judged.verdicts for m in verdict.catches
        }
        return [mutant for mutant in self.measured.baseline.unguarded if mutant not in caught]

    def prospects(self) -> list[Prospect]:
        found = []
        for judged in self.judged:
            shapes = self.measured.package.syntax.inspect(judged.file).tests
            fingerprints = {shape.name: shape.fingerprint for shape in shapes}
            found += [
                Prospect(verdict, judged, fingerprints.get(verdict.name) or verdict.name)
                for verdict in judged.verdicts
                if verdict.accepted
            ]
        return found
