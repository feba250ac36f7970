"""Edits to existing tests. They are kept apart from the suggested commit, which only adds."""

from typing import Literal

from gates.values import Frozen, TestFile


class TestUpdate(Frozen):
    file: str
    name: str
    before: str  # the test's source on the head
    after: str
    justification: str  # the words of the title, the description or the diff that ask for it
    quoted_from: Literal["title", "description", "diff"]


class UpdateProposal(Frozen):
    """The very bytes that were proven, bound to one head."""

    version: Literal[1] = 1
    head: str
    message: str  # the commit message, with its trailers
    files: tuple[TestFile, ...]
    patch: bytes  # for `git apply`
