"""Small edits to a call's literals, the most promising first. Types are kept."""

import ast
import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gates.languages.python.explore.calls import Call
from gates.languages.python.explore.focus import ChangedFunction, Focus
from gates.languages.python.explore.naming import spoken
from gates.languages.python.explore.nodes import (
    Replacement,
    has_call,
    last_name,
    parameters,
    reads,
    replaced,
    snippet,
)
from gates.languages.python.explore.signatures import evident_values
from gates.languages.python.syntax.source import Source, is_docstring

_COMMON_CHARACTERS = " -+_.,/#*'\"\n;:é"
_TOKEN = re.compile(r"[^\W\d_]+|\d+|\s+|.", re.DOTALL)
_LONGEST_TEXT = 400
_LITERALS = 12
_TOKENS = 24
_FAVOURED = ("diff character", "number")
# The arguments of these functions name code or prepare the test, so they are not varied.
_NOT_INPUT = ("patch", "object", "getattr", "setattr", "hasattr", "import_module", "range", "open")

KnownKeywords = Mapping[str, Mapping[str, Sequence[str]]]  # by what is called, then by keyword


class _Variation(NamedTuple):
    value: object
    oddness: int
    note: str


_Varied = tuple[Replacement, _Variation]


def options_in(seeds: Iterable[Call], focus: Focus) -> KnownKeywords:
    """The keyword arguments that people gave, where the changed code decides by their name."""
    options: dict[str, dict[str, list[str]]] = {}
    for node in (node for seed in seeds for node in ast.walk(snippet(seed.body))):
        for keyword in node.keywords if isinstance(node, ast.Call) else ():
            if keyword.arg in focus.names and isinstance(keyword.value, ast.Constant):
                values = options.setdefault(last_name(node), {}).setdefault(keyword.arg, [])
                if (value := ast.unparse(keyword.value)) not in values:
                    values.append(value)
    return options


def variants(call: Call, focus: Focus, options: KnownKeywords, count: int) -> list[Call]:
    """Takes from each kind of edit in turn, so that no kind crowds another out."""
    source = Source(call.body.encode())
    kinds: dict[str, list[_Varied]] = {
        "parameter": list(_new_arguments(source, focus)),
        "type": list(_other_declared_types(source, focus)),
        "option": list(_borrowed_options(source, options)),
        "chain": list(_shorter_chains(source)),
    }
    for node, label, value in list(_literals(source.tree))[-_LITERALS:]:
        start, end = source.span(node)
        for kind, change in _changes(value, label, focus):
            if change.value != value:
                edit = Replacement(start, end, repr(change.value))
                kinds.setdefault(kind, []).append((edit, change))
    shuffler = random.Random(call.body)
    for edits in kinds.values():
        shuffler.shuffle(edits)
        edits.sort(key=lambda pair: pair[1].oddness)
    chosen: dict[Replacement, _Variation] = {}
    turns = [iter(edits) for edits in kinds.values()]
    turns += 2 * [turn for kind, turn in zip(kinds, turns, strict=True) if kind in _FAVOURED]
    for pair in itertools.chain(*itertools.zip_longest(*turns)):
        if pair and len(chosen) < count:
            chosen.setdefault(*pair)
    return [_varied(call, replaced(call.body, [edit]), change) for edit, change in chosen.items()]


def _varied(call: Call, body: str, change: _Variation) -> Call:
    """The note names both edits, as either may matter, unless one number replaced another."""
    note = change.note
    if call.note and call.note.rstrip("-.0123456789") != note.rstrip("-.0123456789"):
        note = f"{call.note} and {note.removeprefix('with ').removeprefix('at ')}"
    return replace(call, body=body, oddness=call.oddness + change.oddness, note=note)


def _literals(node: ast.AST, label: str = "") -> Iterator[tuple[ast.expr, str, object]]:
    match node:
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            yield node, label, -number
        case ast.Constant(value=value):
            yield node, label, value
        case ast.keyword(arg=name, value=inner):
            yield from _literals(inner, name or "")
        case ast.JoinedStr() | ast.withitem() | ast.BinOp(op=ast.Pow() | ast.LShift()):
            pass
        case ast.Call() if last_name(node) in _NOT_INPUT:
            pass
        case ast.Subscript(value=inner, slice=ast.Constant()):
            yield from _literals(inner)
        case _ if not is_docstring(node):
            for child in ast.iter_child_nodes(node):
                yield from _literals(child)


def _changed_calls(source: Source, focus: Focus) -> Iterator[tuple[ast.Call, ChangedFunction]]:
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Call):
            yield from ((node, f) for f in focus.functions if f.called_as == last_name(node))


def _other_declared_types(source: Source, focus: Focus) -> Iterator[_Varied]:
    """A whole number as a float or as text, where the parameter's annotation allows it."""
    for node, function in _changed_calls(source, focus):
        for given, (arg, _) in zip(node.args, parameters(function.node), strict=False):
            number = given.value if isinstance(given, ast.Constant) else None
            if type(number) is int and abs(number) < 1e9 and arg.annotation:
                others = {"float": (number + 0.5, "a fraction"), "str": (str(number), "text")}
                for name in sorted(reads(arg.annotation).intersection(others)):
                    value, words = others[name]
                    edit = Replacement(*source.span(given), repr(value))
                    yield edit, _Variation(value, 1, f"with {words}")


def _borrowed_options(source: Source, options: KnownKeywords) -> Iterator[_Varied]:
    for node in (part for part in ast.walk(source.tree) if isinstance(part, ast.Call)):
        for name, values in options.get(last_name(node), {}).items():
            for value in values[:3]:
                change = _Variation(value, 3, _given(name, value))
                yield from _with_keyword(source, node, name, change)


def _given(name: str, value: str) -> str:
    return f"without {name}" if value in ("False", "None") else f"with {name}"


def _with_keyword(
    source: Source, node: ast.Call, name: str, change: _Variation
) -> Iterator[_Varied]:
    if all(keyword.arg != name for keyword in node.keywords):
        end, comma = source.span(node)[1] - 1, ", " if node.args or node.keywords else ""
        yield Replacement(end, end, f"{comma}{name}={change.value}"), change


def _shorter_chains(source: Source) -> Iterator[_Varied]:
    """`a().b().c()` without one of its calls."""
    for node in ast.walk(source.tree):
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if has_call(owner):
                edit = Replacement(*source.span(node), ast.unparse(owner))
                yield edit, _Variation("", 4, f"without {name}")


def _new_arguments(source: Source, focus: Focus) -> Iterator[_Varied]:
    for node, function in _changed_calls(source, focus):
        for arg, default in function.new_parameters:
            for value in evident_values(arg, default, function.node):
                is_guess = value.startswith("'") and value[1:-1] not in focus.words
                change = _Variation(value, 4 if is_guess else 1, _given(arg.arg, value))
                yield from _with_keyword(source, node, arg.arg, change)


def _changes(value: object, label: str, focus: Focus) -> Iterator[tuple[str, _Variation]]:
    if isinstance(value, bool):
        yield "flag", _Variation(not value, 2, _given(label or "flag", str(not value)))
    elif isinstance(value, int | float) and abs(value) < 1e30:
        prefix = f"with {label}" if label else "at"
        for number, oddness in _numbers(value, focus):
            yield "number", _Variation(number, oddness, f"{prefix} {number}")
    elif isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        yield from _texts(value, focus)


def _numbers(value: float, focus: Focus) -> Iterator[tuple[float, int]]:
    def like_value(number: float) -> float:
        return float(number) if isinstance(value, float) else number

    for constant in focus.numbers:
        yield like_value(constant), 1
        step = 1 if constant == int(constant) else 10 ** (math.floor(math.log10(abs(constant))) - 1)
        for neighbour in (constant - step, constant + step):
            yield like_value(round(neighbour, 10)), 2
    for number in (0, 1, value + 1, value - 1, value * 2):
        yield like_value(round(number, 10)), 2
    for number in (-1, -value, value // 2, value * 3 // 2, value * 10, value * 100, value + 2):
        yield like_value(round(number, 10)), 3
    if isinstance(value, float):
        yield value + 0.5, 2


def _texts(value: str, focus: Focus) -> Iterator[tuple[str, _Variation]]:
    tokens = [match.span() for match in _TOKEN.finditer(value)]
    if len(tokens) > _TOKENS:
        tokens = tokens[: _TOKENS // 2] + tokens[-_TOKENS // 2 :]
    words = [(start, end) for start, end in tokens if value[start].isalpha()]

    def put(start: int, end: int, new: str, oddness: int, what: str) -> _Variation:
        return _Variation(value[:start] + new + value[end:], oddness, f"with {what}")

    yield "shape", _Variation("", 2, "with empty text")
    yield "shape", _Variation(f" {value} ", 2, "with surrounding spaces")
    yield "shape", _Variation(value.upper(), 2, "with upper case")
    yield "shape", _Variation(value.lower(), 2, "with lower case")
    if focus.mentions_bytes:
        yield "bytes", _Variation(value.encode(errors="replace"), 1, "with bytes")
    for length in focus.numbers:
        if isinstance(length, int) and 2 < length <= 40 and value.isalnum():
            for size in (length - 1, length, length + 1):
                yield "length", _Variation((value * size)[:size], 3, f"with {size} characters")
    for start, end in tokens:
        token = value[start:end]
        if token.isdecimal() and len(token) < 16:
            for number, oddness in _numbers(int(token), focus):
                if isinstance(number, int) and number >= 0:
                    digits = str(number).zfill(len(token) if token[0] == "0" else 0)
                    yield "digits", put(start, end, digits, oddness + 1, digits)
        elif token.isalpha():
            case = "lower" if token.isupper() else "upper"
            new = token.lower() if token.isupper() else token.upper()
            yield "shape", put(start, end, new, 2, f"{case} case {token}")
        else:
            yield "punctuation", put(start, end, "", 4, f"missing {spoken(token[0])}")
            yield "punctuation", put(start, end, token * 2, 3, f"repeated {spoken(token[0])}")
    for rank, word in enumerate(focus.words):
        oddness = 2 if rank < 6 else 3
        if len(words) <= 1:
            yield "word", put(0, len(value), word, oddness, word)
        for start, end in words:
            yield "word", put(start, end, word, oddness + 1, word)
            if " " in value or ";" in value:
                yield "extra word", put(end, end, f" {word}", oddness + 1, word)
    for character in dict.fromkeys([*focus.characters, *_COMMON_CHARACTERS]):
        from_diff = character in focus.characters
        kind = "diff character" if from_diff else "character"
        oddness = 2 if character in focus.characters[:3] else 3 if from_diff else 4
        name = spoken(character)
        for start, end in tokens:
            if value[start].isalnum():
                yield kind, put(end, end, f"{character}x", oddness, name)
                yield kind, put(start, start, character, oddness + 1, name)
            else:
                joins_words = value[start - 1 : start].isalnum() and value[end : end + 1].isalnum()
                yield kind, put(start, end, character, oddness + 1 - joins_words, name)
                yield f"{kind} added", put(end, end, character, oddness + 1, name)
        yield kind, put(len(value), len(value), character, oddness + 1, f"trailing {name}")
