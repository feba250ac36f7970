"""How two outcomes of one probe differ, where the difference is worth a reader's time."""

import re
from dataclasses import dataclass
from enum import IntEnum

from gates.contract.language import RAISES
from gates.languages.python.explore.calls import Probe
from gates.languages.python.explore.focus import Focus, Place
from gates.languages.python.explore.runs import Outcome, Raised, Version

_ABSENT_NAME = re.compile(r"is not defined|has no attribute|cannot import name|No module named")
_ABSENT_PARAMETER = re.compile(r"unexpected keyword|positional arguments? but")
_EMPTY_INPUT = re.compile(r"(?<![\w)\]'])(\(\)|\[\]|''|\{\})(?=[,) ]|$)")


class Kind(IntEnum):
    VALUE = 0
    WORKS = 1  # where the other version raises
    REJECTS = 2  # on purpose
    WARNS = 3
    PRINTS = 4
    CRASHES = 5


@dataclass(frozen=True)
class Contrast:
    kind: Kind
    before: str
    after: str
    view: str = "@"


@dataclass(frozen=True, eq=False)
class Finding:
    probe: Probe
    against: Version
    contrast: Contrast
    head: Outcome
    other: Outcome
    lines: frozenset[Place]  # the changed ones that it runs

    @property
    def oddness(self) -> int:
        """The probe's own, and more for a result that makes a weak or an awkward assertion."""
        contrast = self.contrast
        says_little = contrast.after in ("None", "''", "b''", "[]", "{}", "()")
        # A planted bug that merely crashes, or a probe that trips over the base's result.
        error = self.other.error
        by_accident = error is not None and (self.against != "base" or error.at is None)
        is_warning = contrast.kind is Kind.WARNS
        warns_besides = self.head.noisy or (bool(self.head.warnings) and not is_warning)
        is_empty = contrast.after in ("0", "0.0") or bool(_EMPTY_INPUT.search(self.probe.observed))
        is_degenerate = is_empty and not self.probe.note
        awkward = 4 * says_little + 3 * warns_besides + 3 * by_accident + 2 * is_degenerate
        return self.probe.oddness + awkward + 2 * contrast.view.startswith("@.")

    @property
    def cost(self) -> tuple[int, str]:
        """Lower for the test that a maintainer would rather read."""
        return 40 * self.oddness + self.probe.size + len(self.contrast.after), self.probe.body


def finding(
    probe: Probe, against: Version, head: Outcome, other: Outcome, focus: Focus
) -> Finding | None:
    if not head.finished or not other.finished:
        return None
    if against == "base" and other.error and _is_absence(other.error):
        return None
    found = _raised(head, other, focus) if head.error else _returned(head, other)
    if found is None or (found.kind is Kind.CRASHES and against != "base"):
        return None
    return Finding(probe, against, found, head, other, changed_lines(head, focus))


def changed_lines(outcome: Outcome, focus: Focus) -> frozenset[Place]:
    """Those that the observed expression runs or, failing that, its set-up."""
    numbers = range(len(focus.targets))
    everywhere = {(target, line) for target, _, line in outcome.arcs}
    for reached in (outcome.direct, everywhere):
        known = ((focus.targets[n].path, line) for n, line in reached if n in numbers)
        if lines := focus.changed.intersection(known):
            return frozenset(lines)
    return frozenset()


def _is_absence(error: Raised) -> bool:
    """The probe uses a name that the change adds, which shows no change in behaviour."""
    in_probe = error.at is None and _ABSENT_NAME.search(error.message)
    return bool(in_probe or _ABSENT_PARAMETER.search(error.message))


def _raised(head: Outcome, other: Outcome, focus: Focus) -> Contrast | None:
    error = head.error
    if error is None or (other.early and not head.early):
        return None
    is_deliberate = error.meant and error.at is not None and focus.target_at(error.at) is not None
    if other.error:
        # One error turning into another is noise, unless a new check replaces an accident.
        replaces_accident = error.at in focus.changed and not other.error.meant
        if not replaces_accident or other.error.kind == error.kind or not is_deliberate:
            return None
    kind = Kind.REJECTS if is_deliberate else Kind.CRASHES
    worked = any(seen != "None" for seen in (other.views or {}).values())
    if (head.early and error.meant) or (kind is Kind.CRASHES and error.meant and not worked):
        return None
    view = next(iter(other.views or ()), "@")
    return Contrast(kind, _shown(other, view), _shown(head, view))


def _returned(head: Outcome, other: Outcome) -> Contrast | None:
    views, others = head.views or {}, other.views or {}
    if other.error:
        view = next(iter(views), None)
        return Contrast(Kind.WORKS, _shown(other, view), views[view], view) if view else None
    shared = [view for view in views if view in others]
    differing = [view for view in shared if not _same(views[view], others[view])]
    if differing:
        return Contrast(Kind.VALUE, others[differing[0]], views[differing[0]], differing[0])
    if views and others and not shared:
        view = next((v for v in views if views[v] not in ("()", "[]", "{}")), next(iter(views)))
        return Contrast(Kind.VALUE, next(iter(others.values())), views[view], view)
    if new := [warning for warning in head.warnings if warning not in other.warnings]:
        (_, name), message = new[0]
        before = f"warns: {other.warnings[0][1]}" if other.warnings else "no warning"
        return Contrast(Kind.WARNS, before, f"{name}: {message}")
    if head.printed != other.printed and len(head.printed) < 240:
        return Contrast(Kind.PRINTS, f"prints {other.printed!r}", f"prints {head.printed!r}")
    return None


def _same(one: str, other: str) -> bool:
    """As `==` in a test would have it, and ignoring the last digits of a float."""
    try:
        is_exact = one.lstrip("-").isdigit() and other.lstrip("-").isdigit()
        return one == other if is_exact else f"{float(one):.6g}" == f"{float(other):.6g}"
    except ValueError:
        return one == other


def _shown(outcome: Outcome, view: str | None) -> str:
    if outcome.error:
        message = outcome.error.message.partition("\n")[0][:120]
        message = re.sub(r" at 0x[0-9a-f]+", "", message)
        return f"{RAISES}{outcome.error.kind[1]}" + (f": {message}" if message else "")
    return (outcome.views or {}).get(view or "@", "a result")
