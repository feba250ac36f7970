"""Edits to existing tests. They are kept apart from the suggested commit, which only adds."""

from collections.abc import Sequence
from typing import Literal

from gates.values import IMPORTS, Frozen, TestFile


class TestUpdate(Frozen):
    file: str
    name: str
    before: str  # the test's source on the head
    after: str
    justification: str  # the words of the title, the description or the diff that ask for it
    quoted_from: Literal["title", "description", "diff"]


def count_tests(updates: Sequence[TestUpdate]) -> int:
    """An edit of a file's imports serves its tests, and counts only where it stands alone."""
    with_tests = {update.file for update in updates if update.name != IMPORTS}
    return sum(update.name != IMPORTS or update.file not in with_tests for update in updates)


class UpdateProposal(Frozen):
    """The very bytes that were proven, bound to one head."""

    version: Literal[1] = 1
    head: str
    message: str  # the commit message, with its trailers
    files: tuple[TestFile, ...]
    patch: bytes  # for `git apply`
