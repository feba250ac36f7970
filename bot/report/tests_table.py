"""What the tests were shown to do, and what became of the others."""

from collections import Counter
from collections.abc import Sequence

from bot.report.display import Display
from bot.report.findings import notes_of, of_kind, questions_of, with_place
from bot.report.markdown import paragraphs, plural, table
from bot.report.outcomes import is_partial
from bot.values.proposal import OfferedTest
from bot.values.results import (
    ChecklistItem,
    MutantCounts,
    RunResult,
    RunWarning,
    TestEntry,
    WarningKind,
)
from gates.judge.verdicts import Gate, OnBase

ON_BASE = {
    OnBase.FAILS: "fails",
    OnBase.PASSES: "passes",
    OnBase.MISSING: "uses new code",
    None: "not run",
}
_DIAGNOSES = {
    "invalid_test": "an invalid test",
    "wrong_expectation": "a wrong expectation",
    "possible_bug": "a possible bug",
}
_MOST_CATCHES = 2
_MOST_NAMES = 3


def what_they_show(result: RunResult, tests: Sequence[OfferedTest]) -> str:
    counts, one = result.mutants, len(tests) == 1
    failing = sum(test.on_base is OnBase.FAILS for test in tests)
    sentences = []
    if counts.caught:
        bugs = _share(counts.caught, counts.missed_by_suite, "planted bug")
        missed = "the current tests miss" if counts.all_tests_ran else "no test that ran noticed"
        sentences.append(f"{'It catches' if one else 'They catch'} {bugs} that {missed}.")
    if failing == len(tests):
        sentences.append(f"{'It fails' if one else 'Each fails'} without this change.")
    elif failing:
        sentences.append(
            f"{failing} of them {'fails' if failing == 1 else 'fail'} without this change."
        )
    return " ".join(sentences)


def _share(part: int, whole: int, noun: str) -> str:
    if part < whole:
        return f"{part} of the {plural(whole, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(part) or f"all {plural(part, noun)}"


def render_table(tests: Sequence[OfferedTest], display: Display) -> str:
    if not tests:
        return ""
    rows = [
        [
            str(test.number),
            display.code(test.name) + " (pins current behaviour)" * test.pins,
            ON_BASE[test.on_base],
            catches(test.catches, display),
        ]
        for test in tests
    ]
    return paragraphs(
        table(["", "Test", "Without this change", "Catches"], rows), _pins(tests, display)
    )


def catches(bugs: Sequence[str], display: Display) -> str:
    listed = "; ".join(map(display.prose, dict.fromkeys(bugs[:_MOST_CATCHES])))
    more = len(bugs) - _MOST_CATCHES
    return f"{listed}; and {more} more" if more > 0 else listed or "–"


def _pins(tests: Sequence[OfferedTest], display: Display) -> str:
    if not any(test.pins for test in tests):
        return ""
    rows = [
        [
            str(test.number),
            display.code(difference.call.strip().rpartition("\n")[2]),
            display.code(difference.before),
            display.code(difference.after),
        ]
        for test in tests
        if test.pins and (difference := test.difference)
    ]
    return paragraphs(
        "A test that pins current behaviour was made by running the code, not from knowing what "
        "it should do. Check that each result is the one you want.",
        table(["", "Call", "Before", "After"], rows) if rows else "",
    )


def render_details(result: RunResult, display: Display, *, rejected: bool = True) -> str:
    unguarded = _spread(of_kind(result, WarningKind.UNGUARDED))
    notices = [] if is_partial(result) else notes_of(result)
    # A first try that was then mended would read as the offered test's own rejection.
    mended = {test.name for test in result.tests if test.offered}
    refused = [t for t in result.tests if rejected and not t.accepted and t.name not in mended]
    if questions_of(result):
        # Such a test is a finding's reproduction, or shows the same fault as one.
        refused = [test for test in refused if test.diagnosis != "possible_bug"]
    met = sum(bool(item.tests) for item in result.checklist)
    return paragraphs(
        display.fold(
            f"Still unguarded ({len(unguarded)})",
            display.listing(unguarded, lambda warning: with_place(warning, display)),
        ),
        display.fold(
            f"Rejected ({len(refused)})",
            display.listing(_by_reason(refused), lambda tests: rejection(tests, display)),
        ),
        display.fold(
            f"Checklist ({met} of {len(result.checklist)} tested)",
            display.listing(result.checklist, lambda item: _checklist_line(item, result, display)),
        ),
        display.fold(
            f"Notes ({len(notices)})",
            display.listing(notices, lambda warning: with_place(warning, display)),
        ),
    )


def _spread(warnings: Sequence[RunWarning]) -> list[RunWarning]:
    """Each line's first before any line's second, since the list may be cut short."""
    seen: Counter[tuple[str | None, int | None]] = Counter()
    turns = []
    for warning in warnings:
        seen[warning.path, warning.line] += 1
        turns.append(seen[warning.path, warning.line])
    return [warnings[index] for index in sorted(range(len(warnings)), key=turns.__getitem__)]


def _by_reason(tests: Sequence[TestEntry]) -> list[list[TestEntry]]:
    groups: dict[tuple[object, ...], list[TestEntry]] = {}
    for test in tests:
        groups.setdefault((test.gate, test.diagnosis, test.reason), []).append(test)
    return list(groups.values())


def rejection(tests: Sequence[TestEntry], display: Display) -> str:
    """Of tests that share one reason."""
    test = tests[0]
    if test.gate in (None, Gate.COULD_NOT_RUN):
        stage = "could not run" if test.gate else "withheld"
    else:
        stage = f"{str(test.gate).capitalize()} gate"
    diagnosis = f", taken for {_DIAGNOSES[test.diagnosis]}" if test.diagnosis else ""
    names = ", ".join(display.code(each.name or each.file) for each in tests[:_MOST_NAMES])
    others = f" and {len(tests) - _MOST_NAMES} more" if len(tests) > _MOST_NAMES else ""
    return f"{names}{others} ({stage}{diagnosis}): {display.prose(test.reason)}"


def _checklist_line(item: ChecklistItem, result: RunResult, display: Display) -> str:
    # Placing can put a test into another class or `describe`.
    wanted = {name.rpartition("::")[2] for name in item.tests}
    names = [t.name for t in result.tests if t.offered and t.name.rpartition("::")[2] in wanted]
    if names:
        state = ", ".join(map(display.code, names[:_MOST_NAMES]))
    else:
        state = "a test passed, but was not among the few kept" if item.tests else "no test"
    scenario = f"{display.prose(item.scenario).rstrip('.')} ({item.kind.replace('_', ' ')})"
    requirement = display.prose(item.requirement).rstrip(".")
    return f"{'✓' if item.tests else '✗'} {requirement}: {scenario} – {state}"


def render_footer(result: RunResult, display: Display) -> str:
    parts = [_planted(result.mutants), _duration(sum(result.seconds.values()))]
    if result.cost.calls:
        dollars = result.cost.dollars
        price = "price unknown" if dollars is None else f"${dollars:.2f}"
        parts.append("under $0.01" if price == "$0.00" and dollars else price)
    parts += [display.prose(result.generator), f"run {display.code(result.run_id)}"]
    line = " · ".join(filter(None, parts))
    return line if display.terminal else f"<sub>{line}</sub>"


def _planted(counts: MutantCounts) -> str:
    if not counts.planted:
        return ""
    undecided = {"timed out": counts.timed_out, "broken": counts.broken, "not run": counts.not_run}
    listed = ", ".join(f"{count} {fate}" for fate, count in undecided.items() if count)
    return f"{plural(counts.planted, 'bug')} planted{f' ({listed})' if listed else ''}"


def _duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
