"""What the change touches, and the words and numbers in it that inputs should try."""

import ast
import difflib
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from gates.languages.python.explore.nodes import functions, last_name, parameters, reads
from gates.languages.python.syntax.names import bound
from gates.languages.python.syntax.source import Function, is_docstring, last_line, read_for_hints
from gates.repo.change import ChangedFile
from gates.values import Place

_LONGEST_WORD = 24


@dataclass(frozen=True, eq=False)
class ChangedFunction:
    """A function that changed, or that uses a constant that did."""

    path: str
    name: str  # dotted
    node: Function
    before: Function | None
    lines: frozenset[int]  # the changed ones, or those that use the constant

    @property
    def owner(self) -> str:
        """A method's class. Empty for a function."""
        return self.name.rpartition(".")[0].rpartition(".")[2]

    @property
    def called_as(self) -> str:
        return self.owner if self.node.name == "__init__" else self.node.name

    @property
    def new_parameters(self) -> list[tuple[ast.arg, ast.expr | None]]:
        old = {arg.arg for arg, _ in parameters(self.before or self.node)}
        return [(arg, default) for arg, default in parameters(self.node) if arg.arg not in old]


@dataclass
class Focus:
    functions: list[ChangedFunction] = field(default_factory=list)
    changed: set[Place] = field(default_factory=set)
    # In each list, what the diff added comes first, since it is the likeliest to matter.
    words: list[str] = field(default_factory=list)
    characters: list[str] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    mentions_bytes: bool = False
    names: set[str] = field(default_factory=set)  # those in the changed functions' conditions

    def function_at(self, place: Place) -> ChangedFunction | None:
        path, line = place
        return next((f for f in self.functions if f.path == path and line in _lines(f.node)), None)


def focus_on(sources: Sequence[ChangedFile]) -> Focus:
    focus = Focus()
    fresh: list[object] = []
    edited: list[object] = []
    near: list[object] = []
    for file in sources:
        head, base = read_for_hints(file.after).tree, read_for_hints(file.before).tree
        changed = list(_changed_functions(file, head, base))
        focus.functions += changed
        focus.changed |= {(file.path, line) for line in file.lines}
        focus.changed |= {(file.path, line) for function in changed for line in function.lines}
        old_lines = {h.old_start + n for h in file.hunks for n in range(h.old_count)}
        added, removed = _constants(head, file.lines), _constants(base, old_lines)
        fresh += _new_parts(added, removed)
        edited += [*added, *removed]
        for function in changed:
            near += _constants_used(function.node, head)
            focus.names |= _deciding_names(function)
        focus.mentions_bytes |= any(
            isinstance(node, ast.Call) and node.lineno in file.lines and _asks_for_bytes(node)
            for node in ast.walk(head)
        )
    everything = [*fresh, *edited, *_named_in_comments(sources), *near]
    texts = [value for value in everything if isinstance(value, str)]
    focus.words = [*dict.fromkeys(filter(_is_word, texts))][:24]
    symbols = (text for text in texts if len(text) <= 3)
    focus.characters = [c for c in dict.fromkeys("".join(symbols)) if not c.isalnum()][:10]
    numbers = (v for v in everything if isinstance(v, int | float) and not isinstance(v, bool))
    focus.numbers = [number for number in dict.fromkeys(numbers) if abs(number) < 1e18][:16]
    return focus


def _constants_used(function: Function, module: ast.Module) -> list[object]:
    """Its literals, and those of the module's constants that it names."""
    found = _constants(function)
    named = reads(function)
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and bound(node) & named:
            found += _constants(node)[:12]
    return found


def _changed_functions(
    file: ChangedFile, head: ast.Module, base: ast.Module
) -> Iterator[ChangedFunction]:
    old = functions(base)
    owners = [node for node in ast.walk(head) if isinstance(node, ast.Module | ast.ClassDef)]
    constants = {
        name
        for owner in owners
        for node in owner.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and file.lines.intersection(_lines(node))
        for name in bound(node)
    }
    beside_deletions = {hunk.new_start + 1 for hunk in file.hunks if not hunk.new_count}
    for name, node in functions(head).items():
        lines = {
            part.lineno
            for part in ast.walk(node)
            if isinstance(part, ast.Name | ast.Attribute) and last_name(part) in constants
        }
        if name not in old or _behaviour(old[name]) != _behaviour(node):
            lines |= (file.lines | beside_deletions).intersection(_lines(node)) or {node.lineno}
        if lines:
            yield ChangedFunction(file.path, name, node, old.get(name), frozenset(lines))


def _deciding_names(function: ChangedFunction) -> set[str]:
    """The names in the conditions that changed, or that lead to a changed line."""
    return {
        last_name(part)
        for node in ast.walk(function.node)
        if isinstance(node, ast.If) and function.lines.intersection(_lines(node))
        for part in ast.walk(node.test)
    }


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, last_line(node) + 1)


def _behaviour(function: Function) -> list[str]:
    defaults = [default for _, default in parameters(function) if default]
    parts = [*function.decorator_list, *defaults, *function.body]
    return [ast.dump(part) for part in parts if not is_docstring(part)]


def _constants(node: ast.AST, lines: Container[int] | None = None) -> list[object]:
    """Literals that steer the code: not its docstrings, nor its messages."""
    found: list[object] = []
    pending = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Constant) and (lines is None or part.lineno in lines):
            found.append(part.value)
        is_message = isinstance(part, ast.Raise) or last_name(part) in ("warn", "debug", "info")
        if not is_docstring(part) and not is_message and not isinstance(part, ast.arg):
            pending += reversed(list(ast.iter_child_nodes(part)))
    return found


def _new_parts(added: Sequence[object], removed: Sequence[object]) -> Iterator[object]:
    """New literals. Of an edited string, such as a pattern, the part that was edited."""
    old_texts = [value for value in removed if isinstance(value, str)][:50]
    for value in [value for value in added if value not in removed][:200]:
        if isinstance(value, str) and (similar := difflib.get_close_matches(value, old_texts, 1)):
            opcodes = difflib.SequenceMatcher(None, similar[0], value).get_opcodes()
            for tag, old_start, old_end, start, end in opcodes:
                if tag != "equal":
                    part = value[start:end] or similar[0][old_start:old_end]
                    yield from re.findall(r"\w{2,}|[^\w\\()\[\]]", part)
        else:
            yield value


def _named_in_comments(sources: Sequence[ChangedFile]) -> Iterator[str]:
    """The words in new comments that are also strings in the code."""
    known = {
        value.lower(): value
        for file in sources
        for value in _constants(read_for_hints(file.after).tree)
        if isinstance(value, str)
    }
    for file in sources:
        lines = (file.after or b"").decode(errors="replace").split("\n")
        for line in sorted(file.lines):
            comment = "".join(lines[line - 1 : line]).partition("# ")[2].lower()
            yield from (known[word] for word in re.findall(r"[a-z]{5,}", comment) if word in known)


def _asks_for_bytes(node: ast.Call) -> bool:
    return last_name(node) == "isinstance" and "bytes" in reads(node)


def _is_word(text: str) -> bool:
    return len(text) <= _LONGEST_WORD and bool(re.fullmatch(r"[^\W_][\w./+:-]*( \w+)?", text))
