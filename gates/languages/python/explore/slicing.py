"""From all that ran before an expression, the statements that can matter to it."""

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent

from gates.languages.python.explore.nodes import first_name, has_call, reads, snippet
from gates.languages.python.syntax.names import bound

_INLINE_WIDTH = 60


@dataclass(frozen=True, eq=False)
class TestStatement:
    text: str
    reads: frozenset[str]
    writes: frozenset[str]
    acts_on: str  # for a statement run for its effect, the name that it starts from
    within: tuple["TestStatement", ...]  # the headers of the `with` blocks around it

    @classmethod
    def of(cls, node: ast.stmt, within: tuple["TestStatement", ...] = ()) -> "TestStatement":
        acts_on = ""
        if isinstance(node, ast.Expr):
            acts_on = first_name(node.value)
        elif isinstance(node, ast.Assign | ast.Delete) and not bound(node):
            acts_on = first_name(node.targets[0])
        text = ast.unparse(node)
        return cls(text, frozenset(reads(node)), frozenset(bound(node)), acts_on, within)

    @classmethod
    def header(cls, items: list[ast.withitem]) -> "TestStatement":
        return cls.of(ast.With(items, [], lineno=0))


def body_for(
    observed: TestStatement, earlier: Sequence[TestStatement], cleanup: Sequence[str]
) -> str:
    local = {name for step in earlier for part in (step, *step.within) for name in part.writes}
    kept, needed = [observed], set(observed.reads | reads(snippet("\n".join(cleanup))))
    needed.update(*(header.reads for header in observed.within))
    for step in reversed(earlier):
        if step.writes and "\n" not in step.text:
            matters = bool(step.writes & needed)
        else:
            on_shared_state = bool(step.acts_on) and step.acts_on not in local
            matters = on_shared_state or bool((step.writes | step.reads & local) & needed)
        if matters:
            kept.append(step)
            needed = (needed - step.writes).union(step.reads, *(h.reads for h in step.within))
    return tidy(_nested(kept[::-1]), cleanup)


def _nested(steps: Sequence[TestStatement]) -> str:
    lines = []
    opened: tuple[TestStatement, ...] = ()
    for step in steps:
        for depth, header in enumerate(step.within):
            if opened[: depth + 1] != step.within[: depth + 1]:
                lines.append(indent(header.text, "    " * depth))
        opened = step.within
        lines.append(indent(step.text, "    " * len(opened)))
    return "\n".join(lines)


def tidy(body: str, cleanup: Sequence[str]) -> str:
    """Write values that are used once where they are used, as a person would."""
    tree = snippet(body)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    loads = Counter(node.id for node in names if isinstance(node.ctx, ast.Load))
    totals = Counter(node.id for node in names)
    once = {name for name in loads if loads[name] == 1 and totals[name] == 2}
    once -= reads(snippet("\n".join(cleanup)))
    block = tree.body
    while block:
        for statement in list(block):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in once:
                    later = block[block.index(statement) + 1 :]
                    inliner = _Inliner(name, value)
                    for user in later[:1] if _acts(value) else later:
                        inliner.visit(user)
                    if inliner.done:
                        block.remove(statement)
        block = block[-1].body if isinstance(block[-1], ast.With) else []
    return ast.unparse(tree)


def _acts(value: ast.expr) -> bool:
    return has_call(value) and not isinstance(value, ast.Lambda)


class _Inliner(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr, *, anywhere: bool = False) -> None:
        self.name, self.value, self.anywhere = name, value, anywhere
        self.done = False

    def _replaced(self, node: ast.expr, *, always: bool = False) -> ast.expr:
        is_use = isinstance(node, ast.Name) and node.id == self.name
        if is_use and (always or len(ast.unparse(self.value)) <= _INLINE_WIDTH):
            self.done = True
            return self.value
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_movable = self.anywhere or not (has_call(self.value) or type(self.value) is ast.Lambda)
        return self._replaced(node, always=self.anywhere) if is_movable else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        node.value = self._replaced(node.value, always=True)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node, self.value:
            case ast.Call(func=ast.Name(id=self.name), args=[given], keywords=[]), ast.Lambda(
                args=ast.arguments(args=[parameter]), body=body
            ):
                applied, self.done = ast.Expr(body), True
                _Inliner(parameter.arg, given, anywhere=True).visit(applied)
                return applied.value
        args: list[ast.expr] = []
        for arg in node.args:
            if isinstance(arg, ast.Starred):
                arg.value = self._replaced(arg.value, always=True)
                args += arg.value.elts if isinstance(arg.value, ast.List | ast.Tuple) else [arg]
            else:
                args.append(self._replaced(arg))
        keywords = []
        for keyword in node.keywords:
            keyword.value = self._replaced(keyword.value, always=keyword.arg is None)
            keywords += _spelled_out(keyword)
        node.args, node.keywords = args, keywords
        return self.generic_visit(node)


def _spelled_out(keyword: ast.keyword) -> list[ast.keyword]:
    if keyword.arg is None and isinstance(keyword.value, ast.Dict):
        keys = [str(key.value) for key in keyword.value.keys if isinstance(key, ast.Constant)]
        if len(keys) == len(keyword.value.keys) and all(key.isidentifier() for key in keys):
            return list(map(ast.keyword, keys, keyword.value.values))
    return [keyword]
