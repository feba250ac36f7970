"""What a test showed on an earlier push, so that it need not be shown again."""

from collections.abc import Sequence

from pydantic import ValidationError

from gates.baseline.planting import may_notice
from gates.contract.mutants import Mutant
from gates.contract.trials import CaseResult, Status
from gates.judge.evidence import MeasuredPackage, PendingTest
from gates.values import Frozen


class _Evidence(Frozen):
    """Cases are named by what follows their test's id, and bugs by `InstalledPackage.name_of`."""

    on_base: tuple[tuple[str, Status, str], ...]
    sensitive: bool
    failing: dict[str, tuple[str, ...]]  # for each bug that it was tried against
    hangs_on: frozenset[str]


def key_of(measured: MeasuredPackage, test: PendingTest, fact: str) -> str:
    package = measured.package
    if not package.memory.folder:
        return ""
    alone = package.writer.prune(test.file, [test.shape.name]).content
    return package.memory.key((fact, test.shape.name, alone), test.cases, test.import_lines)


def keep_evidence(measured: MeasuredPackage, tests: Sequence[PendingTest]) -> None:
    def evidence(test: PendingTest) -> _Evidence:
        bugs = _bugs_for(measured, test)
        caught_by = {case.removeprefix(test.id): ids for case, ids in test.caught_by.items()}
        return _Evidence(
            on_base=tuple((c.id.removeprefix(test.id), c.status, c.message) for c in test.on_base),
            sensitive=test.sensitive,
            failing={
                name: tuple(case for case, ids in caught_by.items() if bug.id in ids)
                for name, bug in bugs.items()
            },
            hangs_on=frozenset(name for name, bug in bugs.items() if bug in test.hangs_on),
        )

    facts = ((key_of(measured, t, "evidence"), evidence(t).model_dump_json()) for t in tests)
    measured.package.memory.keep(facts)


def recall_evidence(measured: MeasuredPackage, test: PendingTest) -> bool:
    """Fills in the test's evidence, unless it might notice a bug that it has not yet met."""
    try:
        known = _Evidence.model_validate_json(
            measured.package.memory.recall(key_of(measured, test, "evidence"))
        )
    except ValidationError:
        return False
    bugs = _bugs_for(measured, test)
    if not bugs.keys() <= known.failing.keys():
        return False
    test.on_base = [CaseResult(test.id + case, end, said) for case, end, said in known.on_base]
    test.sensitive = known.sensitive
    test.catches = [bug for name, bug in bugs.items() if known.failing[name]]
    test.hangs_on = [bug for name, bug in bugs.items() if name in known.hangs_on]
    for name, bug in bugs.items():
        for case in known.failing[name]:
            test.caught_by.setdefault(test.id + case, set()).add(bug.id)
    return True


def _bugs_for(measured: MeasuredPackage, test: PendingTest) -> dict[str, Mutant]:
    return {
        measured.package.name_of(bug): bug
        for bug in measured.baseline.unguarded
        if any(may_notice(bug, case, test.import_lines) for case in test.cases)
    }
