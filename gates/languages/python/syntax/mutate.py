"""Plants bugs in Python by editing its text, so that everything else stays where it was."""

import ast
import re
from collections.abc import Iterator

from gates.contract.mutants import Mutant, MutantKind, shorten
from gates.languages.python.syntax.annotations import annotation_calls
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


def mutants(file: ChangedFile) -> list[Mutant]:
    source = read(file.after or b"")
    statements = changed(file)
    lines = file.lines
    found = [
        mutant
        for statement in statements
        for mutant in Planter(file.path, source, statement).mutants()
        if mutant.line in lines and source.content[mutant.start : mutant.end] != mutant.replacement
    ]
    distinct = {_effect(m, source.content): m for m in [*undo_mutants(file, statements), *found]}
    return sorted(distinct.values(), key=lambda mutant: (mutant.line, mutant.start, mutant.id))


def _effect(mutant: Mutant, content: bytes) -> tuple[int, int, bytes]:
    """The same for two edits that leave the same lines."""
    start = content.rfind(b"\n", 0, mutant.start) + 1
    end = content.find(b"\n", max(mutant.end - 1, mutant.start)) + 1 or len(content)
    return (
        start,
        end,
        content[start : mutant.start] + mutant.replacement + content[mutant.end : end],
    )


class Planter:
    def __init__(self, path: str, source: Source, statement: Statement) -> None:
        self.path, self.source, self.statement = path, source, statement

    def mutants(self) -> Iterator[Mutant]:
        node = self.statement.node
        if isinstance(node, ast.Assert | ast.match_case):
            return
        yield from self._statement(node)
        settings = annotation_calls(node) if self.statement.at_load else ()
        for part in (*head_parts(node), *settings):
            yield from self._expression(part, node, _is_message(node))

    def _mutant(
        self,
        kind: MutantKind,
        line: int,
        span: tuple[int, int],
        text: str,
        before: str,
        after: str,
        blanks: bool = False,
    ) -> Mutant:
        return Mutant(
            path=self.path,
            line=line,
            kind=kind,
            start=span[0],
            end=span[1],
            replacement=text.encode(self.source.encoding),
            before=shorten(before),
            after=shorten(after),
            function=self.statement.name,
            reached_by=self.statement.runs_on if self.statement.name else frozenset(),
            at_import=self.statement.function is None,
            blanks=blanks,
        )

    def _replace(self, kind: MutantKind, node: Located, text: str, blanks: bool = False) -> Mutant:
        span, before = self.source.span(node), self.source.segment(node)
        after = "" if text in ("pass", "**{}") else text
        return self._mutant(kind, node.lineno, span, text, before, after, blanks)

    def _enclose(self, kind: MutantKind, node: ast.expr, text: str, blanks: bool = False) -> Mutant:
        """Replace it with `text` in parentheses, because `if(x)` and `if"a"in x` need no space."""
        span, before = self.source.span(node), self.source.segment(node)
        return self._mutant(kind, node.lineno, span, f"({text})", before, text, blanks)

    def _keep_only(self, node: ast.expr, kept: ast.expr) -> Mutant:
        return self._enclose(MutantKind.OPERATOR, node, self.source.segment(kept))

    def _operator(
        self, kind: MutantKind, left: ast.expr, right: ast.expr, old: str, new: str
    ) -> Iterator[Mutant]:
        start, end = self.source.span(left)[1], self.source.span(right)[0]
        gap = self.source.content[start:end]
        code = re.sub(rb"#[^\r\n]*", lambda comment: b" " * len(comment[0]), gap)
        if found := re.search(rb"\s+".join(map(re.escape, old.encode().split())), code):
            line = last_line(left) + gap.count(b"\n", 0, found.start())
            span = start + found.start(), start + found.end()
            # Two of them on a line would read alike without their operands.
            one, other = (shorten(self.source.segment(side), 24) for side in (left, right))
            before, after = f"{one} {old} {other}", f"{one} {new} {other}"
            yield self._mutant(kind, line, span, new, before, after)

    def _statement(self, node: ast.stmt | ast.ExceptHandler) -> Iterator[Mutant]:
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

    def _expression(self, node: ast.AST, parent: ast.AST, is_message: bool) -> Iterator[Mutant]:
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

    def _condition(self, test: ast.expr, parent: ast.AST) -> Iterator[Mutant]:
        if not any(isinstance(part, ast.NamedExpr) for part in ast.walk(test)):
            for value in ("False",) if isinstance(parent, ast.While) else ("False", "True"):
                yield self._enclose(MutantKind.CONDITION, test, value)

    def _value(self, node: ast.expr, tested: bool) -> Iterator[Mutant]:
        match node:
            case ast.Compare(left=left, ops=ops, comparators=others):
                for one, op, other in zip([left, *others], ops, others, strict=False):
                    if type(op) in BOUNDARIES:
                        old, new = BOUNDARIES[type(op)]
                        yield from self._operator(MutantKind.BOUNDARY, one, other, old, new)
                    if not tested:
                        old, new = OPPOSITES[type(op)]
                        yield from self._operator(MutantKind.CONDITION, one, other, old, new)
            case ast.BoolOp(op=op, values=values):
                old, new = ("and", "or") if isinstance(op, ast.And) else ("or", "and")
                yield from self._operator(MutantKind.CONDITION, values[0], values[1], old, new)
                yield from self._without_each(node)
            case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand) if not tested:
                yield self._keep_only(node, operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                if not (_is_sequence(left) or _is_sequence(right)):
                    old, new = ARITHMETIC[type(op)]
                    yield from self._operator(MutantKind.OPERATOR, left, right, old, new)
            case ast.Constant(value=bool() as value):
                yield self._replace(MutantKind.CONSTANT, node, str(not value))
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e15:
                yield self._replace(MutantKind.CONSTANT, node, str(value + 1))

    def _without_each(self, node: ast.BoolOp) -> Iterator[Mutant]:
        neutral = "True" if isinstance(node.op, ast.And) else "False"
        for operand in node.values:
            if isinstance(operand, ast.Compare | ast.Call | ast.UnaryOp | ast.Name | ast.Attribute):
                yield self._enclose(MutantKind.CONDITION, operand, neutral, blanks=True)

    def _call(self, call: ast.Call) -> Iterator[Mutant]:
        function = call.func
        name = dotted(function).rpartition(".")[2]
        plain = not any(isinstance(arg, ast.Starred | ast.GeneratorExp) for arg in call.args)
        if isinstance(function, ast.Attribute) and name in TIDYING_METHODS:
            yield self._keep_only(call, function.value)
        elif isinstance(function, ast.Name) and name in TIDYING_FUNCTIONS and call.args and plain:
            yield self._keep_only(call, call.args[0])
        elif name in TWINS and ("split" not in name or len(call.args) > 1):
            end, twin = self.source.span(function)[1], TWINS[name]
            span = end - len(name), end
            yield self._mutant(MutantKind.OPERATOR, last_line(function), span, twin, name, twin)
        for keyword in call.keywords if plain else ():
            if keyword.arg not in UNTESTED_KEYWORDS and not isinstance(keyword.value, ast.Constant):
                yield self._replace(MutantKind.STATEMENT, keyword, "**{}", blanks=True)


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


def _is_sequence(node: ast.expr) -> bool:
    return _is_text(node) or isinstance(node, ast.List | ast.Tuple)


def _other_text(node: ast.expr) -> str:
    return 'b"XX"' if isinstance(node, ast.Constant) and isinstance(node.value, bytes) else '"XX"'
