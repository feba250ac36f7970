"""Calls from doctests, and from the examples in the README and the docs."""

import ast
import doctest
import posixpath
import re
from collections.abc import Iterator, Sequence
from textwrap import dedent

from gates.languages.python.explore.calls import Call, ModuleScope
from gates.languages.python.explore.nodes import first_name, last_name, snippet
from gates.languages.python.explore.stripping import Stripper
from gates.languages.python.syntax.names import ImportNode, bound
from gates.languages.python.syntax.source import Function, read_for_hints
from gates.repo.workspace import Workspace

_PAGES = 30
_FENCED = re.compile(r"^ *```+ *(?:python3?|py)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(r"^\.\. code(?:-block)?:: python3?\n((?:\n| .*\n)+)", re.MULTILINE)


def from_docstrings(source: bytes | None, imports: Sequence[ast.stmt]) -> list[Call]:
    return [
        call
        for node in ast.walk(read_for_hints(source).tree)
        if isinstance(node, ast.Module | ast.ClassDef | Function)
        for call in _calls(list(_doctest_statements(ast.get_docstring(node) or "")), imports)
    ]


def from_pages(workspace: Workspace, package: str, imports: Sequence[ast.stmt]) -> list[Call]:
    pages = [
        path
        for path in workspace.tracked
        if path.endswith((".md", ".rst"))
        and posixpath.relpath(path, package).lower().startswith(("readme", "doc"))
    ]
    calls = []
    for path in sorted(pages, key=lambda page: (page.count("/"), page))[:_PAGES]:
        text = (workspace.read(path) or b"").decode(errors="replace").replace("\r\n", "\n")
        calls += _calls(list(_doctest_statements(text.replace("```", "\n"))), imports)
        for block in (*_FENCED.findall(text), *_DIRECTIVE.findall(text)):
            calls += _calls(snippet(dedent(block)).body, imports)
    return calls


def _doctest_statements(text: str) -> Iterator[ast.stmt]:
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return
    local: set[str] = set()
    for example in examples:
        for node in snippet(example.source).body:
            local |= set() if isinstance(node, ImportNode) else bound(node)
            if isinstance(node, ast.Expr) and example.want:
                yield ast.Assert(node.value)
                if first_name(node.value) not in local or last_name(node.value) == "print":
                    continue
            yield node


def _calls(statements: Sequence[ast.stmt], imports: Sequence[ast.stmt]) -> list[Call]:
    if not statements:
        return []
    own = [node for node in statements if isinstance(node, ImportNode)]
    steps = [node for node in statements if node not in own]
    return Stripper(ModuleScope([*imports, *own]), limit=150).strip(steps)
