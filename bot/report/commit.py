"""The suggested commit: its lines, and how to apply it by hand."""

import base64
from collections.abc import Sequence
from enum import StrEnum

from bot.report.display import Display, language_of
from bot.report.markdown import block, clip, code, details, is_shown_exactly, paragraphs
from bot.values.proposal import OfferedTest, Proposal, ProposedFile
from bot.values.updates import UpdateProposal

_END = "TESTWRIGHT_PATCH"


class Delivery(StrEnum):
    PUSH = "push"
    PATCH = "patch"  # the bot cannot push to the branch
    LOCAL = "local"


def render_commit(proposal: Proposal, display: Display) -> str:
    subject, size = clip(proposal.message.partition("\n")[0], 200), f"(+{proposal.added_lines})"
    files = paragraphs(*map(_file, proposal.files))
    if display.terminal:
        return paragraphs(f"**Suggested commit:** {code(subject)} {size}", files)
    return details("Suggested commit:", files, code=subject, after=size)


def render_alone(test: OfferedTest) -> str:
    """One test with what it needs, for when the whole commit does not fit."""
    return details(f"Test {test.number}", block(test.alone.source, language_of(test.file)))


def apply_command(proposal: Proposal | UpdateProposal) -> str:
    """One command to paste into a POSIX shell, at the root of a checkout."""
    patch = proposal.patch.decode(errors="surrogateescape")
    # A browser changes line endings, and a terminal takes a tab for a request to complete.
    if is_shown_exactly(patch) and "\t" not in patch and _END not in patch:
        return block(f"git apply <<'{_END}'\n{patch}{_END}", "sh")
    encoded = base64.encodebytes(proposal.patch).decode()
    return block(
        f"base64 -d <<'{_END}' | git apply\n{_without_leading_slashes(encoded)}{_END}", "sh"
    )


def suggestion_note(numbers: Sequence[int]) -> str:
    """What stands above a forge's own one-click suggestion."""
    tests = f"Test{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
    return f"{tests} of the review, to add with one click instead of `/approve-tests`."


def _without_leading_slashes(encoded: str) -> str:
    """`block` would indent such a line, which not every `base64` accepts."""
    while "\n/" in encoded:
        encoded = encoded.replace("\n/", "/\n").replace("\n\n", "\n")
    return encoded


def _file(file: ProposedFile) -> str:
    if file.is_new:
        content = "".join(insertion.text for insertion in file.insertions)
        return f"New file {code(file.path)}\n\n{block(content, language_of(file.path))}"
    lines = []
    for insertion in file.insertions:
        where = f"after line {insertion.after_line}" if insertion.after_line else "at the top"
        added = insertion.text.replace("\r\n", "\n").strip("\n").split("\n")
        lines += [f"@@ {where} @@", *(f"+{line}" for line in added)]
    diff = block("\n".join(lines), "diff")
    return f"In {code(file.path)}\n\n{diff}"
