"""Plants bugs in Python by editing its text, so that everything else stays where it was."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gates.contract.mutants import Mutant, MutantKind, shorten
from gates.languages.python.syntax.source import Located, Source, dotted, last_line, read
from gates.languages.python.syntax.statements import Statement, changed, head_parts
from gates.languages.python.syntax.undo import undo_mutants
from gates.repo.change import ChangedFile

BOUNDARIES = {ast.Lt: ("<", "<="), ast.LtE: ("<=", "<"), ast.Gt: (">", ">="), ast.GtE: (">=", ">")}
OPPOSITES = {
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Lt: ("<", ">="),
    ast.LtE: ("<=", ">"),
    ast.Gt: (">", "<="),
    ast.GtE: (">=", "<"),
}
# None turns an int into a float, which a mere check of the type would notice.
ARITHMETIC = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.Div: ("/", "*"),
    ast.FloorDiv: ("//", "*"),
    ast.Mod: ("%", "//"),
    ast.Pow: ("**", "*"),
    ast.BitOr: ("|", "&"),
    ast.BitAnd: ("&", "|"),
    ast.BitXor: ("^", "|"),
    ast.LShift: ("<<", ">>"),
    ast.RShift: (">>", "<<"),
}
_PAIRS = {"min": "max", "any": "all", "startswith": "endswith", "ceil": "floor", "lower": "upper"}
_PAIRS |= {"lstrip": "rstrip", "split": "rsplit", "find": "rfind", "partition": "rpartition"}
TWINS = _PAIRS | {second: first for first, second in _PAIRS.items()}
TIDYING_METHODS = ("strip", "lower", "upper", "casefold", "title", "copy", "replace", "rstrip")
TIDYING_FUNCTIONS = ("abs", "sorted", "reversed", "round")
# Prose for people, or a setting that no result shows.
UNTESTED_KEYWORDS = ("help", "description", "doc", "encoding", "maxsize", "flush")


@dataclass(frozen=True)
class Edit:
    kind: MutantKind
    line: int
    span: tuple[int, int]
    text: str
    before: str
    after: str
    blanks: bool = False


def mutants(file: ChangedFile) -> list[Mutant]:
    source = read(file.after or b"")
    statements = changed(file)
    lines = file.lines
    found = [
        _mutant(file.path, source, statement, edit)
        for statement in statements
        for edit in Planter(source, statement).edits()
        if edit.line in lines and source.between(*edit.span) != edit.text
    ]
    distinct = {hash(m.apply(source.content)): m for m in [*undo_mutants(file, statements), *found]}
    return sorted(distinct.values(), key=lambda mutant: (mutant.line, mutant.start, mutant.id))


def _mutant(path: str, source: Source, statement: Statement, edit: Edit) -> Mutant:
    loads = statement.function is None
    return Mutant(
        path=path,
        line=edit.line,
        kind=edit.kind,
        start=edit.span[0],
        end=edit.span[1],
        replacement=edit.text.encode(source.encoding),
        before=shorten(edit.before),
        after=shorten(edit.after),
        function=statement.name,
        reached_by=statement.runs_on if statement.name else frozenset(),
        at_import=loads,
        blanks=edit.blanks,
    )


class Planter:
    def __init__(self, source: Source, statement: Statement) -> None:
        self.source, self.statement = source, statement

    def edits(self) -> Iterator[Edit]:
        node = self.statement.node
        if isinstance(node, ast.Assert | ast.match_case):
            return
        yield from self._statement(node)
        for part in head_parts(node):
            yield from self._expression(part, node, _is_message(node))

    def _replace(self, kind: MutantKind, node: Located, text: str, *, blanks: bool = False) -> Edit:
        before = self.source.segment(node)
        after = "" if text == "pass" else text
        return Edit(kind, node.lineno, self.source.span(node), text, before, after, blanks)

    def _keep_only(self, kind: MutantKind, node: ast.expr, kept: ast.expr) -> Edit:
        text = self.source.segment(kept)
        span, before = self.source.span(node), self.source.segment(node)
        return Edit(kind, node.lineno, span, f"({text})", before, text)

    def _operator(
        self, kind: MutantKind, left: ast.expr, right: ast.expr, old: str, new: str
    ) -> Iterator[Edit]:
        start, end = self.source.span(left)[1], self.source.span(right)[0]
        gap = self.source.content[start:end]
        code = re.sub(rb"#[^\r\n]*", lambda comment: b" " * len(comment[0]), gap)
        if found := re.search(rb"\s+".join(map(re.escape, old.encode().split())), code):
            line = last_line(left) + gap.count(b"\n", 0, found.start())
            span = start + found.start(), start + found.end()
            # Two of them on a line would read alike without their operands.
            one, other = (shorten(self.source.segment(side), 24) for side in (left, right))
            yield Edit(kind, line, span, new, f"{one} {old} {other}", f"{one} {new} {other}")

    def _statement(self, node: ast.stmt | ast.ExceptHandler) -> Iterator[Edit]:
        inside = self.statement.function is not None
        match node:
            case ast.Return(value=ast.expr() as value) if not isinstance(value, ast.Constant):
                yield self._replace(MutantKind.RETURN, node, "return None", blanks=True)
            case ast.Return() if self.statement.nesting != "b":
                yield self._replace(MutantKind.STATEMENT, node, "pass", blanks=True)
            case ast.Expr(value=ast.Call() | ast.Await()) | ast.Raise() | ast.Delete() if inside:
                yield self._replace(MutantKind.STATEMENT, node, "pass")
            case ast.Expr(value=ast.Yield() | ast.YieldFrom()):
                yield self._replace(MutantKind.STATEMENT, node, "yield None", blanks=True)
            case ast.Break() | ast.Continue():
                other = "continue" if isinstance(node, ast.Break) else "break"
                yield self._replace(MutantKind.STATEMENT, node, other)
            case ast.AugAssign(target=target, op=op, value=value):
                yield self._replace(MutantKind.STATEMENT, node, "pass")
                if type(op) in ARITHMETIC and not _is_text(value):
                    old, new = ARITHMETIC[type(op)]
                    yield from self._operator(MutantKind.OPERATOR, target, value, old, new)
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if inside:
                if not isinstance(target, ast.Name | ast.Tuple) or self._rebinds(target):
                    yield self._replace(MutantKind.STATEMENT, node, "pass", blanks=True)

    def _rebinds(self, target: ast.Name | ast.Tuple) -> bool:
        """Dropping a name's first assignment only crashes."""
        earlier = {
            part.arg if isinstance(part, ast.arg) else part.id
            for part in ast.walk(self.statement.function or target)
            if isinstance(part, ast.arg | ast.Name) and part.lineno < target.lineno
        }
        names = {part.id for part in ast.walk(target) if isinstance(part, ast.Name)}
        return names <= earlier

    def _expression(self, node: ast.AST, parent: ast.AST, is_message: bool) -> Iterator[Edit]:
        if isinstance(node, ast.arg) or (
            isinstance(node, ast.keyword) and node.arg in UNTESTED_KEYWORDS
        ):
            return
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.expr):
            tested = getattr(parent, "test", None) is node or node in getattr(parent, "ifs", ())
            if tested and not isinstance(node, ast.Constant):
                yield from self._condition(node, parent)
            if _is_text(node) and is_message:
                return  # rewording a message is no bug
            if _is_text(node) and not isinstance(node, ast.BinOp | ast.Call):
                yield self._replace(MutantKind.CONSTANT, node, _other_text(node))
                return
            yield from self._value(node, tested)
        if isinstance(node, ast.Call):
            yield from self._call(node)
            name = dotted(node.func)
            is_message |= name.endswith("warn")
            if name.endswith("cast") or name in ("isinstance", "issubclass"):
                children = list(node.args[-1:] if name.endswith("cast") else node.args[:1])
        for child in children:
            yield from self._expression(child, node, is_message)

    def _condition(self, test: ast.expr, parent: ast.AST) -> Iterator[Edit]:
        if not any(isinstance(part, ast.NamedExpr) for part in ast.walk(test)):
            # Parentheses, because `if(x)` and `if"a"in x` need no space.
            for value in ("False",) if isinstance(parent, ast.While) else ("False", "True"):
                span, before = self.source.span(test), self.source.segment(test)
                yield Edit(MutantKind.CONDITION, test.lineno, span, f"({value})", before, value)

    def _value(self, node: ast.expr, tested: bool) -> Iterator[Edit]:
        match node:
            case ast.Compare(left=left, ops=ops, comparators=others):
                for one, op, other in zip([left, *others], ops, others, strict=False):
                    if type(op) in BOUNDARIES:
                        yield from self._operator(
                            MutantKind.BOUNDARY, one, other, *BOUNDARIES[type(op)]
                        )
                    if not tested:
                        yield from self._operator(
                            MutantKind.CONDITION, one, other, *OPPOSITES[type(op)]
                        )
            case ast.BoolOp(op=op, values=values):
                old, new = ("and", "or") if isinstance(op, ast.And) else ("or", "and")
                yield from self._operator(MutantKind.CONDITION, values[0], values[1], old, new)
                yield from self._without_each(node)
            case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand) if not tested:
                yield self._keep_only(MutantKind.OPERATOR, node, operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                if not any(
                    _is_text(side) or isinstance(side, ast.List | ast.Tuple)
                    for side in (left, right)
                ):
                    yield from self._operator(
                        MutantKind.OPERATOR, left, right, *ARITHMETIC[type(op)]
                    )
            case ast.Constant(value=bool() as value):
                yield self._replace(MutantKind.CONSTANT, node, str(not value))
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e15:
                yield self._replace(MutantKind.CONSTANT, node, str(value + 1))

    def _without_each(self, node: ast.BoolOp) -> Iterator[Edit]:
        neutral = "(True)" if isinstance(node.op, ast.And) else "(False)"
        for operand in node.values:
            if isinstance(operand, ast.Compare | ast.Call | ast.UnaryOp | ast.Name | ast.Attribute):
                span, before = self.source.span(operand), self.source.segment(operand)
                yield Edit(
                    MutantKind.CONDITION, operand.lineno, span, neutral, before, neutral[1:-1], True
                )

    def _call(self, call: ast.Call) -> Iterator[Edit]:
        function = call.func
        name = dotted(function).rpartition(".")[2]
        plain = not any(isinstance(arg, ast.Starred | ast.GeneratorExp) for arg in call.args)
        if isinstance(function, ast.Attribute) and name in TIDYING_METHODS:
            yield self._keep_only(MutantKind.OPERATOR, call, function.value)
        elif isinstance(function, ast.Name) and name in TIDYING_FUNCTIONS and call.args and plain:
            yield self._keep_only(MutantKind.OPERATOR, call, call.args[0])
        elif name in TWINS and ("split" not in name or len(call.args) > 1):
            end, twin = self.source.span(function)[1], TWINS[name]
            span = end - len(name), end
            yield Edit(MutantKind.OPERATOR, last_line(function), span, twin, name, twin)
        for keyword in call.keywords if plain else ():
            if keyword.arg not in UNTESTED_KEYWORDS and not isinstance(keyword.value, ast.Constant):
                span, before = self.source.span(keyword), self.source.segment(keyword)
                yield Edit(MutantKind.STATEMENT, keyword.lineno, span, "**{}", before, "", True)


def _is_message(node: ast.stmt | ast.ExceptHandler) -> bool:
    if isinstance(node, ast.Assign):
        return dotted(node.targets[0]) in ("msg", "message", "error_msg", "err_msg")
    return isinstance(node, ast.Raise)


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.JoinedStr() | ast.Constant(value=str() | bytes()):
            return True
        case ast.BinOp(left=left, right=right):
            return _is_text(left) or _is_text(right)
        case ast.Call(func=ast.Attribute(value=value, attr="format")):
            return _is_text(value)
    return False


def _other_text(node: ast.expr) -> str:
    return 'b"XX"' if isinstance(node, ast.Constant) and isinstance(node.value, bytes) else '"XX"'
