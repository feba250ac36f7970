"""The code that the model reads: the change, and what it takes to predict its results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from bot.generate.codebase import Codebase, short_name, words
from bot.generate.excerpts import Excerpts
from gates.change import ChangedFile
from gates.languages.protocols import Definition, Role

# In characters. Each kind of code is added only while the total is below its own limit.
_FOR_CHANGED_LINES = 90_000
_FOR_CHANGED_DEFINITIONS = 36_000
_FOR_RELATED_CODE = 27_000
_FOR_THE_REST = 16_000
_AROUND_A_HUNK = 3
_PIECE = 50  # lines
_LONGEST_RELATED = 130  # lines
_MOST_OTHER_FILES = 40
_COMMON = 3  # a name with more definitions than this says little about what is called
_CONSTRUCTORS = ("__init__", "__new__", "constructor")


@dataclass(frozen=True)
class _Part:
    path: str
    first: int
    last: int
    names: frozenset[str]  # what it defines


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
        hunks = [hunk.new_start for hunk in file.hunks] or [1]
        for part in sorted(
            _parts(codebase, file.path), key=lambda p: min(abs(p.first - line) for line in hunks)
        ):
            excerpts.add(part.path, part.first, part.last, up_to=_FOR_THE_REST)
    changes = {file.path: file for file in targets}
    listings = [
        f"## {path} ({_status(changes.get(path))})\n{excerpts.numbered(path, changes.get(path))}"
        for path in excerpts.paths
    ]
    return "\n\n".join(listings), partial


def _status(file: ChangedFile | None) -> str:
    if file is None:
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


def _changed_functions(codebase: Codebase, file: ChangedFile) -> list[Definition]:
    lines = sorted(codebase.subject.statements[file.path])
    counts = Counter(filter(None, (codebase.function_at(file.path, line) for line in lines)))
    return [function for function, _ in counts.most_common()]


def _parts(codebase: Codebase, path: str) -> Iterator[_Part]:
    """A file's outermost functions, and the paragraphs of whatever lies between them."""
    inside: set[int] = set()
    for definition in codebase.definitions(path):
        if definition.is_function and definition.first_line not in inside:
            inside.update(range(definition.first_line, definition.last_line + 1))
            owner, _, name = definition.name.rpartition(".")
            names = {owner.rpartition(".")[2] if name in _CONSTRUCTORS else name}
            yield _Part(path, definition.first_line, definition.last_line, frozenset(names))
    numbered = enumerate(codebase.lines(path), 1)
    for between, run in groupby(numbered, lambda e: bool(e[1].strip()) and e[0] not in inside):
        if between:
            lines = list(run)
            assigned = (words(text.partition("=")[0]) for _, text in lines if " = " in text)
            yield _Part(path, lines[0][0], lines[-1][0], frozenset().union(*assigned))


def _related(
    codebase: Codebase, targets: Sequence[ChangedFile], changed: Sequence[tuple[str, Definition]]
) -> list[_Part]:
    """What the changed code uses, what calls it and what builds its objects, closest first."""
    on_changed_lines = words(
        "\n".join(codebase.text(file.path, n, n) for file in targets for n in file.lines)
    )
    used = on_changed_lines.union(
        *(words(codebase.text(path, d.first_line, d.last_line)) for path, d in changed)
    )
    functions = {short_name(d) for _, d in changed if not short_name(d).startswith("__")}
    owners = {name for _, d in changed for name in d.name.split(".")[:-1]}
    assigned = {
        name
        for file in targets
        for part in _parts(codebase, file.path)
        if not codebase.function_at(file.path, part.first)
        and any(part.first <= line <= part.last for line in codebase.subject.statements[file.path])
        for name in part.names
    }
    own = [file.path for file in targets]
    others = (
        path
        for path in codebase.files_mentioning(functions | owners | assigned | used, Role.SOURCE)
        if path not in own
    )
    parts = [
        part
        for path in (*own, *islice(others, _MOST_OTHER_FILES))
        for part in _parts(codebase, path)
        if part.last - part.first < _LONGEST_RELATED
    ]
    defined = Counter(name for part in parts for name in part.names)
    mentions = {part: words(codebase.text(part.path, part.first, part.last)) for part in parts}
    called = Counter(name for found in mentions.values() for name in found & (functions | assigned))

    def closeness(part: _Part) -> float:
        names = {name for name in part.names if defined[name] <= _COMMON}
        calls = mentions[part] & (functions | assigned | owners) - part.names
        score = max(
            3 * bool(names & on_changed_lines),
            3 * bool(part.names & owners),
            2 * bool(names & used),
            *(4 / (1 + called.get(name, 3) ** 0.5) for name in calls),
        )
        return float(score if part.path in own else score / 2)

    scores = {part: closeness(part) for part in parts}
    close = [part for part in parts if scores[part] >= 0.7]
    return sorted(close, key=lambda p: (-scores[p], p.last - p.first, p.path, p.first))
