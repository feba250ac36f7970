"""The suggested commit: the very bytes that were proven, bound to one head."""

import hashlib
from typing import Literal

from gates.contract.language import Difference
from gates.judge.verdicts import OnBase
from gates.values import Frozen, TestFile


class Candidate(Frozen):
    """A test file that stands alone, before it has a path."""

    target: str  # the source file that it is about
    source: str


class OfferedTest(Frozen):
    number: int  # from 1, as in `/approve-tests 1 3`
    file: str
    name: str
    on_base: OnBase | None
    catches: tuple[str, ...]  # backticks mark code
    fingerprint: str
    alone: Candidate  # this test with what it needs, to be shown or proven again
    pins: bool = False  # it records what the code does now, knowing nothing of the intent
    difference: Difference | None = None
    asked_for: bool = False  # by an answer to a finding, so it need not catch a planted bug


class Insertion(Frozen):
    after_line: int  # in the head's version of the file; 0 for the top
    text: str


class ProposedFile(TestFile):
    is_new: bool
    insertions: tuple[Insertion, ...]

    @property
    def added_lines(self) -> frozenset[int]:
        """Their numbers in `content`."""
        numbers: list[int] = []
        for part in self.insertions:
            first = part.after_line + len(numbers) + 1
            numbers += range(first, first + part.text.removesuffix("\n").count("\n") + 1)
        return frozenset(numbers)


class Proposal(Frozen):
    version: Literal[1] = 1
    head: str
    message: str  # the commit message, with its trailers
    files: tuple[ProposedFile, ...]
    tests: tuple[OfferedTest, ...]
    patch: bytes  # for `git apply`

    @property
    def added_lines(self) -> int:
        return sum(len(file.added_lines) for file in self.files)

    @property
    def digest(self) -> str:
        """Changes when the tests or their numbers do, and not when only the head moves."""
        listed = "\n".join(f"{test.file} {test.name} {test.fingerprint}" for test in self.tests)
        return hashlib.sha256(listed.encode()).hexdigest()
