"""Edits to existing tests: each as before and after, with the words that ask for it."""

import difflib
import re

from bot.report.commit import Delivery
from bot.report.display import Display
from bot.report.markdown import block, paragraphs, plural
from bot.report.questions import changed_lines
from bot.values.results import RunResult, RunWarning, WarningKind
from bot.values.updates import TestUpdate, count_tests
from gates.values import IMPORTS

HOW_TO_APPROVE = re.compile(r"(?m)^Comment `/approve-tests updates` to .*")
_STEPS = {
    Delivery.PUSH: "Comment `/approve-tests updates` to commit {}.",
    Delivery.PATCH: "Comment `/approve-tests updates` to get {} as a patch.",
    Delivery.LOCAL: "Run again with `--apply-updates` to apply {}.",
}
_DISPLAY = Display(characters=500)
_SHARE_OF_A_REVIEW = 3


def updates_of(result: RunResult) -> tuple[TestUpdate, ...]:
    return result.updates if result.update_proposal else ()


def updates_fit(result: RunResult, max_bytes: int) -> bool:
    """They are shown whole or not at all, and leave most of the room to the rest."""
    return len(_edits(result).encode()) <= max_bytes // _SHARE_OF_A_REVIEW


def render_updates(result: RunResult, delivery: Delivery, *, is_done: bool, fits: bool) -> str:
    updates = updates_of(result)
    if not updates:
        return ""
    them, are = ("the update", "is") if count_tests(updates) == 1 else ("the updates", "are")
    if is_done and delivery is not Delivery.LOCAL:
        return f"{plural(count_tests(updates), 'update')} of existing tests {are} committed."
    if not fits:
        return (
            "The updates of existing tests are too long to show here, so none is offered. "
            "`testwright run` in a checkout writes them to a patch."
        )
    step = f"Applied {them}." if is_done else _STEPS[delivery].format(them)
    opening = "**Existing tests can be brought up to date.** Check that each new result is meant."
    return paragraphs(opening, _edits(result), step)


def without_mended(result: RunResult) -> RunResult:
    """As it stands once its updates are on the branch."""

    def is_mended(warning: RunWarning) -> bool:
        # A file that no longer loads is named in place of its tests.
        return warning.kind is WarningKind.BREAKS_EXISTING_TEST and any(
            warning.path == update.file
            and warning.text.startswith((f"`{update.name}`", f"`{update.file}`"))
            for update in result.updates
        )

    left = tuple(warning for warning in result.warnings if not is_mended(warning))
    return result.model_copy(update={"warnings": left})


def _edits(result: RunResult) -> str:
    if not result.update_proposal:
        return ""
    parts, shown = [], set()
    for update in result.updates:
        parts += [_reason(update), block(diff := _before_and_after(update), "diff")]
        shown |= {_bare(line) for line in changed_lines(diff)}
    # Nothing is committed unseen, such as an import that a renamed call needs.
    patch = result.update_proposal.patch.decode(errors="replace")
    if not shown.issuperset(map(_bare, changed_lines(patch))):
        parts += ["The whole edit:", block(patch, "diff")]
    return paragraphs(*parts)


def _reason(update: TestUpdate) -> str:
    quote = _DISPLAY.code if update.quoted_from == "diff" else _DISPLAY.prose
    name = "The imports" if update.name == IMPORTS else _DISPLAY.code(update.name)
    return (
        f"{name} in {_DISPLAY.code(update.file)}, "
        f"since the {update.quoted_from} says: “{quote(update.justification)}”"
    )


def _before_and_after(update: TestUpdate) -> str:
    before, after = (
        source.replace("\r\n", "\n").strip("\n").split("\n")
        for source in (update.before, update.after)
    )
    lines = list(difflib.unified_diff(before, after, lineterm="", n=5))[3:]
    return "\n".join(["--- before", "+++ after", *lines])


def _bare(line: str) -> str:
    return line[0] + line[1:].strip()
