"""Puts the chosen tests where they belong, and proves those very bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.pipeline.additions import UnsafeFileError, as_addition
from bot.pipeline.context import Context
from bot.pipeline.destination import clashes_with_updates, destination_of, editable_tests
from bot.pipeline.outside_uses import new_uses
from bot.pipeline.recorded import keep_judgement
from bot.pipeline.schedule import Schedule
from bot.pipeline.writing import PackageCandidates
from bot.values.proposal import ProposedFile
from gates.contract.language import OutsideUse
from gates.contract.trials import file_of
from gates.deadline import Deadline
from gates.judge.run import judge_as_placed
from gates.judge.verdicts import Gate, Verdict
from gates.values import TestFile

_DOES_NOT_RUN = "It does not run once it is placed among the other tests."
_NO_TIME_TO_JOIN = (
    "The tests are in a new file, since there was no time to run the one where they belong."
)


@dataclass(frozen=True)
class Proof:
    files: Sequence[ProposedFile] = ()
    # By the id that each test was first judged under: the verdict on it as placed.
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    new_uses: Sequence[OutsideUse] = ()
    cuts: tuple[str, ...] = ()

    @property
    def rejected(self) -> dict[str, Verdict]:
        return {test: verdict for test, verdict in self.verdicts.items() if not verdict.accepted}


@dataclass(frozen=True)
class _PlacedTests:
    files: list[TestFile]
    ids: dict[str, str]  # each test's id as first judged, and as placed


def place_and_prove(
    context: Context, candidates: PackageCandidates, chosen: Sequence[Verdict]
) -> Proof:
    """Beside the most alike tests if that holds, or else in files of their own.

    Last, since a project's command may run no new file, in any near file that can take them.
    """
    schedule = Schedule(context.deadline, candidates.measured.baseline)
    # Its time was kept back, and a proof that runs over is still finished.
    with context.recorder.step("proof"), context.sandbox.until(Deadline()):
        context.progress("Proving the chosen tests as they would be committed")
        joined = _place(candidates, chosen, into_existing=True)
        apart = _place(candidates, chosen, into_existing=False)
        if joined != apart and not schedule.can_prove([file.path for file in joined.files]):
            return replace(_prove(context, candidates, chosen, apart), cuts=(_NO_TIME_TO_JOIN,))
        proof = _prove(context, candidates, chosen, joined)
        if proof.rejected and apart != joined and schedule.can_prove():
            reason = next(iter(proof.rejected.values())).reason
            context.recorder.event("placed_apart", reason=reason)
            proof = _better(proof, _prove(context, candidates, chosen, apart))
        if proof.rejected:
            anywhere = _place(candidates, chosen, into_existing=True, or_any_near=True)
            if anywhere != joined and schedule.can_prove([file.path for file in anywhere.files]):
                proof = _better(proof, _prove(context, candidates, chosen, anywhere))
        return proof


def _better(first: Proof, second: Proof) -> Proof:
    return second if len(second.rejected) < len(first.rejected) else first


def _place(
    candidates: PackageCandidates,
    chosen: Sequence[Verdict],
    *,
    into_existing: bool,
    or_any_near: bool = False,
) -> _PlacedTests:
    measured, writer = candidates.measured, candidates.measured.package.writer
    groups: dict[tuple[str, TestFile | None], list[Verdict]] = {}
    for verdict in chosen:
        origin = candidates.origin(verdict)
        # Tests about one function stay together, and share their set-up.
        alike = [other.name for other in chosen if _subject(other) == _subject(verdict)]
        alone = writer.prune(origin.file, alike)
        into = destination_of(measured, alone, origin.candidate.target) if into_existing else None
        groups.setdefault((verdict.file, into), []).append(verdict)
    files: dict[str, TestFile] = {}
    started: dict[str, str] = {}  # by source file, the new test file begun for it
    ids: dict[str, str] = {}
    for (path, into), group in groups.items():
        origin, names = candidates.origin(group[0]), [verdict.name for verdict in group]
        target, addition = origin.candidate.target, writer.prune(origin.file, names)
        near = editable_tests(measured.package, writer.nearest_tests(target)) if or_any_near else []
        options = [file and files.get(file.path, file) for file in (into, *near)]
        options.append(files.get(started.get(target, "")))
        placements = (
            writer.merge(addition, option, at_end)
            for option in filter(None, options)
            for at_end in (False, True)
        )
        usable = (p for p in placements if p and not clashes_with_updates(measured, p.file))
        if placement := next(usable, None):
            file, renamed = placement.file, placement.names
        else:
            started[target] = writer.new_path(target, files)
            file, renamed = TestFile(path=started[target], content=addition.content), {}
        files[file.path] = file
        ids |= {f"{path}::{name}": f"{file.path}::{renamed.get(name, name)}" for name in names}
    return _PlacedTests(list(files.values()), ids)


def _subject(verdict: Verdict) -> tuple[str, str]:
    shown = (behaviour.rpartition(":")[2] for behaviour in verdict.behaviours)
    return verdict.file, min([*shown, *(mutant.function for mutant in verdict.catches)], default="")


def _prove(
    context: Context, candidates: PackageCandidates, chosen: Sequence[Verdict], placed: _PlacedTests
) -> Proof:
    measured = candidates.measured
    safe, unsafe = [], {}
    for file in measured.package.toolchain.format(placed.files):
        try:
            # The formatter can move an added import.
            if clashes_with_updates(measured, file):
                raise UnsafeFileError("it clashes with the update of a stale test")
            safe.append(as_addition(measured.package, file))
        except UnsafeFileError as error:
            unsafe[file.path] = f"It cannot be offered: {error}."
    added = {file.path: file.added_lines for file in safe}
    caught = {placed.ids[verdict.id]: verdict.catches for verdict in chosen}
    judgement = judge_as_placed(measured, safe, caught, added)
    keep_judgement(context.recorder, judgement)
    found = {verdict.id: verdict for verdict in judgement.verdicts}
    verdicts = {}
    for verdict in chosen:
        test = placed.ids[verdict.id]
        reason = unsafe.get(file_of(test), _DOES_NOT_RUN)
        lost = verdict.model_copy(update={"gate": Gate.FITS, "reason": reason, "catches": ()})
        verdicts[verdict.id] = found.get(test, lost)
    return Proof(safe, verdicts, new_uses(measured.package, safe))
