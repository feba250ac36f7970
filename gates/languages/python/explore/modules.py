"""How a test would import what a source file defines."""

import ast
import posixpath
from collections.abc import Sequence

from gates.languages.python.explore.trees import is_private, parse, writes
from gates.repo.workspace import Workspace


def module_name(path: str, roots: Sequence[str]) -> str:
    holding = [root for root in roots if path.startswith(f"{root.rstrip('/')}/")]
    relative = posixpath.relpath(path, max(holding, key=len, default="."))
    return relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def public_imports(workspace: Workspace, path: str, roots: Sequence[str]) -> list[ast.stmt]:
    """An import for each public name of the module and its packages, from the outermost."""
    parts = module_name(path, roots).split(".")
    if not all(part.isidentifier() for part in parts):
        return []
    folder = path.removesuffix(".py").removesuffix("/__init__")
    homes = {name: ".".join(parts) for name in _public_names(workspace.read(path))}
    for depth in range(len(parts) - 1, 0, -1):
        folder = posixpath.dirname(folder)
        package = workspace.read(f"{folder}/__init__.py")
        passed_on = {
            alias.name
            for node in parse(package).body
            if isinstance(node, ast.ImportFrom) and parts[depth] in (node.module or "").split(".")
            for alias in node.names
        }
        for name in (*_public_names(package), *(homes if "*" in passed_on else ())):
            if name not in homes or passed_on & {name, "*"}:
                homes[name] = ".".join(parts[:depth])
    imports: list[ast.stmt] = [ast.Import([ast.alias(parts[0])])]
    return imports + [ast.ImportFrom(home, [ast.alias(name)], 0) for name, home in homes.items()]


def _public_names(source: bytes | None) -> list[str]:
    own = (node for node in parse(source).body if not isinstance(node, ast.Import))
    return [n for node in own for n in sorted(writes(node)) if n != "*" and not is_private(n)]
