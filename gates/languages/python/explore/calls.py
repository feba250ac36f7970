"""A call: a few statements that stand alone, and an expression whose result is observed."""

import ast
import builtins
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from gates.languages.python.explore.nodes import is_private, reads, snippet
from gates.languages.python.syntax.names import bound, imported_by

# Those of pytest's own fixtures that the runner in the sandbox can provide.
BUILT_IN_FIXTURES = ("monkeypatch", "tmp_path", "tmpdir")


@dataclass(frozen=True)
class ModuleStatement:
    """A module-level statement that a call may need."""

    text: str
    names: frozenset[str]
    needs: frozenset[str]

    @classmethod
    def of(cls, node: ast.stmt) -> "ModuleStatement":
        return cls(ast.unparse(node), frozenset(bound(node)), frozenset(reads(node)))

    @property
    def is_import(self) -> bool:
        return self.text.startswith(("import ", "from "))


class ModuleScope:
    """The module-level names of the files that a call was taken from."""

    def __init__(self, statements: Iterable[ast.stmt], path: str = "") -> None:
        self.folder = posixpath.dirname(path)
        self.path = path
        self._statements = [part for whole in statements for part in _one_name_each(whole)]
        self.imports = {item for node in self._statements for item in imported_by(node)}
        self._positions: dict[str, list[int]] = {}
        for position, statement in enumerate(self._statements):
            for name in bound(statement):
                self._positions.setdefault(name, []).append(position)
        self._described = cache(lambda position: ModuleStatement.of(self._statements[position]))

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
            # `import a.b` and `import a.c` both count. Of other statements, only the last does.
            adding = [at for at in found if isinstance(self._statements[at], ast.Import)]
            for position in adding if found[-1:] == adding[-1:] else found[-1:]:
                positions.add(position)
                wanted += self._described(position).needs
        return tuple(dict.fromkeys(self._described(position) for position in sorted(positions)))


def _one_name_each(statement: ast.stmt) -> Sequence[ast.stmt]:
    return snippet("\n".join(item.line for item in imported_by(statement))).body or [statement]


@dataclass(frozen=True)
class Call:
    body: str  # its last line is the observed expression
    preamble: tuple[ModuleStatement, ...]
    scope: ModuleScope = field(compare=False)
    # What the original test did before and after to keep shared state clean. Shrinking keeps it.
    reset: tuple[str, ...] = ()
    cleanup: tuple[str, ...] = ()
    oddness: int = field(default=0, compare=False)  # how far it is from what a person wrote
    note: str = field(default="", compare=False)  # how it was varied, in words for a test's name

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
        """A measure of how much there is to read."""
        helpers = sum(len(part.text) for part in self.preamble if not part.is_import)
        return len(self.body) + 20 * self.body.count("\n") + helpers // 3

    @property
    def is_public(self) -> bool:
        used = [
            node.attr for node in ast.walk(snippet(self.body)) if isinstance(node, ast.Attribute)
        ]
        imported = [name for part in self.preamble if part.is_import for name in part.names]
        return not any(map(is_private, [*used, *imported]))


def _free_names(source: str) -> set[str]:
    free: set[str] = set()
    local: set[str] = set()
    for statement in snippet(source).body:
        inner = bound(statement) if isinstance(statement, ast.With | ast.For) else set()
        free |= reads(statement) - local - inner
        local |= bound(statement)
    return free
