"""A call: a few statements that stand alone, and an expression whose result is observed."""

import ast
import builtins
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gates.languages.python.explore.trees import is_private, parse, reads, writes

# Those of pytest's own fixtures that the helper in the sandbox can stand in for.
BUILT_IN_FIXTURES = ("monkeypatch", "tmp_path", "tmpdir")


@dataclass(frozen=True)
class ModuleStatement:
    """A module-level statement that a call may need."""

    text: str
    names: frozenset[str]
    needs: frozenset[str]

    @property
    def is_import(self) -> bool:
        return self.text.startswith(("import ", "from "))


class ModuleScope:
    """The module-level names of the files that a call was taken from."""

    def __init__(self, statements: Iterable[ast.stmt], path: str = "") -> None:
        self.folder = posixpath.dirname(path)
        self.path = path
        self._statements = [part for whole in statements for part in _one_name_each(whole)]
        self._positions: dict[str, list[int]] = {}
        for position, statement in enumerate(self._statements):
            for name in writes(statement):
                self._positions.setdefault(name, []).append(position)
        self._descriptions: dict[int, ModuleStatement] = {}

    def definition(self, name: str) -> ast.stmt | None:
        return self._statements[self._positions[name][-1]] if name in self._positions else None

    def providing(self, names: Iterable[str]) -> tuple[ModuleStatement, ...]:
        """The statements that define these names, and those that they need in turn."""
        wanted, seen, positions = list(names), set(), set()
        while wanted:
            name = wanted.pop()
            if name in seen:
                continue
            seen.add(name)
            if name not in self._positions and not hasattr(builtins, name):
                name = "*"
            found = self._positions.get(name, [])
            # `import a.b` and `import a.c` add up, where any other statement replaces.
            adding = [
                position for position in found if isinstance(self._statements[position], ast.Import)
            ]
            for position in adding if found[-1:] == adding[-1:] else found[-1:]:
                positions.add(position)
                wanted += self._described(position).needs
        return tuple(dict.fromkeys(self._described(position) for position in sorted(positions)))

    def _described(self, position: int) -> ModuleStatement:
        if position not in self._descriptions:
            node = self._statements[position]
            self._descriptions[position] = ModuleStatement(
                ast.unparse(node), frozenset(writes(node)), frozenset(reads(node))
            )
        return self._descriptions[position]


def _one_name_each(statement: ast.stmt) -> Sequence[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [one], statement.level) for one in statement.names]
    return [statement]


@dataclass(frozen=True)
class Call:
    body: str  # its last line is the observed expression
    preamble: tuple[ModuleStatement, ...]
    scope: ModuleScope = field(compare=False)
    # What the original test did around itself to keep shared state clean. Never shrunk away.
    reset: tuple[str, ...] = ()
    cleanup: tuple[str, ...] = ()
    # How far it has strayed from what a person wrote, and the words for how, for the test's name.
    oddness: int = field(default=0, compare=False)
    note: str = field(default="", compare=False)

    @classmethod
    def of(
        cls, body: str, scope: ModuleScope, reset: Sequence[str] = (), cleanup: Sequence[str] = ()
    ) -> "Call":
        needed = _free_names("\n".join([*reset, body, *cleanup])) - set(BUILT_IN_FIXTURES)
        return cls(body, scope.providing(needed), scope, tuple(reset), tuple(cleanup))

    def with_body(self, body: str) -> "Call":
        """Also drops what the new body no longer needs from the module."""
        fresh = Call.of(body, self.scope, self.reset, self.cleanup)
        return replace(fresh, oddness=self.oddness, note=self.note)

    @property
    def observed(self) -> str:
        return self.body.rpartition("\n")[2].strip()

    @property
    def setup(self) -> str:
        """Everything before the observed expression, up to its indentation."""
        return "\n".join([*self.reset, self.body]).removesuffix(self.observed)

    @property
    def fixtures(self) -> list[str]:
        return sorted(_free_names(self.body).intersection(BUILT_IN_FIXTURES))

    @cached_property
    def size(self) -> int:
        """What it costs a reader."""
        helpers = sum(len(part.text) for part in self.preamble if not part.is_import)
        return len(self.body) + 20 * self.body.count("\n") + helpers // 3

    @property
    def is_public(self) -> bool:
        used = [node.attr for node in ast.walk(parse(self.body)) if isinstance(node, ast.Attribute)]
        imported = [name for part in self.preamble if part.is_import for name in part.names]
        return not any(map(is_private, [*used, *imported]))


def _free_names(source: str) -> set[str]:
    free: set[str] = set()
    bound: set[str] = set()
    for statement in parse(source).body:
        inner = writes(statement) if isinstance(statement, ast.With | ast.For) else set()
        free |= reads(statement) - bound - inner
        bound |= writes(statement)
    return free
