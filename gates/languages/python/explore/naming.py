"""Test names that say what is called, and with what or to what effect."""

import ast
import re
import unicodedata

from gates.languages.python.explore.contrasts import ContrastKind, Observation
from gates.languages.python.explore.nodes import expression, last_name, snippet
from gates.languages.python.writing.render import function_name

_EVERYDAY = {
    "-": "hyphen",
    "_": "underscore",
    ".": "dot",
    "/": "slash",
    "\\": "backslash",
    "#": "hash",
    "'": "quote",
    '"': "double quote",
    "\n": "newline",
    "\t": "tab",
    "\r": "carriage return",
    "é": "accent",
    "(": "bracket",
    ")": "closing bracket",
}
_OPERATORS = {ast.Eq: "equality", ast.NotEq: "inequality", ast.In: "membership"}
_TRANSPARENT = ("str", "len", "list", "set", "tuple", "dict", "sorted", "bool", "int")


def spoken(character: str) -> str:
    return _EVERYDAY.get(character) or unicodedata.name(character, "control character").lower()


def name_for(observation: Observation) -> str:
    subject, given = _subject(observation)
    note = observation.call.note or (f"of {given}" if given else "")
    kind, after = observation.contrast.kind, observation.contrast.after
    if kind is ContrastKind.REJECTS:
        what = re.sub("^(with|at|of) ", "", note)
        is_plain = what and not note.startswith("without")
        words = f"{subject} rejects {what}" if is_plain else f"{subject} {after.partition(':')[0]}"
    elif kind is ContrastKind.WARNS:
        words = f"{subject} {'is deprecated' if 'Deprecat' in after else 'warns'}"
    elif kind is ContrastKind.WORKS and observation.against == "base" and note.startswith("with "):
        words = f"{subject} accepts {note.removeprefix('with ')}"
    else:
        words = f"{subject} {note or _result(after)}"
    return function_name(_words(words))


def name_as_before(observation: Observation) -> str:
    """For a test of the base's result."""
    subject, given = _subject(observation)
    note = observation.call.note or (f"of {given}" if given else "as before")
    return function_name(_words(f"{subject} {note}"))


def _subject(observation: Observation) -> tuple[str, str]:
    """What is called, and its arguments where a few words can give them."""
    tree = snippet(observation.call.body)
    made_by = {
        last_name(node.targets[0]): node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    }
    node = expression(observation.call.observed)
    parts: list[str] = []
    modes: list[str] = []
    given, is_direct = "", True
    while True:
        if isinstance(node, ast.Call) and last_name(node) in _TRANSPARENT and node.args:
            node = node.args[0]
        elif isinstance(node, ast.Call):
            if is_direct:
                given = given or _arguments(node)
                modes += [k.arg or "" for k in node.keywords if ast.unparse(k.value) == "True"]
            node = node.func
            if isinstance(node, ast.Name):
                parts.append(last_name(made_by.get(node.id, node)))
                break
        elif isinstance(node, ast.Compare):
            parts.append(_OPERATORS.get(type(node.ops[0]), "comparison"))
            node = node.left
        elif isinstance(node, ast.Attribute | ast.Subscript):
            by_value = isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant)
            parts.append("indexing" if by_value else getattr(node, "attr", ""))
            node = node.value
        elif isinstance(node, ast.Name) and node.id in made_by:
            node, is_direct = made_by.pop(node.id), False
        else:
            break
    named = list(dict.fromkeys(filter(None, reversed(parts))))
    named = named if len(named) < 3 else [named[0], named[-1]]
    modes = [mode for mode in modes if mode not in observation.call.note]
    return " ".join([*named, *modes[:1]]) or "result", given


def _arguments(node: ast.Call) -> str:
    """The arguments in words, if they are numbers and plain words that fit into a name."""
    if not node.args:
        return ""
    first = node.args[0]
    if isinstance(first, ast.Call) and first.keywords and not first.args:
        return " ".join(f"{ast.unparse(part.value)} {part.arg}" for part in first.keywords)
    texts = [ast.unparse(arg).strip("'") for arg in node.args[:3]]
    return " and ".join(texts) if all(re.fullmatch(r"[\w .-]{1,16}", t) for t in texts) else ""


def _result(literal: str) -> str:
    if re.fullmatch(r"[\w .'-]{1,24}", literal) and not re.search(r"^''$|\d{7}", literal):
        return f"is {literal}"
    return {"[": "returns list", "{": "returns mapping", "(": "returns tuple"}.get(literal[:1], "")


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<![\w.])-(?=\d)", "minus ", text)
    text = re.sub(r"(?<=\d)\.0\b", "", text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    return re.findall(r"[a-z0-9]+", text.lower())
