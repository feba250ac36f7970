"""Planting bugs on the changed lines."""

import re
from collections.abc import Iterator

from gates.contract.mutants import Mutant, MutantKind, shorten
from gates.languages.javascript.modules import declared_by, pattern_names, uses
from gates.languages.javascript.statements import changed_steps, dotted_name, is_statement, step_of
from gates.languages.javascript.tree import (
    DECLARATIONS,
    FUNCTIONS,
    Edit,
    Node,
    Source,
    chain,
    parse,
)
from gates.repo.change import ChangedFile, Hunk

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_CONDITIONS = {"===": "!==", "!==": "===", "==": "!=", "!=": "==", "&&": "||", "||": "&&"}
_OPERATORS = {"+": "-", "-": "+", "*": "/", "/": "*", "%": "*", "**": "*", "<<": ">>", ">>": "<<"}
_OPERATORS |= {"&": "|", "|": "&", "+=": "-=", "-=": "+=", "*=": "/=", "/=": "*="}
_OPERATORS |= {"++": "--", "--": "++", "??": "&&"}
_OPPOSITES = [
    *(("min", "max"), ("floor", "ceil"), ("some", "every"), ("startsWith", "endsWith")),
    *(("toUpperCase", "toLowerCase"), ("trimStart", "trimEnd"), ("indexOf", "lastIndexOf")),
]
_METHODS = {a: b for pair in _OPPOSITES for a, b in (pair, pair[::-1])} | {"round": "floor"}
_LOGGER = re.compile(r"_?(console|log|logger|logging|debug|debuglog|trace)", re.I)
_LEVELS = frozenset({"log", "trace", "debug", "info", "warn", "error", "fatal"})
_DROPPABLE = ("expression_statement", "throw_statement", "break_statement", "continue_statement")
_LEAVING = ("return_statement", "throw_statement", "break_statement", "continue_statement")
_BRANCHES = ("if_statement", "ternary_expression")

Change = tuple[MutantKind, Node, str]


def mutants(file: ChangedFile) -> list[Mutant]:
    if file.after is None:
        return []
    source, by_hunk, lines = parse(file.after, file.path), changed_steps(file), file.lines
    steps = set().union(*by_hunk.values())
    undone = (hunk for hunk in file.hunks_to_undo if hunk in by_hunk)
    found = [_undo(file, source, hunk, by_hunk[hunk]) for hunk in undone]
    for node in source.root.walk():
        if node.line not in lines:
            continue
        changes = [change for change in _changes(node) if change[1].line in lines]
        if changes and (step := step_of(node)) in steps and step and not _is_incidental(node):
            found += [_mutant(source, step, change) for change in changes]
    unique = {mutant.id: mutant for mutant in found if mutant}
    return sorted(unique.values(), key=lambda mutant: (mutant.line, mutant.start, mutant.id))


def _changes(node: Node) -> Iterator[Change]:
    if operator := node.field("operator"):
        yield from _operator_changes(node, operator)
    if node.kind in _BRANCHES and (condition := node.field("condition")):
        inner = condition.parts[0] if node.kind == "if_statement" else condition
        for fixed in ("true", "false"):
            if inner.text != fixed:
                yield MutantKind.CONDITION, inner, fixed
    if (constant := _other_constant(node)) is not None:
        yield MutantKind.CONSTANT, node, constant
    if node.kind == "optional_chain" and node.parent_kind == "member_expression":
        yield MutantKind.CONDITION, node, "."
    if node.kind == "call_expression" and (callee := node.field("function")):
        method = callee.field("property")
        if method and method.text in _METHODS:
            yield MutantKind.OPERATOR, method, _METHODS[method.text]
    if node.kind in _DROPPABLE and is_statement(node) and _can_be_dropped(node):
        yield MutantKind.STATEMENT, node, "{}"
    if node.kind == "return_statement":
        if not node.parts:
            yield MutantKind.STATEMENT, node, "{}"
        elif node.parts[0].text not in ("undefined", "null", "true", "false"):
            yield MutantKind.RETURN, node.parts[0], "undefined"


def _operator_changes(node: Node, operator: Node) -> Iterator[Change]:
    sign = operator.text
    if node.kind == "unary_expression":
        if sign in ("!", "-"):
            kind = MutantKind.CONDITION if sign == "!" else MutantKind.OPERATOR
            yield kind, node, f" {node.parts[0].text}"
    elif sign in _BOUNDARIES:
        yield MutantKind.BOUNDARY, operator, _BOUNDARIES[sign]
    elif sign in _CONDITIONS:
        yield MutantKind.CONDITION, operator, _CONDITIONS[sign]
    elif sign in _OPERATORS and not node.find("string", "template_string"):
        # `a ?? b ?? c` may not be mixed with `&&`, and `a+-b` would become `a--b`.
        mixed = sign == "??" and (node.text.count("??") > 1 or node.parent_kind == node.kind)
        if not mixed and not re.search(r"\+-|-\+", node.text):
            yield MutantKind.OPERATOR, operator, _OPERATORS[sign]


def _other_constant(node: Node) -> str | None:
    if node.kind in ("true", "false"):
        return "true" if node.kind == "false" else "false"
    if node.kind == "number" and re.fullmatch(r"(0|[1-9][\d_]*)(\.\d+)?", node.text):
        number = node.text.replace("_", "")
        return str(float(number) + 1 if "." in number else int(number) + 1)
    if node.kind in ("string", "template_string") and node.parent_kind != "call_expression":
        is_key = node.parent is not None and node == node.parent.field("key")
        return None if is_key else f"{node.text[0]}XX{node.text[1:]}"
    if node.kind == "regex":
        pattern, flags = node.field_text("pattern"), node.field_text("flags")
        if len(pattern) > 1 and pattern.startswith("^"):
            return f"/{pattern[1:]}/{flags}"
        if len(pattern) > 1 and pattern.endswith("$") and not pattern.endswith("\\$"):
            return f"/{pattern[:-1]}/{flags}"
        if dropped := next((flag for flag in "ig" if flag in flags), ""):
            return f"/{pattern}/{flags.replace(dropped, '')}"
    return None


def _can_be_dropped(statement: Node) -> bool:
    """Without an export or a call of `super`, everything fails and nothing is learned."""
    return not re.match(r"super\s*\(|(module\.)?exports\b", statement.text)


def _is_incidental(node: Node) -> bool:
    """Logging, the names of modules and symbols, and the wording of errors."""
    start = node.parts[0] if node.kind == "expression_statement" else node
    for outer in (start, *start.ancestors()):
        if outer.kind in FUNCTIONS:
            break
        is_naming = outer.field_text("function") in ("require", "import", "Symbol")
        if outer.kind == "call_expression" and (is_naming or _is_logging(chain(outer))):
            return True
        is_text = node.kind in ("string", "template_string")
        if is_text and outer.field_text("constructor").endswith("Error"):
            return True
    return False


def _is_logging(names: list[str]) -> bool:
    if len(names) == 1:
        return bool(_LOGGER.fullmatch(names[0]))
    return names[-1] in _LEVELS and bool(_LOGGER.fullmatch(names[-2]))


def _mutant(source: Source, step: Node, change: Change) -> Mutant:
    kind, node, text = change
    shown = "" if kind is MutantKind.STATEMENT else text
    edit = Edit(node.start, node.end, text)
    return _build(source, edit, kind, node.line, {step}, node.text, shown)


def _build(
    source: Source, edit: Edit, kind: MutantKind, line: int, steps: set[Node], old: str, new: str
) -> Mutant:
    first = min(steps, key=lambda step: step.start)
    at_import = any(step.kind not in FUNCTIONS and not step.enclosing(FUNCTIONS) for step in steps)
    reached_by = {step.line for step in steps}
    if kind is MutantKind.UNDO:
        # What comes back may run where nothing that replaced it did.
        reached_by |= {outer.line for step in steps if (outer := step.enclosing(FUNCTIONS))}
    start = len(source.encode(source.text[: edit.start]))
    return Mutant(
        path=source.path,
        line=line,
        kind=kind,
        start=start,
        end=start + len(source.encode(source.text[edit.start : edit.end])),
        replacement=source.encode(edit.text),
        before=shorten(old),
        after=shorten(new),
        function=dotted_name(first),
        reached_by=frozenset(() if at_import else reached_by),
        at_import=at_import,
        blanks=kind is MutantKind.RETURN,
    )


def _undo(file: ChangedFile, source: Source, hunk: Hunk, steps: set[Node]) -> Mutant | None:
    if file.before is None or all(_is_incidental(step) for step in steps):
        return None
    old = parse(file.before, file.path)
    start, end = _offsets(source, hunk.new_start, hunk.new_count)
    old_start, old_end = _offsets(old, hunk.old_start, hunk.old_count)
    edit = Edit(start, end, old.text[old_start:old_end])
    undone = parse(source.edited([edit]), file.path)
    if undone.error or _free_names(undone) - _free_names(source) - _free_names(old):
        return None
    if not hunk.new_count and _could_never_run(undone, start, start + len(edit.text.rstrip())):
        return None
    # Taking away a whole function or export only makes a name go missing.
    adds_name = all(start <= _outermost(step).start < end for step in steps)
    if not hunk.old_count and adds_name:
        return None
    line = hunk.new_start if hunk.new_count else min(step.line for step in steps)
    return _build(source, edit, MutantKind.UNDO, line, steps, source.text[start:end], edit.text)


def _could_never_run(source: Source, start: int, end: int) -> bool:
    """A diff can show lines that were only moved as deleted, just after a statement that leaves."""
    return any(
        node.end <= start and block.kind == "statement_block" and end <= block.end
        for node in source.root.find(*_LEAVING)
        if (block := node.parent)
    )


def _outermost(step: Node) -> Node:
    return next((n for n in reversed([step, *step.ancestors()]) if n.kind in FUNCTIONS), step)


def _offsets(source: Source, start: int, count: int) -> tuple[int, int]:
    first = start if count else start + 1
    return source.offset_of(first), source.offset_of(first + count)


def _free_names(source: Source) -> set[str]:
    root = source.root
    declaring = ("import_statement", "function_declaration", "class_declaration", *DECLARATIONS)
    declared = {name for node in root.find(*declaring) for name in declared_by(node)}
    declared |= {name for node in root.find("formal_parameters") for name in pattern_names(node)}
    return {node.text for node in uses(root, source) if node.kind != "type_identifier"} - declared
