"""Finding the existing test beside which a new one belongs."""

import ast
import math
from collections import Counter
from collections.abc import Sequence

from gates.languages.python.syntax.names import Naming, words
from gates.languages.python.syntax.source import Definition


class Neighbours:
    """Tests are related by the names that they share, and a rare name counts for more."""

    def __init__(self, tree: ast.Module, naming: Naming) -> None:
        self._features = {test: _features(test) for _, test in naming.tests(tree.body)}
        self._counts = Counter(item for items in self._features.values() for item in items)

    def closest(self, node: ast.stmt, among: Sequence[ast.stmt]) -> ast.stmt | None:
        """The last of those that are as close as any. None if none shares anything."""
        wanted = _features(node)
        scores = [(self._score(wanted, other), index) for index, other in enumerate(among)]
        score, index = max(scores, default=(0, 0))
        return among[index] if score else None

    def _score(self, wanted: set[str], other: ast.stmt) -> float:
        total = len(self._features) + 1
        return max(
            (
                round(sum(math.log(total / self._counts[item]) for item in wanted & features), 6)
                for part in ast.walk(other)
                if isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef)
                if (features := self._features.get(part))
            ),
            default=0,
        )


def _features(node: ast.stmt) -> set[str]:
    found: set[str] = set()
    for part in ast.walk(node):
        if isinstance(part, Definition):
            found.update(f"named {word}" for word in words(part.name) if len(word) > 3)
        elif isinstance(part, ast.Call):
            callee = ast.unparse(part.func)
            if not callee.startswith(("pytest.", "self.assert")):
                found.add(callee.rpartition(".")[2])
                found.update(f"{keyword.arg}=" for keyword in part.keywords)
    return found - {"named test", "named with", "named when", "len", "str", "list", "isinstance"}
