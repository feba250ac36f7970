"""Added tests that assert nothing, or only their own mocks.

Their text picks the few that are worth running, and a run decides.
"""

import builtins
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gates.contract.mutants import Fate, choose
from gates.contract.trials import Status, file_of
from gates.existing.bugs import bugs_under
from gates.existing.parts import Parts, words
from gates.existing.versions import Version, able_to_notice

BUGS_FOR_A_TEST = 12
_MOCKS = re.compile(r"(?i)mock|patch|stub|spy|\b(jest|vi)\.fn\b")
_REPLACES = re.compile(r"(?i)(?:patch(?:\.object)?|setattr|mock(?:\.method)?|stub|spyOn)\(([^()]*)")
_MOCKED_MODULE = re.compile(r"""\b(?:jest|vi)\.mock\(\s*(['"][^'"]+['"])""")
_CALL = re.compile(r"(?<![\w$.)\]])([A-Za-z_$][\w$.]*)\s*\(")
_OWN_NAME = re.compile(r"(\w+)\s*=(?!=)|\b(?:as|def) (\w+)")
_MAY_ASSERT = re.compile(
    r"(?i)(check|verify|expect|assert|valid|compare|fail|(get|find)\w*By)\w*[(.]"
)
_FROM_HELPERS = re.compile(r"(?m)^from (?:\.|tests?\b|conftest|\w*helper)\S* import (\([^)]*\)|.*)")
_NOT_THE_CODE = re.compile(r"(?i)mock|patch|stub|spy|assert|expect")
_TOOLS = {
    *dir(builtins),
    *keyword.kwlist,
    *["pytest", "it", "test", "t", "jest", "vi", "sinon", "function"],
}


@dataclass(frozen=True)
class Suspect:
    test: str
    line: int
    asserts: bool  # if only on mocks


def suspects(parts: Parts, names: Sequence[str]) -> Iterator[Suspect]:
    helpers = words(" ".join(_FROM_HELPERS.findall("".join(parts.lines))))
    for name in names:
        shape, text = parts.tests[name], parts.text(name)
        shows_one = shape.expectations or shape.assertion_lines or _MAY_ASSERT.search(text)
        is_silent = bool(shape.flaw) or not (shows_one or helpers.intersection(_CALL.findall(text)))
        if is_silent or _calls_only_mocks(parts, text):
            yield Suspect(f"{parts.path}::{name}", shape.first_line, asserts=not is_silent)


def _calls_only_mocks(parts: Parts, text: str) -> bool:
    if not _MOCKS.search(text):
        return False
    replaced = set[str]()
    for arguments in _REPLACES.findall(text):
        replaced.update(re.findall(r"""(\w+)['"]""", arguments)[:1])
    for module in _MOCKED_MODULE.findall("".join(parts.lines)):
        replaced |= words(
            "".join(parts.lines[n - 1] for n in parts.imports if module in parts.lines[n - 1])
        )
    own = {name for pair in _OWN_NAME.findall(text) for name in pair}
    return all(
        _NOT_THE_CODE.search(called)
        or called.partition(".")[0] in _TOOLS | own
        or replaced.intersection(called.split("."))
        for called in _CALL.findall(text)
    )


def confirm(head: Version, suspected: Sequence[Suspect]) -> Iterator[Suspect]:
    """Those that pass, and whose assertions fail for no bug in the code that they run."""
    tests = [suspect.test for suspect in suspected]
    files = [path for path in head.package.toolchain.test_files() if path in map(file_of, tests)]
    run = head.cover(files, head.sources, tests)
    for suspect in suspected:
        cases = [case for case in run.cases if case.test == suspect.test]
        if not cases or any(case.spawns or case.status is not Status.PASSED for case in cases):
            continue
        bugs = choose((b for b in bugs_under(head, cases, run) if not b.blanks), BUGS_FOR_A_TEST)
        fates = head.try_bugs({bug: able_to_notice(bug, cases, run) for bug in bugs}).values()
        if any(fate is Fate.NOT_RUN for fate, _ in fates):
            continue
        if not any(case.status is Status.FAILED for _, failed in fates for case in failed):
            yield suspect
