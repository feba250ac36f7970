"""Compares two results of one call, and ignores the differences that are only noise."""

import re
from dataclasses import dataclass
from enum import IntEnum

from gates.contract.language import RAISES
from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.focus import Focus
from gates.languages.python.explore.runs import CallResult, Raised, Version
from gates.values import Place

_ABSENT_NAME = re.compile(r"is not defined|has no attribute|cannot import name|No module named")
_ABSENT_PARAMETER = re.compile(r"unexpected keyword|positional arguments? but")
_EMPTY_INPUT = re.compile(r"(?<![\w)\]'])(\(\)|\[\]|''|\{\})(?=[,) ]|$)")


class ContrastKind(IntEnum):
    VALUE = 0
    WORKS = 1  # it returns, where the other version raises
    REJECTS = 2  # a `raise` statement in a changed function refuses the input
    WARNS = 3
    PRINTS = 4
    CRASHES = 5


@dataclass(frozen=True)
class Contrast:
    kind: ContrastKind
    before: str
    after: str
    view: str = "@"


@dataclass(frozen=True, eq=False)
class Observation:
    call: Call
    against: Version
    contrast: Contrast
    head: CallResult
    other: CallResult
    lines: frozenset[Place]  # the changed ones that it runs

    @property
    def oddness(self) -> int:
        """The call's own, and more for a result that makes a weak or an awkward assertion."""
        contrast = self.contrast
        says_little = contrast.after in ("None", "''", "b''", "[]", "{}", "()")
        # It shows little if a planted bug only crashes, or if the call itself fails on the base.
        error = self.other.error
        by_accident = error is not None and (self.against != "base" or error.at is None)
        is_warning = contrast.kind is ContrastKind.WARNS
        warns_besides = self.head.setup_warned or (bool(self.head.warnings) and not is_warning)
        is_empty = contrast.after in ("0", "0.0") or bool(_EMPTY_INPUT.search(self.call.observed))
        is_degenerate = is_empty and not self.call.note
        awkward = 4 * says_little + 3 * warns_besides + 3 * by_accident + 2 * is_degenerate
        return self.call.oddness + awkward + 2 * contrast.view.startswith("@.")

    @property
    def cost(self) -> tuple[int, str]:
        """Lower for the test that a maintainer would rather read."""
        penalty = 40 * self.oddness + 400 * self.head.has_unrun_lines
        return penalty + self.call.size + len(self.contrast.after), self.call.body


def contrasted(
    call: Call, against: Version, head: CallResult, other: CallResult, focus: Focus
) -> Observation | None:
    if not head.finished or not other.finished:
        return None
    if against == "base" and other.error and _is_absence(other.error):
        return None
    contrast = _raised(head, other, focus) if head.error else _returned(head, other)
    if contrast is None or (contrast.kind is ContrastKind.CRASHES and against != "base"):
        return None
    return Observation(call, against, contrast, head, other, changed_lines(head, focus))


def changed_lines(result: CallResult, focus: Focus) -> frozenset[Place]:
    """Those that the observed expression runs or, failing that, its set-up."""
    numbers = range(len(focus.functions))
    everywhere = {(function, line) for function, _, line in result.arcs}
    for reached in (result.direct, everywhere):
        known = ((focus.functions[n].path, line) for n, line in reached if n in numbers)
        if lines := focus.changed.intersection(known):
            return frozenset(lines)
    return frozenset()


def _is_absence(error: Raised) -> bool:
    """The call uses a name that the change adds, which shows no change in behaviour."""
    in_call = error.at is None and _ABSENT_NAME.search(error.message)
    return bool(in_call or _ABSENT_PARAMETER.search(error.message))


def _raised(head: CallResult, other: CallResult, focus: Focus) -> Contrast | None:
    error = head.error
    if error is None or (other.in_setup and not head.in_setup):
        return None
    is_rejection = (
        error.deliberate and error.at is not None and focus.function_at(error.at) is not None
    )
    if other.error:
        # One error turning into another is noise, unless a new check replaces an accident.
        replaces_accident = error.at in focus.changed and not other.error.deliberate
        if not replaces_accident or other.error.kind == error.kind or not is_rejection:
            return None
    kind = ContrastKind.REJECTS if is_rejection else ContrastKind.CRASHES
    worked = any(seen != "None" for seen in (other.views or {}).values())
    if error.deliberate and (head.in_setup or not (is_rejection or worked)):
        return None
    view = next(iter(other.views or ()), "@")
    return Contrast(kind, _shown(other, view), _shown(head, view))


def _returned(head: CallResult, other: CallResult) -> Contrast | None:
    views, others = head.views or {}, other.views or {}
    if other.error:
        view = next(iter(views), None)
        before = _shown(other, view)
        return Contrast(ContrastKind.WORKS, before, views[view], view) if view else None
    shared = [view for view in views if view in others]
    differing = [view for view in shared if not _same(views[view], others[view])]
    if differing:
        return Contrast(ContrastKind.VALUE, others[differing[0]], views[differing[0]], differing[0])
    if views and others and not shared:
        view = next((v for v in views if views[v] not in ("()", "[]", "{}")), next(iter(views)))
        return Contrast(ContrastKind.VALUE, next(iter(others.values())), views[view], view)
    if new := [warning for warning in head.warnings if warning not in other.warnings]:
        (_, name), message = new[0]
        before = f"warns: {other.warnings[0][1]}" if other.warnings else "no warning"
        return Contrast(ContrastKind.WARNS, before, f"{name}: {message}")
    if head.printed != other.printed and len(head.printed) < 240:
        return Contrast(
            ContrastKind.PRINTS, f"prints {other.printed!r}", f"prints {head.printed!r}"
        )
    return None


def _same(one: str, other: str) -> bool:
    """Whether two literals are equal, ignoring the last digits of a float."""
    try:
        is_exact = one.lstrip("-").isdigit() and other.lstrip("-").isdigit()
        return one == other if is_exact else f"{float(one):.6g}" == f"{float(other):.6g}"
    except ValueError:
        return one == other


def _shown(result: CallResult, view: str | None) -> str:
    if result.error:
        message = result.error.message.partition("\n")[0][:120]
        message = re.sub(r" at 0x[0-9a-fA-F]+", "", message)
        return f"{RAISES}{result.error.kind[1]}" + (f": {message}" if message else "")
    return (result.views or {}).get(view or "@", "a result")
