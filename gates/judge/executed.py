"""Part of Passes: no line is offered that did not run, unless all it does is fail the test."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

from gates.baseline.package import InstalledPackage
from gates.contract.language import RequiredLine
from gates.judge.evidence import PendingTest, Rejection, by_file, not_rejected
from gates.judge.verdicts import Gate
from gates.values import Place

_ADVICE = (
    "Remove it, or make the test reach it, on a line of its own. "
    "Code that must never be called may only raise an error."
)


def check(
    package: InstalledPackage,
    tests: Sequence[PendingTest],
    offered_lines: Mapping[str, Collection[int]] | None,
    *,
    whole_files: bool,
) -> dict[Place, str]:
    """Reject the tests that need an offered line which never ran, and describe other such lines.

    Unless these are the very bytes to be pushed, a line that no test needs will be pruned away.
    """
    others = {}
    for group in by_file(tests):
        path = group[0].file.path
        for line, users in _never_ran(package, group) if not_rejected(group) else ():
            said = f"Line {line.number} never ran: `{line.text[:80].replace('`', chr(39))}`."
            if offered_lines is None or line.number in offered_lines.get(path, ()):
                for test in users or (group if whole_files else ()):
                    test.reject(Rejection(Gate.PASSES, f"{said} {_ADVICE}"))
            elif not_rejected(users):
                others[path, line.number] = said
    return others


def _never_ran(
    package: InstalledPackage, group: Sequence[PendingTest]
) -> list[tuple[RequiredLine, list[PendingTest]]]:
    """Each line that ran for none of a file's tests, with the tests that hold it or need it."""
    file = group[0].file
    ran = set(group[0].import_lines.get(file.path, ()))
    ran.update(*(case.lines.get(file.path, ()) for test in group for case in test.cases))
    shapes = package.syntax.inspect(file).tests

    @cache
    def needed_by(test: PendingTest) -> set[str]:
        alone = package.writer.prune(file, [test.shape.name])
        return {line.text for line in package.syntax.required_lines(alone)}

    def users(line: RequiredLine) -> list[PendingTest]:
        owners = {s.name for s in shapes if s.first_line <= line.number <= s.last_line}
        if owners:
            return [test for test in group if test.shape.name in owners]
        return [test for test in not_rejected(group) if line.text in needed_by(test)]

    required = package.syntax.required_lines(file)
    return [(line, users(line)) for line in required if ran.isdisjoint(line.evidence)]
