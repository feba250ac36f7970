"""Part of Fits: the tests that a commit adds are exactly those that were proven.

This holds for every language, whatever its writer or the repository's formatter did to a file.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from gates.baseline.package import InstalledPackage
from gates.contract.trials import Session, SessionReport, id_of_test, name_of
from gates.judge.evidence import PendingTest, Rejection, SessionRequest, by_file
from gates.judge.verdicts import Gate
from gates.values import TestFile

# By a file's path and content, the names of its tests.
Listings = dict[tuple[str, bytes | None], set[str]]


def requests(
    package: InstalledPackage, files: Sequence[TestFile], listings: Listings
) -> Iterator[SessionRequest]:
    """Lists each file's tests as it is on the head. Its first run lists them as committed."""
    for file in files:
        if content := package.workspace.read(file.path):
            version = TestFile(path=file.path, content=content)
            session = Session((file.path,), trials=(), overlay={file.path: content})
            yield SessionRequest(session, partial(read, package, version, listings))


def read(
    package: InstalledPackage, file: TestFile, listings: Listings, report: SessionReport
) -> None:
    if report.collected is None:
        names = {shape.name for shape in package.syntax.inspect(file).tests}
    else:
        names = {name_of(id_of_test(case)) for case in report.collected}
    listings[file.path, file.content] = names


def check(package: InstalledPackage, tests: Sequence[PendingTest], listings: Listings) -> None:
    for group in by_file(tests):
        file, proven = group[0].file, {test.shape.name for test in group}
        after = listings.get((file.path, file.content), set())
        before = listings.get((file.path, package.workspace.read(file.path)), set())
        faults = {
            "would also add `{}`, which was not proven": after - before - proven,
            "would replace the existing test `{}`": (before - after) | (before & proven),
        }
        for fault, names in faults.items():
            for test in group if names else ():
                test.reject(Rejection(Gate.FITS, f"Its commit {fault.format(min(names))}."))
