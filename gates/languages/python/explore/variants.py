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
from gates.languages.python.explore.signatures import evident_values
from gates.languages.python.explore.trees import (
    Edit,
    Text,
    has_call,
    is_docstring,
    last_name,
    parameters,
    parse,
    reads,
)

_COMMON_CHARACTERS = " -+_.,/#*'\"\n;:é"
_TOKEN = re.compile(r"[^\W\d_]+|\d+|\s+|.", re.DOTALL)
_LONGEST_TEXT = 400
_LITERALS = 12
_PLACES = 24
_FAVOURED = ("diff character", "number")
# Literals given to these name code or set the scene, and are no input.
_NOT_INPUT = ("patch", "object", "getattr", "setattr", "hasattr", "import_module", "range", "open")

KnownKeywords = Mapping[str, Mapping[str, Sequence[str]]]  # by what is called, then by keyword


class _Variation(NamedTuple):
    value: object
    oddness: int
    note: str


def options_in(seeds: Iterable[Call], focus: Focus) -> KnownKeywords:
    """The keyword arguments that people gave, where the changed code decides by their name."""
    options: dict[str, dict[str, list[str]]] = {}
    for node in (node for seed in seeds for node in ast.walk(parse(seed.body))):
        for keyword in node.keywords if isinstance(node, ast.Call) else ():
            if keyword.arg in focus.names and isinstance(keyword.value, ast.Constant):
                values = options.setdefault(last_name(node), {}).setdefault(keyword.arg, [])
                if (value := ast.unparse(keyword.value)) not in values:
                    values.append(value)
    return options


def variants(call: Call, focus: Focus, options: KnownKeywords, count: int) -> list[Call]:
    """Takes from each kind of edit in turn, so that no kind crowds another out."""
    text = Text(call.body)
    kinds: dict[str, list[tuple[Edit, _Variation]]] = {
        "parameter": list(_new_arguments(text, focus)),
        "type": list(_other_declared_types(text, focus)),
        "option": list(_borrowed_options(text, options)),
        "chain": list(_shorter_chains(text)),
    }
    for node, label, value in list(_literals(text.tree))[-_LITERALS:]:
        start, end = text.span(node)
        for kind, change in _changes(value, label, focus):
            if change.value != value:
                edit = Edit(start, end, repr(change.value))
                kinds.setdefault(kind, []).append((edit, change))
    shuffler = random.Random(call.body)
    for edits in kinds.values():
        shuffler.shuffle(edits)
        edits.sort(key=lambda pair: pair[1].oddness)
    chosen: dict[Edit, _Variation] = {}
    turns = [iter(edits) for edits in kinds.values()]
    turns += 2 * [turn for kind, turn in zip(kinds, turns, strict=True) if kind in _FAVOURED]
    for pair in itertools.chain(*itertools.zip_longest(*turns)):
        if pair and len(chosen) < count:
            chosen.setdefault(*pair)
    return [
        replace(
            call,
            body=text.edited([edit]),
            oddness=call.oddness + odd,
            note=_after(call.note, note),
        )
        for edit, (_, odd, note) in chosen.items()
    ]


def _after(earlier: str, note: str) -> str:
    """Either edit may be the one that matters. A second number mostly replaces the first."""
    if (
        not earlier
        or earlier == note
        or earlier.rstrip("-.0123456789") == note.rstrip("-.0123456789")
    ):
        return note
    return f"{earlier} and {note.removeprefix('with ').removeprefix('at ')}"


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


def _changed_calls(text: Text, focus: Focus) -> Iterator[tuple[ast.Call, ChangedFunction]]:
    for node in ast.walk(text.tree):
        if isinstance(node, ast.Call):
            yield from ((node, f) for f in focus.functions if f.called_as == last_name(node))


def _other_declared_types(text: Text, focus: Focus) -> Iterator[tuple[Edit, _Variation]]:
    """A whole number as a float or as text, where the parameter's annotation allows it."""
    for node, function in _changed_calls(text, focus):
        for given, (arg, _) in zip(node.args, parameters(function.node), strict=False):
            number = given.value if isinstance(given, ast.Constant) else None
            if type(number) is int and abs(number) < 1e9 and arg.annotation:
                others = {"float": (number + 0.5, "a fraction"), "str": (str(number), "text")}
                for name in sorted(reads(arg.annotation).intersection(others)):
                    value, words = others[name]
                    yield (
                        Edit(*text.span(given), repr(value)),
                        _Variation(value, 1, f"with {words}"),
                    )


def _borrowed_options(text: Text, options: KnownKeywords) -> Iterator[tuple[Edit, _Variation]]:
    for node in (part for part in ast.walk(text.tree) if isinstance(part, ast.Call)):
        for name, values in options.get(last_name(node), {}).items():
            for value in values[:3]:
                yield from _with_keyword(
                    text, node, name, _Variation(value, 3, _given(name, value))
                )


def _given(name: str, value: str) -> str:
    return f"without {name}" if value in ("False", "None") else f"with {name}"


def _with_keyword(
    text: Text, node: ast.Call, name: str, change: _Variation
) -> Iterator[tuple[Edit, _Variation]]:
    if all(keyword.arg != name for keyword in node.keywords):
        end, comma = text.span(node)[1] - 1, ", " if node.args or node.keywords else ""
        yield Edit(end, end, f"{comma}{name}={change.value}"), change


def _shorter_chains(text: Text) -> Iterator[tuple[Edit, _Variation]]:
    """`a().b().c()` without one of its calls."""
    for node in ast.walk(text.tree):
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if has_call(owner):
                edit = Edit(*text.span(node), ast.unparse(owner))
                yield edit, _Variation("", 4, f"without {name}")


def _new_arguments(text: Text, focus: Focus) -> Iterator[tuple[Edit, _Variation]]:
    for node, function in _changed_calls(text, focus):
        for arg, default in function.new_parameters:
            for value in evident_values(arg, default, function.node):
                is_guess = value.startswith("'") and value[1:-1] not in focus.words
                change = _Variation(value, 4 if is_guess else 1, _given(arg.arg, value))
                yield from _with_keyword(text, node, arg.arg, change)


def _changes(value: object, label: str, focus: Focus) -> Iterator[tuple[str, _Variation]]:
    if isinstance(value, bool):
        yield "flag", _Variation(not value, 2, _given(label or "flag", str(not value)))
    elif isinstance(value, int | float) and abs(value) < 1e30:
        for number, oddness in _numbers(value, focus):
            yield (
                "number",
                _Variation(number, oddness, f"{'with ' + label if label else 'at'} {number}"),
            )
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
    if len(tokens) > _PLACES:
        tokens = tokens[: _PLACES // 2] + tokens[-_PLACES // 2 :]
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
