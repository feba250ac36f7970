"""Replacing the code of functions that are already loaded."""

from __future__ import annotations

import ast
import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FunctionType

from testwright_files import mutated
from testwright_processes import Json

Swaps = list[tuple[FunctionType, CodeType]]
Route = tuple[tuple[str, int], ...]


def live_functions(root: Path, paths: set[str]) -> dict[str, list[FunctionType]]:
    wanted = {str(root / path): path for path in paths}
    real: dict[str, str | None] = {}
    found = defaultdict(list)
    gc.unfreeze()  # frozen objects are not listed
    for thing in gc.get_objects():
        if type(thing) is FunctionType:
            name = thing.__code__.co_filename
            if name not in real:
                real[name] = wanted.get(os.path.normpath(name))
            if path := real[name]:
                found[path].append(thing)
    return found


def _walk(code: CodeType, route: Route = ()) -> Iterator[tuple[Route, CodeType]]:
    seen: Counter[str] = Counter()
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            seen[inner.co_name] += 1
            step = (*route, (inner.co_name, seen[inner.co_name]))
            yield step, inner
            yield from _walk(inner, step)


def pair_up(functions: list[FunctionType], old: CodeType, new: CodeType) -> Swaps | None:
    """The new code for each function found in `old`. None if any has no sure counterpart."""
    routes = defaultdict(list)
    for route, code in _walk(old):
        routes[code.co_name, code.co_firstlineno].append(route)
    replacements = dict(_walk(new))
    swaps = []
    for function in functions:
        found = routes.get((function.__code__.co_name, function.__code__.co_firstlineno))
        if not found:
            continue
        replacement = replacements.get(found[0]) if len(found) == 1 else None
        if replacement is None or replacement.co_freevars != function.__code__.co_freevars:
            return None
        swaps.append((function, replacement))
    return swaps


class MutantCompiler:
    """Compiles only the mutated function, as compiling a module can take longer than its tests."""

    def __init__(self, root: Path, functions: dict[str, list[FunctionType]]) -> None:
        self.root, self.functions = root, functions
        self.parsed: dict[str, tuple[list[str], ast.Module]] = {}

    def swaps(self, mutant: Json) -> Swaps | None:
        """Raises SyntaxError for a bug that does not compile."""
        path = mutant["path"]
        if not self.functions.get(path):
            return []  # not loaded yet, so the copy on disk will serve
        if path not in self.parsed:
            text = decode_source((self.root / path).read_bytes())
            self.parsed[path] = text.split("\n"), ast.parse(text)
        lines, module = self.parsed[path]
        chain = _chain(module, mutant["line"])
        if not chain:
            return None
        edited = decode_source(mutated(self.root, mutant)).split("\n")
        name = self.functions[path][0].__code__.co_filename
        old, new = (
            compile(_excerpt(text, module, chain, len(text) - len(lines)), name, "exec", 0, True)
            for text in (lines, edited)
        )
        return pair_up(self.functions[path], old, new) or None


def _chain(node: ast.AST, line: int) -> list[ast.stmt]:
    """The statements around a line, down to the outermost function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and child.lineno <= line <= (child.end_lineno or 0):
            if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
                return [child]
            inner = _chain(child, line)
            return [child, *inner] if inner else []
    return []


def _excerpt(lines: list[str], module: ast.Module, chain: list[ast.stmt], grown: int) -> str:
    """One function on its own lines, inside empty shells of what surrounds it."""
    *shells, function = chain
    first = min(node.lineno for node in (function, *getattr(function, "decorator_list", ())))
    head = [""] * (first - 1)
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            head[node.lineno - 1] = ast.unparse(node)
    depths = set()
    for shell in shells:
        if shell.col_offset not in depths:  # an elif stands level with its if
            depths.add(shell.col_offset)
            opening = f"class {shell.name}:" if isinstance(shell, ast.ClassDef) else "if 1:"
            head[shell.lineno - 1] = lines[shell.lineno - 1][: shell.col_offset] + opening
    return "\n".join([*head, *lines[first - 1 : (function.end_lineno or 0) + grown], ""])
