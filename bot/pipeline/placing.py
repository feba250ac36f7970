"""Puts the chosen tests where they belong, and proves those very bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.pipeline.additions import UnsafeFileError, as_addition
from bot.pipeline.destination import closest_home
from bot.pipeline.pool import Prospect
from bot.pipeline.run import Run
from bot.values.proposal import ProposedFile
from gates.contract.language import Role
from gates.contract.trials import file_of
from gates.judge.evidence import MeasuredPackage
from gates.judge.verdicts import Gate, Verdict
from gates.values import TestFile

_MOST_HOMES = 4


@dataclass(frozen=True)
class Proof:
    files: Sequence[ProposedFile] = ()
    # By the id that each test was first judged under: the verdict on it as placed.
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)

    @property
    def rejected(self) -> dict[str, Verdict]:
        return {test: verdict for test, verdict in self.verdicts.items() if not verdict.accepted}


def prove(run: Run, measured: MeasuredPackage, chosen: Sequence[Prospect]) -> Proof:
    """Beside the existing tests if that holds, or else in files of their own."""
    joined = _place(measured, chosen, into_existing=True)
    proof = _prove(run, measured, chosen, *joined)
    if proof.rejected and (apart := _place(measured, chosen, into_existing=False)) != joined:
        reason = next(iter(proof.rejected.values())).reason
        run.recorder.event("placed_apart", reason=reason)
        second = _prove(run, measured, chosen, *apart)
        return second if len(second.rejected) < len(proof.rejected) else proof
    return proof


def _home(measured: MeasuredPackage, prospect: Prospect) -> TestFile | None:
    """Of the files that test the same source, the one that this test most resembles."""
    package, target = measured.package, prospect.judged.candidate.target

    def existing(paths: Sequence[str]) -> list[TestFile]:
        return [
            TestFile(path=path, content=package.workspace.read(path) or b"")
            for path in paths
            if path in package.toolchain.test_files() and package.syntax.role(path) is Role.TEST
        ]

    # A module that is tested only through the public interface is named by no test file.
    homes = existing(package.writer.nearest_tests(target)) or existing(
        measured.baseline.files_running(target)[:_MOST_HOMES]
    )
    return closest_home(package.writer.prune(prospect.judged.file, [prospect.verdict.name]), homes)


def _place(
    measured: MeasuredPackage, chosen: Sequence[Prospect], *, into_existing: bool
) -> tuple[list[TestFile], dict[str, str]]:
    """The files, and each test's id in them."""
    writer = measured.package.writer
    files: dict[str, TestFile] = {}
    started: dict[str, str] = {}  # by source file, the new test file begun for it
    ids: dict[str, str] = {}
    groups: dict[tuple[str, TestFile | None], list[Prospect]] = {}
    for prospect in chosen:
        home = _home(measured, prospect) if into_existing else None
        groups.setdefault((prospect.verdict.file, home), []).append(prospect)
    for (path, home), group in groups.items():
        names = [prospect.verdict.name for prospect in group]
        target = group[0].judged.candidate.target
        addition = writer.prune(group[0].judged.file, names)
        homes = [home and files.get(home.path, home), files.get(started.get(target, ""))]
        placement = next(
            filter(None, (writer.merge(addition, into) for into in homes if into)), None
        )
        if placement:
            file, renamed = placement.file, placement.names
        else:
            started[target] = writer.new_path(target, files)
            file, renamed = TestFile(path=started[target], content=addition.content), {}
        files[file.path] = file
        ids |= {f"{path}::{name}": f"{file.path}::{renamed.get(name, name)}" for name in names}
    return list(files.values()), ids


def _prove(
    run: Run,
    measured: MeasuredPackage,
    chosen: Sequence[Prospect],
    files: list[TestFile],
    ids: dict[str, str],
) -> Proof:
    safe, unsafe = [], {}
    for file in measured.package.toolchain.format(files):
        try:
            safe.append(as_addition(measured.package, file))
        except UnsafeFileError as error:
            unsafe[file.path] = f"It cannot be offered: {error}."
    found = (
        {v.id: v for v in run.judge(measured, safe, final=[*ids.values()]).verdicts} if safe else {}
    )
    verdicts = {}
    for prospect in chosen:
        placed = ids[prospect.verdict.id]
        reason = unsafe.get(
            file_of(placed), "It does not run once it is placed among the other tests."
        )
        lost = prospect.verdict.model_copy(
            update={"gate": Gate.FITS, "reason": reason, "catches": ()}
        )
        verdicts[prospect.verdict.id] = found.get(placed, lost)
    return Proof(safe, verdicts)
