"""Proving a fix: with it the reproduction passes, and so do the tests that passed without it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import ndiff

from gates.baseline.on_head import halves
from gates.baseline.package import InstalledPackage
from gates.contract.trials import Session, SessionReport, Status, Trial, file_of, name_of
from gates.findings.reach import cases_to_try
from gates.findings.versions import Ending, Versions, complaint, ending, failures, passing
from gates.judge.verdicts import Verdict
from gates.values import Overlay, TestFile

MOST_CHANGED_LINES = 30
_MOST_NAMED = 5

# Tests that passed the gates, by the file that they were judged in.
NewTests = Mapping[TestFile, Sequence[Verdict]]


@dataclass(frozen=True)
class Edit:
    """Whole lines of a source file, and those to put in their place."""

    path: str
    old: tuple[str, ...]
    new: tuple[str, ...]
    near: int = 0  # the line that decides between several matches


@dataclass(frozen=True)
class TriedFix:
    files: Mapping[str, bytes] = field(default_factory=dict)
    problem: str = ""  # why it is not proven
    # It works, but tests of the repository that fail on the base fail with it too.
    goes_against_author: bool = False
    breaks: tuple[Verdict, ...] = ()  # new tests, which cannot be offered beside it
    also_cures: frozenset[TestFile] = frozenset()  # among the other reproductions


def try_fix(
    versions: Versions,
    edits: Sequence[Edit],
    reproduction: TestFile,
    new_tests: NewTests,
    others: Collection[TestFile] = (),
) -> TriedFix:
    """Raises DeadlineError."""
    try:
        files = edited(versions.measured.package, edits)
    except ValueError as error:
        return TriedFix(problem=f"It cannot be applied: {error}.")
    reproductions = [reproduction, *others]
    own, *rest = versions.run([versions.on_head(file, edited=files) for file in reproductions])
    if ending(own) is not Ending.PASSES:
        return TriedFix(problem=f"The reproduction still fails with it: {complaint(own)}")
    cured = (f for f, report in zip(others, rest, strict=True) if ending(report) is Ending.PASSES)
    tried = TriedFix(files, also_cures=frozenset(cured))
    green = cases_to_try(versions.measured, files)
    sessions = [
        versions.on_head(file, [Trial(tuple(test.id for test in tests))], files)
        for file, tests in new_tests.items()
    ]
    old = _existing(versions, green, files)
    reports = versions.run([*old, *sessions])
    existing = reports[: len(old)]
    for report in existing:
        if report.problem or set(report.load_errors) & set(map(file_of, green)):
            return TriedFix(problem=f"The existing tests do not load with it: {complaint(report)}")
    if broken := _not_passing(existing, green):
        tried = _blame(versions, tried, green, broken)
    by_file = zip(new_tests.values(), map(passing, reports[len(old) :]), strict=True)
    breaks = (test for tests, passed in by_file for test in tests if test.id not in passed)
    return replace(tried, breaks=tuple(breaks))


def _not_passing(reports: Sequence[SessionReport], cases: Sequence[str]) -> dict[str, str]:
    """By id, with why."""
    ran = {case.id: case for report in reports for case in report.trials[0].cases}
    return {
        case: ran[case].message if case in ran else "it did not run"
        for case in cases
        if case not in ran or ran[case].status is not Status.PASSED
    }


def _existing(versions: Versions, cases: Sequence[str], overlay: Overlay) -> list[Session]:
    sessions = []
    for files in halves(list(dict.fromkeys(map(file_of, cases)))):
        own = tuple(case for case in cases if file_of(case) in files)
        trial = Trial(own, seconds_per_test=versions.measured.seconds_per_test)
        sessions.append(Session(files, (trial,), overlay, until=versions.until))
    return sessions


def _blame(
    versions: Versions, tried: TriedFix, green: Sequence[str], broken: Mapping[str, str]
) -> TriedFix:
    """A test that passes on the head and fails on the base is the author's word for the change."""
    suspects = set(map(file_of, broken))

    def again(overlay: Overlay) -> list[SessionReport]:
        sessions = _existing(versions, green, overlay)
        return versions.run([s for s in sessions if not suspects.isdisjoint(s.test_files)])

    # A test that only failed by chance, as a timed one does under load, says nothing of the fix.
    head, still_broken = again({}), _not_passing(again(tried.files), [*broken])
    if not any(map(passing, head)):
        return TriedFix(problem=f"The existing tests could not be run again: {complaint(head[0])}")
    failing_anyway = _not_passing(head, [*broken])
    if not (blamed := [case for case in still_broken if case not in failing_anyway]):
        return tried
    old_code = _existing(versions, blamed, versions.measured.package.base)
    base = versions.run([replace(session, on_base=True) for session in old_code])
    failing_on_base = {case.id for report in base for case in failures(report)}
    unloaded = {path for report in base for path in report.load_errors}
    named = (f"`{name_of(case)}` ({broken[case][:300]})" for case in blamed[:_MOST_NAMED])
    return TriedFix(
        problem=f"With it, these tests of the repository fail: {'; '.join(named)}",
        goes_against_author=any(c in failing_on_base or file_of(c) in unloaded for c in blamed),
    )


def edited(package: InstalledPackage, edits: Sequence[Edit]) -> dict[str, bytes]:
    """Raises ValueError. Only the change's own source files may be edited."""
    changed = sum(line[0] in "+-" for edit in edits for line in ndiff(edit.old, edit.new))
    if not 0 < changed <= MOST_CHANGED_LINES:
        raise ValueError(f"it changes {changed} lines, and 1 to {MOST_CHANGED_LINES} are allowed")
    sources, files = {file.path: file.after or b"" for file in package.sources}, {}
    for edit in edits:
        if edit.path not in sources:
            raise ValueError(f"{edit.path} is not one of the changed source files")
        if not all(line.replace("\t", "").isprintable() for line in {*edit.new} - {*edit.old}):
            raise ValueError("it holds invisible characters")
        text = _applied(edit, sources[edit.path].decode())
        files[edit.path] = sources[edit.path] = text.encode()
    return files


def _applied(edit: Edit, text: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    bare, old = [line.rstrip() for line in lines], [line.rstrip() for line in edit.old]
    matches = [n for n in range(len(lines)) if old and bare[n : n + len(old)] == old]
    if not matches:
        raise ValueError(f"its old lines are not in {edit.path}, exactly and as whole lines")
    start = min(matches, key=lambda n: abs(n + 1 - edit.near))
    newline = "\r\n" if lines[start].endswith("\r\n") else "\n"
    lines[start : start + len(old)] = [line + newline for line in edit.new]
    return "".join(lines)


def edits_in(diff: str) -> list[Edit]:
    """A unified diff's hunks, which then apply wherever their lines have moved to."""
    edits = []
    for part in re.split(r"(?m)^diff --git .*\n--- .*\n\+\+\+ b/", diff)[1:]:
        path, *hunks = re.split(r"(?m)^@@ -(\d+).*\n", part)
        for first, body in zip(hunks[::2], hunks[1::2], strict=True):
            lines = body.replace("\r\n", "\n").split("\n")
            old = tuple(line[1:] for line in lines if line.startswith((" ", "-")))
            new = tuple(line[1:] for line in lines if line.startswith((" ", "+")))
            edits.append(Edit(path.rstrip("\t\n"), old, new, int(first)))
    return edits
