"""The step from all that passed the gates to the suggested commit."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bot.pipeline.additions import patch_of
from bot.pipeline.context import Context
from bot.pipeline.entries import catches, caution, entry_of
from bot.pipeline.placing import Proof, place_and_prove
from bot.pipeline.reading import ScopedChange
from bot.pipeline.schedule import Schedule
from bot.pipeline.trimming import trimmed
from bot.pipeline.writing import Candidates, PackageCandidates
from bot.settings.repository import RepoConfig
from bot.values.proposal import Candidate, OfferedTest, Proposal
from bot.values.results import RunWarning, TestEntry
from gates.contract.mutants import Mutant
from gates.judge.selection import select
from gates.judge.verdicts import Verdict

# Each further proof follows the loss of at least one test.
MOST_PROOFS = 3
DECLINED = "It was turned down with /reject-tests."

Prover = Callable[[Context, PackageCandidates, Sequence[Verdict]], Proof]


@dataclass(frozen=True)
class Assessment:
    """What became of every test."""

    tests: tuple[TestEntry, ...] = ()
    caught: frozenset[Mutant] = frozenset()  # by the tests that are kept
    warnings: tuple[RunWarning, ...] = ()
    proposal: Proposal | None = None
    cuts: tuple[str, ...] = ()  # notices of what the deadline cut short
    hung: frozenset[Mutant] = frozenset()  # bugs with which a kept test never ends


def propose(
    context: Context,
    scoped: ScopedChange,
    candidates: Candidates,
    *,
    keep_all: bool = False,
    prove: Prover = place_and_prove,
) -> Assessment:
    entries: list[TestEntry] = []
    offered: list[OfferedTest] = []
    proofs: list[Proof] = []
    hung: set[Mutant] = set()
    for package in candidates.packages:
        room = context.config.max_tests - len(offered)
        if not keep_all and room > 0:
            before = {test.fingerprint for test in context.request.earlier}
            package = trimmed(package, select(_sorted_out(context, package)[0], room), before)
        accepted, withheld = _sorted_out(context, package)
        proof, lost = _choose_and_prove(context, package, accepted, room, keep_all, prove)
        entries += _entries(package, {**lost, **proof.verdicts}, withheld)
        offered += _offered(context, package, proof, first_number=len(offered) + 1)
        proofs.append(proof)
        hung.update(*(verdict.hangs_on for verdict in accepted if verdict.id in proof.verdicts))
    cuts = tuple(cut for proof in proofs for cut in proof.cuts)
    if not offered:
        return Assessment(tuple(entries), cuts=cuts)
    proven = [verdict for proof in proofs for verdict in proof.verdicts.values()]
    files = tuple(file for proof in proofs for file in proof.files)
    return Assessment(
        tests=tuple(entries),
        cuts=cuts,
        hung=frozenset(hung),
        caught=frozenset(mutant for verdict in proven for mutant in verdict.catches),
        warnings=tuple(caution(use) for proof in proofs for use in proof.new_uses),
        proposal=Proposal(
            head=scoped.change.head,
            message=_commit_message(context.config, proven),
            files=files,
            tests=tuple(offered),
            patch=patch_of([(scoped.workspace.read(file.path), file) for file in files]),
        ),
    )


def _sorted_out(
    context: Context, package: PackageCandidates
) -> tuple[list[Verdict], dict[str, str]]:
    """The tests that may be offered, and by id why others may not."""
    declined = context.request.declined
    withheld = {v.id: DECLINED for v in package.verdicts if v.fingerprint in declined}
    withheld |= package.generation.withheld
    return [v for v in package.verdicts if v.accepted and v.id not in withheld], withheld


def _choose_and_prove(
    context: Context,
    package: PackageCandidates,
    accepted: Sequence[Verdict],
    room: int,
    keep_all: bool,
    prove: Prover,
) -> tuple[Proof, dict[str, Verdict]]:
    """A proof in which every test held, which may be empty, and the tests lost on the way to it."""
    lost: dict[str, Verdict] = {}
    for _ in range(1 if keep_all else MOST_PROOFS):
        with context.recorder.step("select"):
            left = [verdict for verdict in accepted if verdict.id not in lost]
            chosen = [] if room <= 0 else left if keep_all else select(left, room)
        if not chosen:
            break
        if lost and not Schedule(context.deadline, package.measured.baseline).can_prove():
            return Proof(cuts=("There was no time for a second final proof.",)), lost
        proof = prove(context, package, chosen)
        if not proof.rejected:
            return proof, lost
        lost |= proof.rejected
    return Proof(), lost


def _entries(
    package: PackageCandidates, as_placed: Mapping[str, Verdict], withheld: Mapping[str, str]
) -> Iterator[TestEntry]:
    for verdict in package.verdicts:
        final = as_placed.get(verdict.id, verdict)
        facts: dict[str, object] = {"diagnosis": package.generation.diagnoses.get(verdict.id)}
        if final.accepted and verdict.id in withheld:
            facts |= {"accepted": False, "reason": withheld[verdict.id]}
        elif final.accepted and verdict.id in as_placed:
            facts["offered"] = True
        elif final.accepted:
            facts["reason"] = "It passed the gates, and was not among the few kept."
        yield entry_of(final, as_placed.values()).model_copy(update=facts)


def _offered(
    context: Context, package: PackageCandidates, proof: Proof, first_number: int
) -> Iterator[OfferedTest]:
    installed, pins = package.measured.package, package.generation.pins
    earlier = {test.fingerprint: test for test in context.request.earlier}
    first_verdicts = {verdict.id: verdict for verdict in package.verdicts}
    for number, (test, final) in enumerate(proof.verdicts.items(), first_number):
        first = first_verdicts[test]
        origin, before = package.origin(first), earlier.get(first.fingerprint)
        alone = installed.writer.prune(origin.file, [first.name])
        yield OfferedTest(
            number=number,
            file=final.file,
            name=final.name,
            on_base=final.on_base,
            catches=catches(final, proof.verdicts.values()),
            fingerprint=first.fingerprint,
            alone=Candidate(
                target=origin.candidate.target, source=installed.syntax.decode(alone.content)
            ),
            pins=before.pins if before else test in pins,
            difference=before.difference if before else pins.get(test),
            asked_for=first.fingerprint in package.measured.asked_for,
        )


def _commit_message(config: RepoConfig, proven: Sequence[Verdict]) -> str:
    """Only identifiers come from the change: a forge acts on words such as "fixes #1"."""
    functions: list[str] = []
    for verdict in proven:
        functions += [mutant.function for mutant in verdict.catches]
        functions += [behaviour.rpartition(":")[2] for behaviour in sorted(verdict.behaviours)]
    # A special method stands for its class, and an inner function for an outer one of its name.
    public = (re.sub(r"\.__\w+__$|^(\w+)\.\1$", r"\1", name) for name in functions)
    names = [name for name in dict.fromkeys(public) if re.fullmatch(r"[\w.]{1,28}", name)]
    names.sort(key=lambda name: name.rpartition(".")[2].startswith("_"))
    what = " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
    subject = config.commit_message or f"test: cover {what or 'the changed code'}"
    return "\n\n".join(filter(None, (subject.strip(), "\n".join(config.commit_trailers)))) + "\n"
