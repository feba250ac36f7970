"""Which existing tests a change may have weakened, going by text alone.

This only saves time: it clears a change that merely adds tests, and running decides the rest.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate

from gates.contract.language import Language, Role
from gates.existing.parts import Parts, split_lines, text_of, words
from gates.existing.runner_settings import edited_runners
from gates.languages.registry import LANGUAGES, classify
from gates.repo.change import Change, ChangedFile
from gates.repo.workspace import Workspace

# New code that can reach the tests around it, even from inside a new function.
_HOOKS = re.compile(
    r"\b(autouse|pytestmark|__test__|collect_ignore\w*|load_tests)\b"
    r"|\bdef (pytest_|set_?[uU]p|tear_?[dD]own|assert|run\b)"
)
# New code that can do so if it runs as the file loads.
_SWITCHES = re.compile(
    r"(?i)skip|xfail|expectedFailure|\b(todo|xdescribe|if|try|return|exit|del|setattr)\b"
    r"|\.(mock|spyOn|stub|extend|start)\("
)
# A statement that changes how the earlier ones in its function run.
_REACHES_BACK = re.compile(r"\b(yield|except|catch|finally|function|var|global|nonlocal)\b")
_TABLE = re.compile(r"parametrize\(|\.each\(")
_BODY = re.compile(r"\bdef |=>|\bfunction\b")
_SPANS_LINES = re.compile(r"\"{3}|'{3}|`|/\*")
_CLOSING_LINE = re.compile(r"\n\s*}\);?\Z")
_BINDS = re.compile(r"(?:(?:async )?(?:def|class|function) (\w+)|(\w+)[\w.]* *=)")
_TEST_DATA = re.compile(r"(^|/)(tests?|__tests__|spec|testdata|fixtures)/")
_ONLY = re.compile(r"\.only\b|\bf(?:it|describe)\(|\bonly: *true")


@dataclass
class TestEdits:
    """What a change does to one package's tests."""

    language: Language
    folder: str
    old_files: set[str] = field(default_factory=set)  # on the base, with a test in doubt
    new_files: set[str] = field(default_factory=set)  # every test file that the change writes
    moved: dict[str, str] = field(default_factory=dict)  # files, by their old paths
    # For each old file, its tests that read as they did, with their new names.
    same: dict[str, dict[str, str]] = field(default_factory=dict)
    # The runner may pick other tests than before, in any file.
    selection_changed: bool = False

    def successor(self, test: str) -> str | None:
        """The id on the head of an old test whose code is the same."""
        path, _, name = test.partition("::")
        kept = self.same[path].get(name) if path in self.same else name
        return kept and f"{self.moved.get(path, path)}::{kept}"


def find_edits(
    change: Change, workspace: Workspace, excludes: Callable[[str], bool]
) -> list[TestEdits]:
    """For the packages in which some test is in doubt."""
    found: dict[tuple[str, str], TestEdits] = {}

    def of(language: Language, path: str) -> TestEdits:
        folder = language.package_of(workspace, path)
        return found.setdefault((language.name, folder), TestEdits(language, folder))

    shared: list[str] = []
    for file in (file for file in change.files if not excludes(file.path)):
        steered, old_path = edited_runners(file), file.old_path or file.path
        for runner in (each for each in LANGUAGES if each.name in steered):
            of(runner, file.path).selection_changed = True
        language = _test_language(old_path) or _test_language(file.path)
        if language and not old_path.endswith(".snap"):
            if _note(of(language, old_path), file):
                shared.append(old_path)
        elif file.old_path and (language or _is_test_data(old_path)):
            shared.append(old_path)
    for path in shared:
        for language, user in _users(path, workspace):
            edits = of(language, user)
            old_path = next((old for old, new in edits.moved.items() if new == user), user)
            edits.old_files.add(old_path)
            edits.same[old_path] = {}
    return [edits for edits in found.values() if edits.old_files or edits.selection_changed]


def _test_language(path: str) -> Language | None:
    language, role = classify(path) or (None, None)
    return language if role is Role.TEST else None


def _is_test_data(path: str) -> bool:
    return bool(_TEST_DATA.search(path)) and not classify(path) and not path.endswith(".md")


def _note(edits: TestEdits, file: ChangedFile) -> bool:
    """Whether the edit may also reach the tests of other files."""
    syntax, old_path = edits.language.syntax, file.old_path or file.path
    old, new = (
        Parts(syntax, old_path, file.before or b""),
        Parts(syntax, file.path, file.after or b""),
    )
    before, after = text_of(file.before), text_of(file.after)
    is_conftest = posixpath.basename(file.path) == "conftest.py"
    edits.new_files |= {file.path} if file.after is not None else set()
    edits.selection_changed |= len(_ONLY.findall(after)) > len(_ONLY.findall(before))
    if file.before is None and not is_conftest:
        return False
    if file.path != old_path:
        edits.moved[old_path] = file.path
    is_sound = not new.error and _only_grew(old, new)
    edits.same[old_path] = _same_tests(old, new) if is_sound else {}
    is_intact = is_sound and all(_begins_as(old.text(name), new.text(name)) for name in old.tests)
    if file.before is not None and not (is_intact and file.path == old_path):
        edits.old_files.add(old_path)
    edits.selection_changed |= is_conftest and not is_sound
    return not is_sound and not old.tests


def _same_tests(old: Parts, new: Parts) -> dict[str, str]:
    renamed = {
        shape.fingerprint: name for name, shape in new.tests.items() if name not in old.tests
    }
    same = {}
    for name, shape in old.tests.items():
        if _begins_as(old.text(name), new.text(name)):
            same[name] = name
        elif name not in new.tests and shape.fingerprint in renamed:
            same[name] = renamed[shape.fingerprint]
    return same


def _begins_as(old: str, new: str) -> bool:
    """Whether a test is as it was, but for plain statements that run after all its old ones."""
    body = _CLOSING_LINE.sub("", old) + "\n"
    added = new.removeprefix(body)
    is_plain = not (_SWITCHES.search(added) or _REACHES_BACK.search(added))
    return old == new or (new.startswith(body) and is_plain) or _gains_rows(old, new)


def _gains_rows(old: str, new: str) -> bool:
    """Whether a test is as it was, but for whole rows at one place in the table above its body."""
    before, after = split_lines(old), split_lines(new)
    for start in range(len(before) if len(after) > len(before) else 0):
        end = start + len(after) - len(before)
        if after[:start] + after[end:] == before:
            above, rows = "".join(after[:start]), "".join(after[start:end])
            depths = [0, *accumulate((c in "([{") - (c in ")]}") for c in rows)]
            is_whole = min(depths) == depths[-1] == 0 and rows.rstrip().endswith(",")
            is_plain = not (_SWITCHES.search(rows) or _SPANS_LINES.search(rows))
            if is_whole and is_plain and _TABLE.search(above) and not _BODY.search(above):
                return True
    return False


def _only_grew(old: Parts, new: Parts) -> bool:
    """Whether all that surrounds the tests is as it was, but for code that only new tests use."""
    old_imports, new_imports = (
        words("".join(parts.lines[line - 1] for line in parts.imports)) for parts in (old, new)
    )
    before, after = list(old.surroundings.values()), list(new.surroundings.items())
    matcher = SequenceMatcher(None, before, [line for _, line in after], autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    if not old_imports <= new_imports or any(kind != "insert" for kind, *_ in edits):
        return False
    if not edits:
        return True
    known = words("".join(old.lines))
    definitions = new.syntax.definitions(new.content, new.path)
    had = {d.name for d in old.syntax.definitions(old.content, old.path)} if not old.error else ()
    for number, line in (pair for *_, start, end in edits for pair in after[start:end]):
        holding = [d for d in definitions if d.first_line <= number <= d.last_line]
        around, bound = [d.name for d in holding if d.is_function], _BINDS.match(line)
        # A new class's hooks serve only its own tests.
        is_in_new_class = any(not d.is_function and d.name not in had for d in holding[:1])
        if (_HOOKS.search(line) and not is_in_new_class) or (
            bound and (bound[1] or bound[2]) in known
        ):
            return False
        if any(name in had for name in around) or (not around and _SWITCHES.search(line)):
            return False
    return True


def _users(shared: str, workspace: Workspace) -> Iterator[tuple[Language, str]]:
    """The test files that name a helper or a data file, or else all those near it."""
    folder, name = posixpath.split(shared)
    tests = [(lang, path) for path in sorted(workspace.tracked) if (lang := _test_language(path))]
    stem = name.partition(".")[0]
    naming = [
        (language, path)
        for language, path in (tests if stem not in ("", "conftest", "__init__", "index") else ())
        if path != shared
        if posixpath.basename(path) == name.removesuffix(".snap")
        or (not name.endswith(".snap") and stem in text_of(workspace.read(path)))
    ]
    while not naming:
        naming = [pair for pair in tests if pair[1] != shared and pair[1].startswith(folder)]
        if not folder:
            break
        folder = posixpath.dirname(folder)
    yield from naming
