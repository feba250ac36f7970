"""Ranking the existing test files by how much they are about one source file."""

import ast
import math
import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

from gates.languages.python.syntax.names import words
from gates.languages.python.syntax.source import Definition, first_line, last_line, read_for_hints
from gates.languages.python.writing.layout import Layout

_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import +(\([^)]*\)|.*)|import +(.*))", re.MULTILINE
)


class _TestText:
    """Read as text: there may be thousands, and parsing them all would be slow."""

    def __init__(self, text: str, module: str) -> None:
        self.text = text
        self.names = Counter(re.findall(r"[^\W\d]\w*", text))
        self.imports: set[str] = set()
        for origin, members, modules in _IMPORT.findall(text):
            if dots := len(origin) - len(origin.lstrip(".")):
                origin = ".".join([*module.split(".")[:-dots], origin.lstrip(".")]).strip(".")
            self.imports.update(re.findall(r"[\w.]+", modules), [origin])
            self.imports.update(f"{origin}.{name}" for name in re.findall(r"\w+", members))

    @cached_property
    def phrases(self) -> Counter[tuple[str, str]]:
        return Counter(pair for name in self.names for pair in pairwise(words(name)))

    def kinship(self, module_words: list[str], subject: list[str]) -> int:
        """How often its own name and its tests' names echo a module's: `split`, `splitter`."""
        tests = (words(name) for name in self.names if name.lower().startswith("test"))
        is_named_alike = _contains(subject, module_words) or any(
            len(word) > 3 and other.startswith(word) for word in subject for other in module_words
        )
        return 8 * is_named_alike + sum(_contains(test, module_words) for test in tests)


class NearestTests:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    @cached_property
    def _texts(self) -> dict[str, _TestText]:
        layout = self._layout
        return {p: _TestText(layout.files.text(p), layout.module_of(p)) for p in layout.tests}

    def covering(self, source_path: str, changed_lines: Collection[int]) -> list[str]:
        """Best first, and only those that show some sign of testing it."""
        module = self._layout.module_of(source_path)
        top = module.partition(".")[0]
        tree = read_for_hints(self._layout.workspace.read(source_path)).tree
        defined = {node.name for node in tree.body if isinstance(node, Definition)}
        changed = {
            node.name
            for node in ast.walk(tree)
            if isinstance(node, Definition) and not node.name.endswith("__")
            if any(first_line(node) <= line <= last_line(node) for line in changed_lines)
        }
        own_words = words(module.rpartition(".")[2])
        phrases = {pair for name in changed for pair in pairwise(words(name))}
        scores = {}
        for path, test in self._texts.items():
            subject = words(self._layout.subject_of(path))
            imports_module = any(f"{name}.".startswith(f"{module}.") for name in test.imports)
            imports_package = any(name.partition(".")[0] == top for name in test.imports)
            mentions = sum(test.names[name] for name in changed & defined)
            echoes = sum(test.phrases[pair] for pair in phrases)
            uses_module = imports_module and (module != top or defined & test.names.keys())
            is_namesake = subject == own_words and self._may_be_about(path, test, module)
            kinship = (
                0 if module == top or subject == own_words else test.kinship(own_words, subject)
            )
            is_hinted = imports_package and (mentions or echoes > 1 or kinship > 1)
            if not (is_namesake or uses_module or is_hinted):
                continue
            names_change = any(_contains(words(name), subject) for name in changed)
            scores[path] = (
                8 * is_namesake
                + 3 * (bool(subject) and names_change)
                + math.log1p(kinship)
                + 2 * bool(uses_module)
                + 2 * math.log1p(mentions)
                + math.log1p(sum(test.names[name] for name in changed - defined) + echoes)
                + len(defined & test.names.keys()) / (len(defined) or 1)
                + len(set(path.split("/")[:-1]) & set(source_path.split("/")[:-1]))
            )
        return sorted(scores, key=lambda path: (-scores[path], path))

    def _may_be_about(self, path: str, test: _TestText, module: str) -> bool:
        """`test_utils.py` is not about `a.utils` when it imports `b.utils` instead."""
        stem = module.rpartition(".")[2]
        rivals = {module, *(name for name in self._layout.modules if name.endswith(f".{stem}"))}
        if imported := rivals & test.imports:
            return module in imported
        folders = set(path.split("/")[:-1])
        shared = {name: len(folders & set(name.split("."))) for name in rivals}
        return shared[module] == max(shared.values())


def _contains(whole: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "
