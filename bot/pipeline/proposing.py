"""From all that passed the gates to the suggested commit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.generate.contract import Generation
from bot.pipeline.additions import patch_of
from bot.pipeline.entries import catches, entry_of
from bot.pipeline.placing import Proof, prove
from bot.pipeline.pool import Pool, Prospect
from bot.pipeline.run import Run
from bot.values.proposal import Candidate, OfferedTest, Proposal, ProposedFile
from bot.values.results import TestEntry
from gates.judge.selection import select
from gates.judge.verdicts import Verdict

# Each further proof follows the loss of at least one test.
MOST_PROOFS = 3
DECLINED = "It was turned down with /reject-tests."


@dataclass
class Offer:
    """The suggested commit, as the packages add to it."""

    files: list[ProposedFile] = field(default_factory=list)
    tests: list[OfferedTest] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)


def choose_and_prove(
    run: Run, pool: Pool, generation: Generation, offer: Offer, *, keep_all: bool = False
) -> None:
    prospects = {prospect.verdict.id: prospect for prospect in pool.prospects()}
    withheld = {t: DECLINED for t, p in prospects.items() if p.fingerprint in run.request.declined}
    withheld |= generation.withheld
    failed: dict[str, Verdict] = {}
    proof = Proof()
    for _ in range(1 if keep_all else MOST_PROOFS):
        with run.recorder.step("select"):
            open_ = [p.verdict for test, p in prospects.items() if test not in {*withheld, *failed}]
            room = max(1, run.config.max_tests - len(offer.tests))
            chosen = [
                prospects[verdict.id] for verdict in (open_ if keep_all else select(open_, room))
            ]
        if (
            not chosen
            or len(offer.tests) >= run.config.max_tests
            or (run.replay and run.replay.ends_before("proof"))
        ):
            proof = Proof()
            break
        with run.recorder.step("proof"):
            run.progress("Proving the chosen tests as they would be committed")
            proof = prove(run, pool.measured, chosen)
        failed |= proof.rejected
        if not proof.rejected:
            _add(run, pool, generation, offer, proof, chosen)
            break
    offered = {} if proof.rejected else proof.verdicts
    run.tests += _entries(pool, generation, {**failed, **offered}, withheld)


def _entries(
    pool: Pool, generation: Generation, proven: Mapping[str, Verdict], withheld: Mapping[str, str]
) -> list[TestEntry]:
    entries = []
    for verdict in (verdict for judged in pool.judged for verdict in judged.verdicts):
        final = proven.get(verdict.id, verdict)
        facts: dict[str, object] = {"diagnosis": generation.diagnoses.get(verdict.id)}
        if final.accepted and verdict.id in withheld:
            facts |= {"accepted": False, "reason": withheld[verdict.id]}
        elif final.accepted and verdict.id in proven:
            facts["offered"] = True
        elif final.accepted:
            facts["reason"] = "It passed the gates, and was not among the few kept."
        entries.append(entry_of(final).model_copy(update=facts))
    return entries


def _add(
    run: Run,
    pool: Pool,
    generation: Generation,
    offer: Offer,
    proof: Proof,
    chosen: Sequence[Prospect],
) -> None:
    package = pool.measured.package
    earlier = {test.fingerprint: test for test in run.request.earlier}
    offer.files += proof.files
    for prospect in chosen:
        first, final = prospect.verdict, proof.verdicts[prospect.verdict.id]
        alone = package.writer.prune(prospect.judged.file, [first.name])
        before = earlier.get(prospect.fingerprint)
        run.caught.update(final.catches)
        offer.functions += [mutant.function for mutant in final.catches]
        offer.functions += [behaviour.rpartition(":")[2] for behaviour in sorted(final.behaviours)]
        offer.tests.append(
            OfferedTest(
                number=len(offer.tests) + 1,
                file=final.file,
                name=final.name,
                on_base=final.on_base,
                catches=catches(final),
                fingerprint=prospect.fingerprint,
                alone=Candidate(
                    target=prospect.judged.candidate.target,
                    source=package.syntax.decode(alone.content),
                ),
                pins=before.pins if before else first.id in generation.pins,
                difference=before.difference if before else generation.pins.get(first.id),
            )
        )


def as_proposal(run: Run, offer: Offer) -> Proposal:
    return Proposal(
        head=run.change.head,
        message=_commit_message(run, offer),
        files=tuple(offer.files),
        tests=tuple(offer.tests),
        patch=patch_of([(run.workspace.read(file.path), file) for file in offer.files]),
    )


def _commit_message(run: Run, offer: Offer) -> str:
    """Only identifiers come from the change: a forge acts on words such as "fixes #1"."""
    public = (re.sub(r"\.__\w+__$", "", name) for name in offer.functions)
    names = [name for name in dict.fromkeys(public) if re.fullmatch(r"[\w.]{1,28}", name)]
    names.sort(key=lambda name: name.rpartition(".")[2].startswith("_"))
    what = " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
    package = run.config.commit_message or f"test: cover {what or 'the changed code'}"
    return (
        "\n\n".join(filter(None, (package.strip(), "\n".join(run.config.commit_trailers)))) + "\n"
    )
