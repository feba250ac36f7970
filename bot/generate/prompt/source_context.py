"""The code that the model reads: the change, and what it takes to predict its results."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from itertools import groupby, islice

from bot.generate.prompt.codebase import Codebase, short_name, split_lines, words
from bot.generate.prompt.excerpts import Excerpts, clipped, fenced
from gates.contract.language import Definition, Role
from gates.repo.change import ChangedFile

# In characters. Each kind of code is added only while the total is below its own limit.
_FOR_CHANGED_LINES = 90_000
_FOR_CHANGED_DEFINITIONS = 36_000
_FOR_RELATED_CODE = 27_000
_FOR_THE_REST = 18_000
_FOR_A_DATA_FILE = 4_000
_MOST_DATA_FILES = 8
_AROUND_A_HUNK = 3
_PIECE = 50  # lines
_LONGEST_FROM_ELSEWHERE = 100  # lines
_MOST_OTHER_FILES = 40
_COMMON = 3  # a name with more definitions than this says little about what is called
_ASSIGNS = re.compile(r"\w[^=]* = ")
_REFERENCE = re.compile(r"(?<=[.@(])\w+|\w+(?=[(\[]|\.\w)|\w+[A-Z_]\w*")
_CONSTRUCTORS = ("__init__", "__new__", "constructor")


@dataclass(frozen=True)
class _Part:
    path: str
    first: int
    last: int
    names: frozenset[str]  # what it defines
    owner: str = ""  # its class


def describe_sources(codebase: Codebase, targets: Sequence[ChangedFile]) -> tuple[str, list[str]]:
    """The listings, and the files whose changed lines did not all fit."""
    excerpts = Excerpts(codebase)
    partial = [file.path for file in targets if not _add_hunks(excerpts, file)]
    changed = [
        (file.path, function) for file in targets for function in _changed_functions(codebase, file)
    ]
    for path, function in changed:
        excerpts.add(path, function.first_line, function.last_line, up_to=_FOR_CHANGED_DEFINITIONS)
    for part in _related(codebase, targets, changed):
        excerpts.add(part.path, part.first, part.last, up_to=_FOR_RELATED_CODE)
    for file in targets:
        _add_surroundings(excerpts, codebase, file)
    changes = {file.path: file for file in targets}
    listings = [
        f"## {path} ({_status(changes.get(path))})\n{excerpts.numbered(path, changes.get(path))}"
        for path in excerpts.paths
    ]
    listings += (_difference(file) for file in codebase.package.data[:_MOST_DATA_FILES])
    return "\n\n".join(listings), partial


def _difference(file: ChangedFile) -> str:
    old, new = (split_lines((t or b"").decode(errors="replace")) for t in (file.before, file.after))
    lines = islice(unified_diff(old, new, n=10, lineterm=""), 2, None)
    text = fenced(clipped("\n".join(lines), _FOR_A_DATA_FILE))
    return f"## {file.path} ({_status(file)}; test it through the code that loads it)\n{text}"


def _status(file: ChangedFile | None) -> str:
    if file is None or (file.before == file.after and file.old_path == file.path):
        return "for reference"
    if file.old_path is None:
        return "new"
    return "changed" if file.old_path == file.path else f"changed, and moved from {file.old_path}"


def _add_hunks(excerpts: Excerpts, file: ChangedFile) -> bool:
    for hunk in file.hunks:
        end = hunk.new_start + hunk.new_count + _AROUND_A_HUNK
        for first in range(max(1, hunk.new_start - _AROUND_A_HUNK), end, _PIECE):
            last = min(first + _PIECE, end) - 1
            if not excerpts.add(file.path, first, last, up_to=_FOR_CHANGED_LINES):
                return False
    return True


def _add_surroundings(excerpts: Excerpts, codebase: Codebase, file: ChangedFile) -> None:
    hunks = [hunk.new_start for hunk in file.hunks] or [1]
    parts = _parts(codebase, file.path)
    for part in sorted(parts, key=lambda p: min(abs(p.first - line) for line in hunks)):
        if not excerpts.add(part.path, part.first, part.last, up_to=_FOR_THE_REST):
            return


def _changed_functions(codebase: Codebase, file: ChangedFile) -> list[Definition]:
    lines = sorted(codebase.package.statements[file.path])
    counts = Counter(filter(None, (codebase.function_at(file.path, line) for line in lines)))
    return [function for function, _ in counts.most_common()]


def _parts(codebase: Codebase, path: str) -> Iterator[_Part]:
    """A file's outermost functions, and the paragraphs of whatever lies between them."""
    inside: set[int] = set()
    for definition in codebase.definitions(path):
        if definition.is_function and definition.first_line not in inside:
            inside.update(range(definition.first_line, definition.last_line + 1))
            owner, _, name = definition.name.rpartition(".")
            owner = owner.rpartition(".")[2]
            names = frozenset([owner if name in _CONSTRUCTORS else name])
            yield _Part(path, definition.first_line, definition.last_line, names, owner)
    numbered = enumerate(codebase.lines(path), 1)
    for between, run in groupby(numbered, lambda e: bool(e[1].strip()) and e[0] not in inside):
        if between:
            lines = list(run)
            assigned = (words(text.partition("=")[0]) for _, text in lines if _ASSIGNS.match(text))
            yield _Part(path, lines[0][0], lines[-1][0], frozenset().union(*assigned))


def _references(code: str) -> set[str]:
    """The words that look like uses of a name, and not like prose."""
    return set(_REFERENCE.findall(code))


def _related(
    codebase: Codebase, targets: Sequence[ChangedFile], changed: Sequence[tuple[str, Definition]]
) -> list[_Part]:
    """What the changed code uses, what calls it and what builds its objects, closest first."""
    on_changed_lines = _references(
        "\n".join(codebase.text(file.path, n, n) for file in targets for n in file.lines)
    )
    used = on_changed_lines.union(
        *(_references(codebase.text(path, d.first_line, d.last_line)) for path, d in changed)
    )
    functions = {short_name(d) for _, d in changed if not short_name(d).startswith("__")}
    owners = {name for _, d in changed for name in d.name.split(".")[:-1]}
    assigned = {
        name
        for file in targets
        for part in _parts(codebase, file.path)
        if not codebase.function_at(file.path, part.first)
        and any(part.first <= line <= part.last for line in codebase.package.statements[file.path])
        for name in part.names
    }
    own = [file.path for file in targets]
    parts = [part for path in own for part in _parts(codebase, path)]
    entries = functions | _callers(codebase, parts, functions)
    parts += _elsewhere(codebase, own, parts, entries, owners | assigned | used)
    defined = Counter(name for part in parts for name in part.names)
    mentions = {
        part: _references(codebase.text(part.path, part.first, part.last)) for part in parts
    }
    called = Counter(name for found in mentions.values() for name in found & (functions | assigned))

    named = words("\n".join(map(codebase.text, own)))

    def closeness(part: _Part) -> float:
        # A method of a class that the changed files never name is only a namesake.
        is_related = not part.owner or part.owner in named
        names = {name for name in part.names if is_related and defined[name] <= _COMMON}
        # A table outside any function, such as one of URLs, shows how the change is reached.
        is_table = not codebase.function_at(part.path, part.first)
        if is_table and part.path not in own and entries & _registered(codebase, part):
            return 1.5
        calls = mentions[part] & (functions | assigned | owners) - part.names
        score = max(
            3 * bool(names & on_changed_lines),
            3 * bool(part.names & owners),
            2 * bool(names & used),
            2 * bool(names & functions and part.path in own),  # it overrides one
            0.9 * (part.owner in owners),
            *(4 / (1 + called.get(name, 3) ** 0.5) for name in calls),
        )
        return float(score if part.path in own else score / 2)

    scores = {part: closeness(part) for part in parts}
    close = [part for part in parts if scores[part] >= 0.7]
    return sorted(close, key=lambda p: (-scores[p], p.last - p.first, p.path, p.first))


def _registered(codebase: Codebase, part: _Part) -> set[str]:
    """The names that an assignment passes on as values."""
    code = codebase.text(part.path, part.first, part.last) if part.names else ""
    return set(re.findall(r"(\w+)\s*[,)]", code))


def _callers(codebase: Codebase, parts: Sequence[_Part], functions: set[str]) -> set[str]:
    """The top-level functions among `parts` that call one of these."""
    return {
        name
        for part in parts
        if not part.owner and codebase.function_at(part.path, part.first)
        if functions & _references(codebase.text(part.path, part.first, part.last))
        for name in part.names
    }


def _elsewhere(
    codebase: Codebase,
    own: Sequence[str],
    known: Sequence[_Part],
    entries: set[str],
    names: set[str],
) -> list[_Part]:
    """Short parts of neighbouring files, but for namesakes of what the changed files define."""
    folders = {path.partition("/")[0] for path in own}
    is_flat = any("/" not in path for path in own)
    taken = {part.names for part in known}
    paths = (
        path
        for wanted in (entries, names)
        for path in codebase.files_mentioning(wanted, Role.SOURCE)
        if path not in own and (path.partition("/")[0] in folders or is_flat)
    )
    return [
        part
        for path in islice(dict.fromkeys(paths), _MOST_OTHER_FILES)
        for part in _parts(codebase, path)
        if part.last - part.first < _LONGEST_FROM_ELSEWHERE
        and not (part.names and part.names in taken)
    ]
