"""Where tests use the network, other processes or the environment, and their neighbours do not."""

from collections.abc import Sequence

from bot.pipeline.destination import editable_tests
from gates.baseline.package import InstalledPackage
from gates.contract.language import OutsideUse
from gates.repo.change import ChangedFile
from gates.values import TestFile


def new_uses(
    package: InstalledPackage, files: Sequence[TestFile], changed: Sequence[ChangedFile] = ()
) -> list[OutsideUse]:
    """The first of each kind in each file.

    The neighbours are the tests that the file held before, or for a new file the nearest tests.
    """
    nearest = [path for file in package.sources for path in package.writer.nearest_tests(file.path)]
    judged = {file.path for file in files}
    found = []
    for file in files:
        before = package.workspace.read(file.path)
        if before == file.content:
            before = next((each.before for each in changed if each.path == file.path), None)
        if before is None:
            neighbours = editable_tests(package, (path for path in nearest if path not in judged))
        else:
            neighbours = [TestFile(path=file.path, content=before)]
        usual = {use.kind for near in neighbours for use in package.syntax.outside_uses(near)}
        for use in package.syntax.outside_uses(file):
            if use.kind not in usual:
                usual.add(use.kind)
                found.append(use)
    return found
