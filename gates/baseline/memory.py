"""What runs on a pull request's earlier pushes showed, for as long as it still holds.

A fact about some tests holds while the changed functions that they run are the same, and so is all
that lies outside functions.
"""

import hashlib
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from gates.contract.language import Definition, Syntax
from gates.contract.trials import CaseResult
from gates.repo.change import Change, ChangedFile

Lines = Mapping[str, frozenset[int]]
_FILE = "facts-1.json"
_MOST_FACTS = 5_000
_FACTS = TypeAdapter(dict[str, str])


@dataclass
class Memory:
    surroundings: str = ""  # the digest of all that is outside the package's functions
    # By path, each changed function with the digest of its text.
    functions: dict[str, list[tuple[Definition, str]]] = field(default_factory=dict)
    folder: Path | None = None  # None remembers nothing
    _facts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        with suppress(OSError, ValidationError):
            if self.folder:
                self._facts = _FACTS.validate_json((self.folder / _FILE).read_bytes())

    def key(self, subject: object, cases: Sequence[CaseResult], import_lines: Lines) -> str:
        """Empty if one of the tests starts a process, since its lines are then not all seen."""
        if not self.folder or any(case.spawns for case in cases):
            return ""
        run = {
            known
            for seen in (import_lines, *(case.lines for case in cases))
            for path, lines in seen.items()
            for function, known in self.functions.get(path, ())
            # Defining a function, as an import does, runs its first line.
            for first in [function.first_line + (seen is import_lines)]
            if any(first <= line <= function.last_line for line in lines)
        }
        return digest([self.surroundings, subject, sorted(run)])

    def recall(self, key: str) -> str:
        return self._facts.get(key, "")

    def keep(self, facts: Iterable[tuple[str, str]]) -> None:
        if self.folder and (new := {key: fact for key, fact in facts if key}):
            self._facts = dict([*(self._facts | new).items()][-_MOST_FACTS:])
            draft = self.folder / uuid.uuid4().hex
            draft.write_bytes(_FACTS.dump_json(self._facts))
            draft.replace(self.folder / _FILE)


def memory_of(
    change: Change, sources: Sequence[ChangedFile], syntax: Syntax, folder: Path
) -> Memory:
    own = {file.path for file in sources if file.old_path == file.path}
    surroundings: list[object] = [change.base, change.skipped]
    functions = {}
    for file in change.files:
        try:
            old, new = (
                _parts(syntax, file.path, text or b"") for text in (file.before, file.after)
            )
        except ValueError:
            old = new = None
        if file.path not in own or not old or not new:
            surroundings.append((file.path, file.old_path, digest(file.after)))
            continue
        unchanged = {known for _, known in old[1]}
        functions[file.path] = [pair for pair in new[1] if pair[1] not in unchanged]
        removed = sorted({d.name for d, _ in old[1]} - {d.name for d, _ in new[1]})
        if removed or old[0] != new[0]:
            surroundings.append((file.path, removed, new[0]))
    return Memory(digest(surroundings), functions, folder)


def _parts(
    syntax: Syntax, path: str, content: bytes
) -> tuple[str, list[tuple[Definition, str]]] | None:
    """The digest of what is outside a source file's functions, and that of each function."""
    if syntax.role(path) is None:
        return None
    lines = content.split(b"\n")
    functions = list(_outermost(syntax.definitions(content, path)))
    inside = {n for f in functions for n in range(f.first_line, f.last_line + 1)}
    outside = [line for n, line in enumerate(lines, 1) if n not in inside and line.strip()]
    texts = (digest([path, f.name, lines[f.first_line - 1 : f.last_line]]) for f in functions)
    return digest(outside), list(zip(functions, texts, strict=True))


def _outermost(definitions: Sequence[Definition]) -> Iterator[Definition]:
    end = 0
    for definition in sorted(definitions, key=lambda d: (d.first_line, -d.last_line)):
        if definition.is_function and definition.first_line > end:
            end = definition.last_line
            yield definition


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
