"""The existing tests, fixtures and guidance that new tests should follow."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.generate.prompt.codebase import Codebase, short_name, words
from bot.generate.prompt.excerpts import Excerpts, clipped
from gates.baseline.result import Baseline
from gates.contract.language import TestShape
from gates.contract.trials import file_of, name_of
from gates.repo.workspace import Workspace
from gates.values import Place, TestFile

# In characters, as running totals.
_FOR_TESTS = 7_000
_FOR_HELPERS = 11_500
_FOR_FIXTURES = 13_000
_MOST_FILES = 3
_TESTS_PER_FILE = 4
_LONGEST_HEADER = 40  # lines
_LONGEST_TEST = 45  # lines
_LONGEST_HELPER = 90  # lines
_GUIDES = ("AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md")
_LONGEST_GUIDE = 1_500


def describe_tests(codebase: Codebase, baseline: Baseline, targets: Sequence[str]) -> str:
    package = codebase.package
    test_files = set(package.toolchain.test_files())
    reach = _changed_lines_run(codebase, baseline)
    nearest = [package.writer.nearest_tests(path) for path in targets]
    best = [paths[0] for paths in nearest if paths and paths[0] in test_files]
    busiest = Counter(file_of(test) for test in sorted(reach)).most_common(1)
    files = list(dict.fromkeys([*best[:2], *(path for path, _ in busiest), *best[2:]]))
    files = [path for path in files if path in package.workspace.tracked][:_MOST_FILES]
    excerpts = Excerpts(codebase)
    used: set[str] = set()
    for number, path in enumerate(files, 1):
        used |= _add_tests(excerpts, codebase, path, reach, _FOR_TESTS * number // len(files))
    fixtures = dict.fromkeys(p for paths in nearest for p in paths if p not in test_files)
    for path in (*files, *fixtures):
        for helper in codebase.definitions(path):
            is_short = helper.last_line - helper.first_line < _LONGEST_HELPER
            if short_name(helper) in used and is_short:
                excerpts.add(path, helper.first_line, helper.last_line, up_to=_FOR_HELPERS)
    for path in fixtures:
        excerpts.add(path, 1, _LONGEST_HEADER, up_to=_FOR_FIXTURES)
    return "\n\n".join(f"## {path}\n{excerpts.plain(path)}" for path in excerpts.paths)


def describe_guides(workspace: Workspace) -> str:
    """What the default branch's guides say about tests. A pull request cannot add to it."""
    found = []
    for path in _GUIDES:
        text = (workspace.read_trusted(path) or b"").decode(errors="replace").replace("\r\n", "\n")
        sections = re.split(r"^(?=#{1,4} )", text, flags=re.MULTILINE)
        about = [part.strip() for part in sections if re.search(r"\btest", part, re.IGNORECASE)]
        about.sort(key=lambda part: "test" not in part.partition("\n")[0].lower())
        if about:
            found.append(f"From {path}:\n" + clipped("\n\n".join(about), _LONGEST_GUIDE))
    return "\n\n".join(found[:2])


def _changed_lines_run(codebase: Codebase, baseline: Baseline) -> dict[str, set[Place]]:
    changed = {file.path: file.lines for file in codebase.package.sources}
    reach: dict[str, set[Place]] = defaultdict(set)
    for case in baseline.green:
        for path in changed.keys() & case.lines.keys():
            if run := case.lines[path] & changed[path]:
                reach[case.test].update((path, line) for line in run)
    return reach


def _add_tests(
    excerpts: Excerpts, codebase: Codebase, path: str, reach: dict[str, set[Place]], up_to: int
) -> set[str]:
    """The file's opening, and the tests that run most of the change. Returns the words they use."""
    package = codebase.package
    file = TestFile(path=path, content=package.workspace.read(path) or b"")
    shapes = package.syntax.inspect(file).tests
    opening = min((shape.first_line for shape in shapes), default=_LONGEST_HEADER) - 1
    excerpts.add(path, 1, min(opening, _LONGEST_HEADER), up_to=up_to)
    runs = {name_of(test): places for test, places in reach.items() if file_of(test) == path}
    seen: set[Place] = set()

    def worth(shape: TestShape) -> tuple[bool, int, int, int]:
        places = runs.get(shape.name, set())
        is_short = shape.last_line - shape.first_line < _LONGEST_TEST
        return bool(places) and is_short, len(places - seen), len(places), -shape.first_line

    used, remaining = set[str](), list(shapes)
    for _ in range(min(_TESTS_PER_FILE if runs else 2, len(remaining))):
        shape = max(remaining, key=worth)
        remaining.remove(shape)
        last = min(shape.last_line, shape.first_line + _LONGEST_TEST)
        if excerpts.add(path, shape.first_line, last, up_to=up_to):
            seen |= runs.get(shape.name, set())
            used |= words(codebase.text(path, shape.first_line, last))
    return used - {part for shape in shapes for part in shape.name.split("::")}
