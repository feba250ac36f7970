"""Turns what the gates found into the entries and warnings of a result."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from bot.values.results import MutantCounts, RunWarning, TestEntry, WarningKind
from gates.baseline.result import Baseline
from gates.baseline.scope import Scope
from gates.contract.language import OutsideUse
from gates.contract.mutants import Fate, Mutant, MutantKind
from gates.contract.trials import file_of, id_of_test, name_of
from gates.judge.verdicts import Verdict

MOST_LISTED = 20


def notice(text: str, path: str | None = None, line: int | None = None) -> RunWarning:
    return RunWarning(kind=WarningKind.NOTICE, text=text, path=path, line=line)


def describe_use(use: OutsideUse) -> str:
    return f"A test uses {use.kind} ({_code(use.name)}), and the tests around it do not."


def caution(use: OutsideUse) -> RunWarning:
    return notice(describe_use(use), use.path, use.line).model_copy(update={"caution": True})


def _code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def describe(mutant: Mutant) -> str:
    if mutant.kind is MutantKind.UNDO:
        return "the edit undone"
    if not mutant.after:
        return f"{_code(mutant.before)} dropped"
    return f"{_code(mutant.before)} → {_code(mutant.after)}"


def catches(verdict: Verdict, among: Collection[Verdict]) -> tuple[str, ...]:
    """First those that the fewest other tests catch, since they show what this one is for."""
    catchers = Counter(mutant for each in among for mutant in each.catches)
    in_one_file = len({mutant.path for mutant in (*catchers, *verdict.catches)}) == 1

    def text(mutant: Mutant) -> str:
        file = "" if in_one_file else f" of {_code(mutant.path)}"
        return f"{describe(mutant)} on line {mutant.line}{file}"

    # An undone edit says little beside "fails without this change", so it goes last.
    ranked = sorted(
        verdict.catches, key=lambda m: (m.kind is MutantKind.UNDO, catchers[m], len(text(m)))
    )
    return tuple(map(text, ranked))


def entry_of(verdict: Verdict, among: Collection[Verdict]) -> TestEntry:
    return TestEntry(
        file=verdict.file,
        name=verdict.name,
        accepted=verdict.accepted,
        gate=verdict.gate,
        reason=verdict.reason,
        on_base=verdict.on_base,
        catches=catches(verdict, among),
    )


def unguarded_warnings(baseline: Baseline, caught: Collection[Mutant]) -> Iterator[RunWarning]:
    unsure = {result.mutant for result in baseline.mutants if not result.all_tests_ran}
    mutants = (mutant for mutant in baseline.unguarded if mutant not in caught)
    for mutant in sorted(mutants, key=lambda mutant: (mutant.path, mutant.line)):
        text = f"Every test still passes with {describe(mutant)}."
        if baseline.incomplete or mutant in unsure:
            text = (
                f"Could not tell whether a test fails with {describe(mutant)}: none that ran does."
            )
        yield RunWarning(kind=WarningKind.UNGUARDED, text=text, path=mutant.path, line=mutant.line)


def baseline_warnings(baseline: Baseline) -> Iterator[RunWarning]:
    broken: dict[str, list[str]] = defaultdict(list)
    for case, message in baseline.broken.items():
        broken[id_of_test(case)].append(message)
    for test, messages in broken.items():
        cases = f" ({len(messages)} cases)" if len(messages) > 1 else ""
        said = _code(messages[0].partition("\n")[0])
        text = f"{_code(name_of(test) or test)}{cases} passed before and now fails: {said}"
        yield RunWarning(kind=WarningKind.BREAKS_EXISTING_TEST, text=text, path=file_of(test))
    yield from map(notice, baseline.notices)


def scope_notices(scope: Scope) -> Iterator[RunWarning]:
    by_reason = defaultdict(list)
    for file in scope.skipped:
        by_reason[file.reason].append(file.path)
    for reason, paths in by_reason.items():
        if len(paths) > MOST_LISTED:
            yield notice(f"Skipped {_code(paths[0])} and {len(paths) - 1} more like it: {reason}.")
        else:
            yield from (notice(f"Skipped {_code(path)}: {reason}.", path) for path in paths)
    if scope.packages and scope.unsupported:
        yield notice(f"No tests can be written for the changes in {', '.join(scope.unsupported)}.")


def count_mutants(baselines: Sequence[Baseline], caught: Collection[Mutant]) -> MutantCounts:
    fates = Counter(result.fate for baseline in baselines for result in baseline.mutants)
    return MutantCounts(
        planted=fates.total(),
        missed_by_suite=fates[Fate.SURVIVED],
        caught=len(caught),
        timed_out=fates[Fate.TIMED_OUT],
        broken=fates[Fate.BROKEN],
        not_run=fates[Fate.NOT_RUN],
        all_tests_ran=all(
            not baseline.incomplete and all(result.all_tests_ran for result in baseline.mutants)
            for baseline in baselines
        ),
    )
