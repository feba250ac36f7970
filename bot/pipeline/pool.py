"""Every candidate judged for one package, and what became of each test."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.generate.contract import Judged
from bot.pipeline.run import Run
from bot.proposal import Candidate
from gates.bench import Bench
from gates.mutants import Mutant
from gates.verdicts import TestFile, Verdict


@dataclass(frozen=True)
class Prospect:
    """An accepted test, with the candidate that it came in."""

    verdict: Verdict
    judged: Judged
    fingerprint: str


class Pool:
    def __init__(self, run: Run, bench: Bench) -> None:
        self.run, self.bench = run, bench
        self.batches: list[tuple[Candidate, ...]] = []  # with one that crashed the gates
        self.judged: list[Judged] = []

    def judge(self, candidates: Sequence[Candidate]) -> list[Judged]:
        if not candidates:
            return []
        subject = self.bench.subject
        self.batches.append(tuple(candidates))
        with self.run.recorder.step("gates"):
            self.run.progress("Putting the candidates through the gates")
            taken = [judged.file.path for judged in self.judged]
            files = []
            for candidate in candidates:
                taken.append(subject.writer.new_path(candidate.target, taken))
                files.append(
                    TestFile(path=taken[-1], content=candidate.source.encode(errors="replace"))
                )
            files = subject.toolchain.format(files)
            verdicts = self.run.judge(self.bench, files).verdicts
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
        return [mutant for mutant in self.bench.baseline.unguarded if mutant not in caught]

    def prospects(self) -> list[Prospect]:
        found = []
        for judged in self.judged:
            shapes = self.bench.subject.syntax.inspect(judged.file).tests
            fingerprints = {shape.name: shape.fingerprint for shape in shapes}
            found += [
                Prospect(verdict, judged, fingerprints.get(verdict.name) or verdict.name)
                for verdict in judged.verdicts
                if verdict.accepted
            ]
        return found
